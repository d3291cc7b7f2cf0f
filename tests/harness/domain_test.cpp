#include "runtime/domain.hpp"

#include <gmock/gmock.h>

#include "support/error.hpp"

namespace moebench {
namespace {

std::vector<int> leaders_on_three_hosts(const std::vector<std::string>& fabrics, int most_peers = 8) {
  return domain_leaders({0, 0, 2, 2, 4, 4}, fabrics, most_peers);
}

TEST(Domain, HostsOfOneFabricFormOneNode) {
  EXPECT_EQ(leaders_on_three_hosts({"a", "a", "a", "a", "a", "a"}, 6), (std::vector{0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(leaders_on_three_hosts({"a", "a", "b", "b", "a", "a"}), (std::vector{0, 0, 2, 2, 0, 0}));
  EXPECT_EQ(leaders_on_three_hosts({"", "", "a", "a", "a", "a"}), (std::vector{0, 0, 2, 2, 2, 2}));
}

TEST(Domain, OtherwiseTheNodesAreTheHosts) {
  const std::vector hosts{0, 0, 2, 2, 4, 4};
  EXPECT_EQ(leaders_on_three_hosts({"", "", "", "", "", ""}), hosts);
  EXPECT_EQ(leaders_on_three_hosts({"a", "a", "a", "a", "a", "a"}, 5), hosts);
  EXPECT_EQ(leaders_on_three_hosts({"a", "a", "a", "a", "a", "b"}), hosts);
  EXPECT_EQ(leaders_on_three_hosts({"a", "a", "a", "a", "a", ""}), hosts);
}

TEST(Domain, AutoTakesNcclBeyondAHostOrEightRanks) {
  const auto automatic = [](const PeerFacts& facts) { return choose_peer_memory(PeerMemory::automatic, facts); };
  EXPECT_EQ(automatic({.largest_node = 8}), PeerMemory::ipc);
  EXPECT_EQ(automatic({.largest_node = 9}), PeerMemory::nccl);
  EXPECT_EQ(automatic({.largest_node = 2, .node_spans_hosts = true}), PeerMemory::nccl);
  EXPECT_EQ(automatic({.largest_node = 16, .nccl_obstacle = "too old"}), PeerMemory::ipc);
}

TEST(Domain, AKindThatWasAskedForIsNeverReplaced) {
  EXPECT_EQ(choose_peer_memory(PeerMemory::ipc, {.largest_node = 16}), PeerMemory::ipc);
  EXPECT_EQ(choose_peer_memory(PeerMemory::nccl, {.largest_node = 2}), PeerMemory::nccl);
  EXPECT_THAT([] { choose_peer_memory(PeerMemory::nccl, {.nccl_obstacle = "too old"}); },
              testing::ThrowsMessage<RunError>(testing::HasSubstr("cannot use --peer-memory nccl: too old")));
}

}  // namespace
}  // namespace moebench
