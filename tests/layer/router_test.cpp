// The oracle against values worked out from the rules, and the device's router against the oracle.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <set>

#include "layer/backend.hpp"
#include "layer/choices.hpp"
#include "layer/router_oracle.hpp"
#include "runtime/tensor.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

Layer routed_by(const Router& router, std::int64_t experts, std::int64_t top_k) {
  return {.hidden = 8, .intermediate = 8, .experts = experts, .top_k = top_k, .router = router};
}

float logit_of(double sigmoid) {
  return static_cast<float>(std::log(sigmoid / (1 - sigmoid)));
}

auto near(double value) {
  return DoubleNear(value, 1e-6);
}

std::vector<Layer> routers_of(std::int64_t experts, std::int64_t top_k, int groups) {
  const int kept = (groups + 1) / 2;
  return {routed_by({}, experts, top_k),
          routed_by({.renormalize = false}, experts, top_k),
          routed_by({RouterKind::grouped_sigmoid, true, groups, kept, 2.5, GroupScore::best_two, true}, experts, top_k),
          routed_by({RouterKind::input_sigmoid}, experts, top_k),
          routed_by({RouterKind::softmax, false, groups, kept, 16, GroupScore::best_one}, experts, top_k),
          routed_by({RouterKind::softmax, true, groups, kept, 1, GroupScore::best_two, true}, experts, top_k),
          routed_by({RouterKind::sqrt_softplus, true, groups, kept, 1.5, GroupScore::best_one, true}, experts, top_k)};
}

// Runs the device's router, checks it against the oracle, and returns its ids.
std::vector<std::int32_t> route_on_device(const Layer& layer, const std::vector<float>& logits, bool biased) {
  const LayerWorkload workload{.layer = layer, .tokens = std::ssize(logits) / layer.experts};
  const std::vector<float> bias = biased ? draw_bias(workload) : std::vector<float>(layer.experts);
  Device& device = test::device();
  Tensor device_logits(device, DType::fp32, workload.tokens, layer.experts);
  Tensor device_bias(device, DType::fp32, 1, layer.experts);
  Tensor ids(device, DType::int32, workload.tokens, layer.top_k);
  Tensor weights(device, DType::fp32, workload.tokens, layer.top_k);
  device_logits.upload(logits);
  device_bias.upload(bias);
  ids.poison();
  weights.poison();
  layer_backend(device.is_gpu())
      .route(device, {&layer, workload.tokens, device_logits.data<float>(), device_bias.data<float>(),
                      ids.data<std::int32_t>(), weights.data<float>()});
  std::vector<std::int32_t> found = ids.download<std::int32_t>();
  EXPECT_EQ(check_routing(route_exactly(layer, logits, bias), layer.top_k, found, weights.download<float>()).flaw, "")
      << layer.experts << " experts, router " << static_cast<int>(layer.router.kind);
  return found;
}

TEST(RouterOracle, SoftmaxWithAndWithoutRenormalising) {
  const std::vector<float> logits{0, std::log(4.0F), std::log(2.0F), std::log(3.0F)};
  const Routed routed = route_exactly(routed_by({}, 4, 2), logits, {});
  EXPECT_THAT(routed.ids, ElementsAre(1, 3));
  EXPECT_THAT(routed.weights, ElementsAre(near(4.0 / 7), near(3.0 / 7)));
  EXPECT_THAT(route_exactly(routed_by({.renormalize = false}, 4, 2), logits, {}).weights,
              ElementsAre(near(0.4), near(0.3)));
}

TEST(RouterOracle, GroupsAndBiasChooseButDoNotWeigh) {
  // With the bias the groups score 1.0, 1.3 and 1.2, so the best single expert is dropped.
  std::vector<float> logits;
  for (const double sigmoid : {0.9, 0.1, 0.2, 0.6, 0.5, 0.7}) logits.push_back(logit_of(sigmoid));
  const Layer layer = routed_by({RouterKind::grouped_sigmoid, true, 3, 2, 2.5}, 6, 2);
  const Routed routed = route_exactly(layer, logits, {0, 0, 0.6F, -0.1F, 0, 0});
  EXPECT_THAT(routed.ids, ElementsAre(2, 5));
  EXPECT_THAT(routed.weights, ElementsAre(near(2.5 * 2 / 9), near(2.5 * 7 / 9)));
}

TEST(RouterOracle, GroupsRankedByTheirBestOne) {
  // The softmax is 0.4, 0.05, 0.3 and 0.25, so the best two would keep the second group.
  const std::vector<float> logits{std::log(8.0F), 0, std::log(6.0F), std::log(5.0F)};
  const Layer layer = routed_by({RouterKind::softmax, false, 2, 1, 16, GroupScore::best_one}, 4, 2);
  const Routed routed = route_exactly(layer, logits, {0, 0, 0, 0});
  EXPECT_THAT(routed.ids, ElementsAre(0, 1));
  EXPECT_THAT(routed.weights, ElementsAre(near(6.4), near(0.8)));
}

