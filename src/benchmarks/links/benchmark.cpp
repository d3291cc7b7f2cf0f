// The flags, and the pairs and sizes that they ask for.
#include "benchmarks/links/benchmark.hpp"

#include <algorithm>
#include <set>

#include "benchmarks/links/cases.hpp"
#include "support/text.hpp"

namespace moebench::links {
namespace {

constexpr std::int64_t kLatencyBytes = 16;
constexpr std::int64_t kMostBytes = 1 << 30;
constexpr int kMostRanksForAllPairs = 128;

using Pair = std::pair<int, int>;  // the lower rank first

Pair named_pair(const std::string& text, int ranks) {
  const std::vector<std::string> ends = split(text, '-');
  const std::int64_t first = parse_size(ends.front()).value_or(-1);
  const std::int64_t second = parse_size(ends.back()).value_or(-1);
  if (ends.size() != 2 || first < 0 || second < 0 || first == second) {
    throw InputError("--pairs takes all, next, or two different ranks such as 0-5, not '{}'", text);
  }
  if (std::max(first, second) >= ranks) throw InputError("--pairs names {}, and the last rank is {}", text, ranks - 1);
  return {static_cast<int>(std::min(first, second)), static_cast<int>(std::max(first, second))};
}

std::set<Pair> pairs_from(const Arguments& arguments, int ranks) {
  std::set<Pair> pairs;
  for (const std::string& item :
       arguments.has("--pairs") ? arguments.list("--pairs") : std::vector<std::string>{"all"}) {
    if (lower_case(item) == "next") {
      for (int rank = 0; rank + 1 < ranks; ++rank) pairs.emplace(rank, rank + 1);
    } else if (lower_case(item) != "all") {
      pairs.insert(named_pair(item, ranks));
    } else if (ranks > kMostRanksForAllPairs) {
      throw InputError("all pairs are measured among at most {} ranks, not {}; give --pairs next, or a list",
                       kMostRanksForAllPairs, ranks);
    } else {
      for (int rank = 0; rank < ranks; ++rank) {
        for (int peer = rank + 1; peer < ranks; ++peer) pairs.emplace(rank, peer);
      }
    }
  }
  return pairs;
}

std::vector<Case> link_cases(const Request& request) {
  const std::vector<std::int64_t> sizes =
      request.arguments.sizes("--bytes", 2, kMostBytes, {kLatencyBytes, request.gpu ? 64 << 20 : 128 << 10});
  const std::set<Pair> pairs = pairs_from(request.arguments, request.ranks());
  std::vector<Case> cases;
  for (const std::int64_t bytes : sizes) {
    if (bytes % size_of(kMessageType) != 0) throw InputError("--bytes takes even numbers, not {}", bytes);
    for (const auto& [rank, peer] : pairs) cases.push_back(link_case(request, {rank, peer, bytes}));
  }
  if (pairs.empty()) {
    cases.push_back(link_case(request, {0, 0, sizes.front()}));
    cases.back().skip = "needs at least 2 ranks";
  }
  return cases;
}

}  // namespace

Benchmark benchmark() {
  return {
      .name = "links",
      .summary = "Measure latency and bandwidth between each two ranks, and name the slow links",
      .examples = {"mpirun -n 8 moebench links --json links.json",
                   "mpirun -n 16 moebench links --pairs 0-8,1-9 --bytes 1M,256M"},
      .ops = {"link"},
      .flags = {{"--pairs", "LIST", "all (default), next (each rank with the next one), or pairs such as 0-5", true},
                {"--bytes", "LIST", "What each rank of a pair sends (default 16 and 64M; on the CPU, 16 and 128K)",
                 true}},
      .cases = link_cases};
}

}  // namespace moebench::links
