#pragma once

#include <cstddef>
#include <vector>

namespace moebench {

struct Dependency {
  std::size_t before = 0;
  std::size_t after = 0;
};

// The most nodes that must run one after another. The nodes are 0 to `nodes` - 1, in any order, and form no cycle.
int longest_chain(std::size_t nodes, const std::vector<Dependency>& dependencies);

}  // namespace moebench
