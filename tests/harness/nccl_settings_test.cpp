#include "runtime/nccl_settings.hpp"

#include <gmock/gmock.h>

namespace moebench {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Key;
using testing::Not;
using testing::Pair;

constexpr NcclFacts kEightUnderMps{.version = 23000, .rank = 3, .sms = 16, .shared = true, .mps = true};

TEST(NcclSettings, RanksUnderMpsUseTheRealTransport) {
  EXPECT_EQ(why_nccl_uses_sockets(kEightUnderMps), "");
  EXPECT_THAT(nccl_defaults(kEightUnderMps), Contains(Pair("NCCL_MULTI_RANK_GPU_ENABLE", "1")));
  EXPECT_THAT(nccl_defaults(kEightUnderMps), Not(Contains(Key("NCCL_HOSTID"))));
}

TEST(NcclSettings, BlocksStayWithinTheShare) {
  for (const auto& [sms, blocks] : {std::pair{16, "16"}, {10, "8"}, {42, "32"}, {1, "1"}, {128, "64"}}) {
    NcclFacts facts = kEightUnderMps;
    facts.sms = sms;
    EXPECT_THAT(nccl_defaults(facts), Contains(Pair("NCCL_MAX_CTAS", blocks)));
    EXPECT_THAT(nccl_defaults(facts), Contains(Pair("NCCL_CGA_CLUSTER_SIZE", "0")));
  }
}

TEST(NcclSettings, EachObstacleLeadsToSockets) {
  const auto expect_sockets = [](const char* reason, auto plant) {
    NcclFacts facts = kEightUnderMps;
    plant(facts);
    EXPECT_THAT(why_nccl_uses_sockets(facts), HasSubstr(reason));
    EXPECT_THAT(nccl_defaults(facts), Contains(Pair("NCCL_HOSTID", "moebench-rank-3")));
    EXPECT_THAT(nccl_defaults(facts), Not(Contains(Key("NCCL_MAX_CTAS"))));
  };
  expect_sockets("older than 2.30", [](NcclFacts& facts) { facts.version = 22907; });
  expect_sockets("without MPS", [](NcclFacts& facts) { facts.mps = false; });
  expect_sockets("several nodes", [](NcclFacts& facts) { facts.one_node = false; });
  expect_sockets("keeps apart", [](NcclFacts& facts) { facts.kept_apart = true; });
}

TEST(NcclSettings, RanksWithAGpuEachKeepNcclsTransports) {
  const NcclFacts facts{.version = 22803, .sms = 132, .one_node = false};
  EXPECT_EQ(why_nccl_uses_sockets(facts), "");
  EXPECT_THAT(nccl_defaults(facts), testing::ElementsAre(Pair("NCCL_GRAPH_MIXING_SUPPORT", "0")));
}

}  // namespace
}  // namespace moebench
