#include "support/longest_chain.hpp"

#include <gtest/gtest.h>

namespace moebench {
namespace {

TEST(LongestChain, CountsNodesSideBySideOnce) {
  EXPECT_EQ(longest_chain(0, {}), 0);
  EXPECT_EQ(longest_chain(3, {}), 1);
  EXPECT_EQ(longest_chain(5, {{0, 1}, {0, 2}, {0, 3}, {1, 4}, {2, 4}, {3, 4}}), 3);
}

TEST(LongestChain, TakesTheLongerOfTwoWaysInAnyOrderOfNodes) {
  EXPECT_EQ(longest_chain(4, {{1, 0}, {3, 2}, {2, 1}}), 4);
  EXPECT_EQ(longest_chain(6, {{4, 0}, {4, 2}, {2, 3}, {3, 0}, {0, 1}, {5, 1}}), 5);
}

TEST(LongestChain, EightGemmsOnFourStreamsTakeTwoTurns) {
  constexpr std::size_t kFork = 8;
  constexpr std::size_t kJoin = 9;
  std::vector<Dependency> dependencies;
  for (std::size_t stream = 0; stream < 4; ++stream) {
    dependencies.insert(dependencies.end(), {{kFork, stream}, {stream, stream + 4}, {stream + 4, kJoin}});
  }
  EXPECT_EQ(longest_chain(10, dependencies), 4);
}

}  // namespace
}  // namespace moebench
