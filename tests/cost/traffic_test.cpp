#include "cost/traffic.hpp"

#include <gmock/gmock.h>

#include "cost/exchange.hpp"
#include "cost/reduction.hpp"

namespace moebench {
namespace {

using testing::FieldsAre;

// Rank 0 has one token, with messages for these ranks.
std::vector<RankTraffic> one_token_to(const std::vector<int>& targets, const std::vector<int>& node_of_rank) {
  TrafficCounter counter(node_of_rank);
  counter.add_token(0);
  for (const int target : targets) counter.add_message(target);
  return counter.traffic();
}

TEST(TrafficCount, ANodeSharesOneCrossingOfEachToken) {
  // Nodes of ranks {0, 2}, {1, 3, 4, 5} and {6}.
  const std::vector<RankTraffic> ranks = one_token_to({0, 2, 2, 1, 3, 3, 6}, {0, 1, 0, 1, 1, 1, 2});
  EXPECT_THAT(ranks[0].sent, FieldsAre(7, 6, 4));
  EXPECT_THAT(ranks[0].least, FieldsAre(FieldsAre(2, 0), FieldsAre(1, 0), 0));
  EXPECT_THAT(ranks[2].least, FieldsAre(FieldsAre(0, 2), FieldsAre(1, 0), 0));
  EXPECT_THAT(ranks[3].least, FieldsAre(FieldsAre(0, 0), FieldsAre(0, 0.25), 0.75));
  EXPECT_THAT(ranks[4].least, FieldsAre(FieldsAre(0, 0), FieldsAre(0, 0.25), 0));
  EXPECT_THAT(ranks[6].least, FieldsAre(FieldsAre(0, 0), FieldsAre(0, 1), 0));
  EXPECT_THAT(sent_straight(ranks[3]).least, FieldsAre(FieldsAre(0, 0), FieldsAre(0, 2), 0));
}

TEST(TrafficCount, DispatchAndCombineUseOppositeDirections) {
  const Cost cost = wire_cost({.link = {3, 1}, .network = {1, 2}, .either = 4}, 10, 100);
  EXPECT_EQ(cost.network_bytes, 1 * 10 + 2 * 100);
  EXPECT_EQ(cost.wire_bytes, 4 * 10 + 7 * 100);
  EXPECT_EQ(cost.wire_bytes - cost.network_bytes - cost.either_bytes, 1 * 10 + 3 * 100);
}

// Each of 16 ranks in two nodes sends the same megabyte to every rank.
TEST(TrafficCount, TheLinkAndTheAdapterTogetherBoundWhatARankReceives) {
  const Placement placement = Placement::regular(16, 8);
  TrafficCounter counter(placement.node);
  for (int source = 0; source < 16; ++source) {
    counter.add_token(source);
    for (int target = 0; target < 16; ++target) counter.add_message(target);
  }
  const std::vector<Cost> costs(16, wire_cost(counter.traffic().front().least, 1e6, 0));
  const auto us_with = [&](double nvlink_gbps, double network_gbps) {
    return speed_of_light(costs, {.nvlink_gbps = nvlink_gbps, .network_gbps = network_gbps}, placement).us;
  };
  EXPECT_DOUBLE_EQ(us_with(900, 25), 1e3 / 25);
  EXPECT_DOUBLE_EQ(us_with(450, 50), 15e3 / 500);
  EXPECT_DOUBLE_EQ(us_with(10, 50), 7e3 / 10);
  EXPECT_DOUBLE_EQ(us_with(450, 0), 7e3 / 450);
}

TEST(SwitchThatAdds, TakesEachArrayOnce) {
  constexpr double kBytes = 45e6;
  const auto us_on = [](const std::string& profile, const Placement& placement) {
    const Cost cost = reduction_cost(Reduction::allreduce, kBytes, placement.ranks(), placement.nodes());
    return allreduce_in_switch_us(std::vector(placement.ranks(), cost), kBytes, load_hardware(profile), placement);
  };
  EXPECT_EQ(us_on("h100", Placement::regular(8, 8)), 100);  // 175 without it
  EXPECT_EQ(us_on("h100", Placement::regular(2, 8)), 100);
  EXPECT_EQ(us_on("h100", Placement::regular(16, 8)), 112.5);  // the network's
  EXPECT_EQ(us_on("a100", Placement::regular(8, 8)), std::nullopt);
  EXPECT_EQ(us_on("h100", Placement::regular(8, 1)), std::nullopt);
  EXPECT_EQ(us_on("h100", {.gpu = {0, 0, 0}, .node = {0, 0, 0}}), std::nullopt);
  EXPECT_EQ(us_on("h100", {.gpu = {0, 1, 2}, .node = {0, 0, 0}, .nvlink = false}), std::nullopt);
}

}  // namespace
}  // namespace moebench
