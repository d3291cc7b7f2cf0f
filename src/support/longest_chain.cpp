#include "support/longest_chain.hpp"

#include <utility>

namespace moebench {

// Each round runs the nodes that wait for nothing more.
int longest_chain(std::size_t nodes, const std::vector<Dependency>& dependencies) {
  std::vector<std::vector<std::size_t>> followers(nodes);
  std::vector<int> waits(nodes);
  for (const auto& [before, after] : dependencies) {
    followers[before].push_back(after);
    ++waits[after];
  }
  std::vector<std::size_t> ready;
  for (std::size_t node = 0; node < nodes; ++node) {
    if (waits[node] == 0) ready.push_back(node);
  }
  int rounds = 0;
  for (; !ready.empty(); ++rounds) {
    for (const std::size_t node : std::exchange(ready, {})) {
      for (const std::size_t follower : followers[node]) {
        if (--waits[follower] == 0) ready.push_back(follower);
      }
    }
  }
  return rounds;
}

}  // namespace moebench