TEST(RouterOracle, SquareRootOfTheSoftplus) {
  const Routed routed = route_exactly(routed_by({RouterKind::sqrt_softplus, false}, 3, 2), {0, -1, 49}, {0, 0, 0});
  EXPECT_THAT(routed.ids, ElementsAre(2, 0));
  EXPECT_THAT(routed.weights, ElementsAre(near(7), near(std::sqrt(std::log(2.0)))));
}

TEST(RouterOracle, Llama4TakesTheSigmoid) {
  const Routed routed = route_exactly(routed_by({RouterKind::input_sigmoid}, 3, 1), {-1, logit_of(0.75), 0}, {});
  EXPECT_THAT(routed.ids, ElementsAre(1));
  EXPECT_THAT(routed.weights, ElementsAre(near(0.75)));
}

TEST(Router, ScoresWithoutAnOrderGiveTheLowestExperts) {
  for (const int experts : {8, 128}) {
    std::vector<float> logits;
    for (const float value : {NAN, -INFINITY, 1.5F, INFINITY}) logits.insert(logits.end(), experts, value);
    logits.insert(logits.end(), experts - 1, NAN);
    logits.push_back(-3);
    for (const Layer& layer : routers_of(experts, 2, 1)) {
      EXPECT_THAT(route_on_device(layer, logits, false), ElementsAre(0, 1, 0, 1, 0, 1, 0, 1, experts - 1, 0));
    }
    route_on_device(routers_of(experts, 2, 4)[2], logits, false);
  }
}

TEST(Router, FollowsTheOracleOnRandomLogits) {
  Random random(7);
  for (const auto& [experts, top_k, groups] :
       {std::array{60, 6, 6}, {256, 8, 8}, {160, 10, 80}, {896, 22, 1}, {1025, 32, 25}, {4096, 3, 4096}}) {
    std::vector<float> logits(std::size_t{9} * experts);
    for (float& logit : logits) logit = static_cast<float>(random.below(64)) / 8 - 4;  // with many ties
    for (const Layer& layer : routers_of(experts, top_k, groups)) route_on_device(layer, logits, true);
  }
}

// On a GPU, a thread takes each logit of a few tokens, a warp all those of one among many, and groups of 32 have a path
// of their own.
TEST(Router, FollowsTheOracleOnFewAndManyTokensWithGroupsOf32) {
  Random random(8);
  for (const auto& [tokens, groups] : {std::array{1, 8}, {3, 5}, {700, 8}, {900, 6}}) {
    std::vector<float> logits(std::size_t{32} * groups * tokens);
    for (float& logit : logits) logit = static_cast<float>(random.below(24)) / 4 - 4;
    for (const Layer& layer : routers_of(std::int64_t{32} * groups, 8, groups)) route_on_device(layer, logits, true);
  }
}

TEST(Choices, TheRouterPicksExactlyTheDrawnExperts) {
  for (const char* routing : {"uniform", "hot-rank", "zipf:1.5"}) {
    for (const Layer& layer : routers_of(32, 6, 8)) {
      const LayerWorkload workload{layer, DType::bf16, 40, parse_routing(routing), 3, Parallel::ep, 8};
      const std::vector<std::int32_t> choices = draw_choices(workload, 5);
      const Routed routed = route_exactly(layer, draw_logits(workload, 0, choices, 9), draw_bias(workload));
      for (std::size_t first = 0; first < routed.ids.size(); first += 6) {
        const std::set<std::int32_t> picked(routed.ids.data() + first, routed.ids.data() + first + 6);
        EXPECT_EQ(picked, std::set<std::int32_t>(choices.data() + first, choices.data() + first + 6)) << routing;
      }
    }
  }
}

TEST(Choices, ARouterThatIgnoresBiasOrGroupsOrRanksThemOtherwiseIsCaught) {
  for (const Layer& layer : routers_of(256, 8, 8)) {
    if (layer.router.groups == 1) continue;
    const LayerWorkload workload{.layer = layer, .tokens = 8};
    const std::vector<float> logits = draw_logits(workload, 0, draw_choices(workload, 1), 1);
    const Routed right = route_exactly(layer, logits, draw_bias(workload));
    const auto passes = [&](const Layer& other, const std::vector<float>& bias) {
      const Routed routed = route_exactly(other, logits, bias);
      return check_routing(right, 8, routed.ids, {routed.weights.begin(), routed.weights.end()}).ok();
    };
    Layer ungrouped = layer;
    ungrouped.router.top_groups = 8;
    Layer ranked_otherwise = layer;
    ranked_otherwise.router.group_score =
        layer.router.group_score == GroupScore::best_one ? GroupScore::best_two : GroupScore::best_one;
    EXPECT_TRUE(passes(layer, draw_bias(workload)));
    EXPECT_EQ(passes(layer, std::vector<float>(256)), !layer.router.choice_bias);
    EXPECT_FALSE(passes(ungrouped, draw_bias(workload)));
    EXPECT_FALSE(passes(ranked_otherwise, draw_bias(workload)));
  }
}

}  // namespace
}  // namespace moebench
