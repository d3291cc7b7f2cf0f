#include "predict/scheme.hpp"

#include <algorithm>

#include "support/random.hpp"
#include "tests/support/helpers.hpp"

namespace moebench::predict {
namespace {

Scheme scheme_of(const Layer& layer, const Setup& setup, Layout layout, std::int64_t tokens,
                 ExchangeChoice exchange = {}) {
  return predict_scheme(layer, setup, layout, exchange, draw_routings(layer, setup.routing, layout.ranks(), tokens));
}

StageTime stage_in(const Scheme& scheme, const std::string& name) {
  return scheme.stages.at(std::ranges::find(scheme.stages, name, &StageTime::name) - scheme.stages.begin());
}

TEST(Layouts, MixturesKeepAGroupInsideADomain) {
  std::string names;
  for (const Layout layout : layouts_of(24, 8, {true, true, true})) names += layout.name() + " ";
  EXPECT_EQ(names, "tp tp8ep3 tp4ep6 tp2ep12 ep ");
  EXPECT_EQ(layouts_of(6, 8, {false, false, true}), (std::vector<Layout>{{3, 2}, {2, 3}}));
}

TEST(Scheme, AMixtureSplitsBothExpertsAndWidth) {
  const Layer layer{"", 4096, 14336, 8, 1};
  const predict::Setup setup{load_hardware("h100"), 8, parse_routing("balanced")};
  const Scheme mixed = scheme_of(layer, setup, {4, 4}, 8192);
  EXPECT_EQ(mixed.weight_bytes, 2 * 3 * 2 * 4096.0 * 14336 / 4);
  EXPECT_NEAR(stage_in(mixed, "gemm2").sol_us, 2 * 8192.0 * 4096 * 14336 / 16 / 989e6, 1e-6);
  // A group gathers and scatters the 2048 rows that reach it, which the switch can do at once.
  EXPECT_NEAR(stage_in(mixed, "allreduce").sol_us, 2048 * 8192.0 / 450e3, 1e-6);
  EXPECT_EQ(stage_in(mixed, "combine").bound, "network");
  EXPECT_EQ(mixed.idle_ranks, 0);
}

TEST(Scheme, ALikelyTimeIsNeverBelowItsBoundNorSlowerOnBetterHardware) {
  Random random(3);
  const std::vector<std::string> profiles = builtin_hardware_names();
  for (int trial = 0; trial < 40; ++trial) {
    const Layer layer{"", 64 << random.below(8), 64 << random.below(6), 4 + random.below(60), 1 + random.below(4)};
    predict::Setup setup{load_hardware(profiles[random.below(std::ssize(profiles))]),
                         1 + static_cast<int>(random.below(8)), parse_routing(trial % 2 == 0 ? "uniform" : "zipf:1")};
    const std::vector<Layout> layouts =
        layouts_of(2 + static_cast<int>(random.below(23)), setup.domain, {true, true, true});
    const Layout layout = layouts[random.below(std::ssize(layouts))];
    const ExchangeChoice exchange{random.below(2) == 0, random.below(2) == 0};
    const Draws draws{draw_expert_ids(setup.routing, {1 << random.below(12), layer.experts, layer.top_k}, trial)};
    const Scheme scheme = predict_scheme(layer, setup, layout, exchange, draws);
    for (const StageTime& stage : scheme.stages) EXPECT_GT(stage.us, stage.sol_us) << trial << stage.name;
    EXPECT_LE(scheme.overlapped.us, scheme.serial.us) << trial;
    setup.hardware.hbm_gbps *= 1.5;
    setup.hardware.network_gbps *= 2;
    EXPECT_LT(predict_scheme(layer, setup, layout, exchange, draws).serial.us, scheme.serial.us) << trial;
  }
}

TEST(Scheme, CalibrationDoesNotMakeAFasterGpuSlower) {
  // The case is bound by HBM on an H100 and by the tensor cores on an H200, where a line through two large cases has a
  // fixed time of 77 us.
  const Calibration calibration({{"a", "gemm1", "hbm", 15, 19},
                                 {"b", "gemm1", "hbm", 241, 261, 7},
                                 {"c", "gemm1", "tensor", 417, 618, 280},
                                 {"d", "gemm1", "tensor", 3891, 5126, 700}});
  const auto gemm1_on = [&](const char* profile) {
    const predict::Setup setup{
        .hardware = load_hardware(profile), .routing = parse_routing("balanced"), .calibration = calibration};
    return stage_in(scheme_of(load_layer("qwen3-235b-a22b"), setup, {1, 32}, 4096), "gemm1");
  };
  EXPECT_EQ(gemm1_on("h100").bound, "hbm");
  EXPECT_EQ(gemm1_on("h200").bound, "tensor");
  EXPECT_LT(gemm1_on("h200").us, gemm1_on("h100").us);
  EXPECT_LT(gemm1_on("h100").us, 55);
}

TEST(Scheme, MeasuredTransfersReplaceTheConstantsOfTheirOwnKind) {
  predict::Setup setup{load_hardware("h100")};
  setup.calibration = Calibration(
      {{"a", "allreduce", "link", 1, 12}, {"b", "allreduce", "link", 100, 210}, {"c", "ll-dispatch", "link", 10, 15}});
  const Layer layer = load_layer("mixtral-8x7b");
  const StageTime allreduce = stage_in(scheme_of(layer, setup, {8, 1}, 1024), "allreduce");
  EXPECT_NEAR(allreduce.us, 10 + 2 * 1.75 * 1024 * 8192 / 450e3, 1e-6);
  EXPECT_EQ(allreduce.basis, Basis::calibrated);
  EXPECT_EQ(stage_in(scheme_of(layer, setup, {16, 1}, 1024), "allreduce").basis, Basis::predicted);
  EXPECT_EQ(stage_in(scheme_of(layer, setup, {1, 8}, 1024), "dispatch").basis, Basis::predicted);
  EXPECT_EQ(stage_in(scheme_of(layer, setup, {1, 8}, 1024, {true}), "dispatch").basis, Basis::calibrated);
}

TEST(Scheme, AFitBetweenNodesScalesTheLimitThatItWasMadeWith) {
  // Every token goes to all 16 ranks: to 8 in the other node, and to 15 in all.
  const auto combine_us = [](bool relayed) {
    predict::Setup setup{load_hardware("h100")};
    setup.calibration =
        Calibration({{.stage = "combine", .bound = "network", .sol_us = 1, .us = 2, .relayed = relayed}});
    return stage_in(scheme_of({"", 500, 64, 16, 16}, setup, {1, 16}, 16000), "combine").us;
  };
  EXPECT_NEAR(combine_us(false), 2 * 8e3 / 50, 1e-6);
  EXPECT_NEAR(combine_us(true), 2 * 15e3 / (450 + 50), 1e-6);
}

// Expert 0 gets five tokens in eight.
const Layer kSkewed{"", 4096, 4096, 4, 1};
predict::Setup skewed_setup() {
  return {load_hardware("h100"), 8, {.kind = Routing::Kind::counts, .counts = {5, 1, 1, 1}, .layer = 0, .layers = 2}};
}

double busiest_share(const predict::Setup& setup, const Layer& layer = kSkewed) {
  return stage_in(scheme_of(layer, setup, {1, 4}, 65536), "gemm2").sol_us / (2 * 65536.0 * 4096 * 4096 / 989e6);
}

TEST(Scheme, SpareSlotsTurnImbalanceIntoMemory) {
  predict::Setup setup = skewed_setup();
  EXPECT_NEAR(busiest_share(setup), 0.625, 0.01);
  setup.replicas.slots = 8;
  EXPECT_LT(busiest_share(setup), 0.29);
  EXPECT_EQ(scheme_of(kSkewed, setup, {1, 4}, 65536).weight_bytes, 2 * 6 * 4096.0 * 4096);
  EXPECT_EQ(scheme_of(kSkewed, setup, {4, 1}, 65536).slots, 4);
  setup.replicas.slots = 6;
  EXPECT_REFUSED(busiest_share(setup), "--slots 6 does not divide by the 4 ranks");
}

TEST(Scheme, APlacementIsTakenForTheLayerOfTheRouting) {
  const balance::SlotMap twice{0, 1, 0, 2, 1, 3, 2, 3};
  const balance::SlotMap four_times{0, 1, 0, 2, 0, 3, 0, 1};
  predict::Setup setup = skewed_setup();
  setup.replicas.file = {.origin = "p.json", .layers = {twice, four_times}};
  EXPECT_NEAR(busiest_share(setup), 0.375, 0.01);

  setup.replicas.file->layers.push_back(twice);
  EXPECT_REFUSED(busiest_share(setup), "p.json has 3 layers, but the loads of --routing have 2");
  Layer with_dense = kSkewed;
  with_dense.moe_layers = 2;
  with_dense.dense_layers = {0};
  EXPECT_NEAR(busiest_share(setup, with_dense), 0.625 / 4 + 0.125, 0.01);
  setup.replicas.file->ranks = 2;
  EXPECT_REFUSED(busiest_share(setup, with_dense), "is for 2 ranks, not 4");
}

TEST(Scheme, TokensCanGoToTheNearestReplica) {
  const std::vector<std::int32_t> ids(4, 0);
  EXPECT_EQ(choose_slots(ids, kSkewed, {1, 0, 2, 0}, {1, 4}, {}), (std::vector{1, 3, 1, 3}));
  EXPECT_EQ(choose_slots(ids, kSkewed, {1, 0, 2, 0}, {1, 4}, 2), (std::vector{1, 1, 3, 3}));
}

TEST(Scheme, DeepSeekAsShippedFitsEightH200s) {
  const Layer layer = whole_block(load_shipped_layer("deepseek-v3"));
  EXPECT_TRUE(layer.not_measured.empty());
  predict::Setup setup{.hardware = load_hardware("h200"), .layers = layer.moe_layers};
  const Scheme scheme = scheme_of(layer, setup, {1, 8}, 8192);
  EXPECT_TRUE(scheme.fits);
  // 32 routed experts and the shared one, with a scale for each block of 128 x 128, and the router.
  EXPECT_EQ(scheme.weight_bytes, 58 * (33 * 3 * (7168.0 * 2048 + 4 * 56 * 16) + 2 * 256 * 7168));
  EXPECT_NEAR(stage_in(scheme, "shared").sol_us, 6 * 1024 * 7168.0 * 2048 / 1978e6, 1e-6);
  setup.hardware = load_hardware("h100");
  EXPECT_FALSE(scheme_of(layer, setup, {8, 1}, 65536).fits);
}

std::string stage_names(const Scheme& scheme) {
  std::string names;
  for (const StageTime& stage : scheme.stages) names += stage.name + " ";
  return names;
}

TEST(Scheme, SharedExpertsThatRunAsRoutedOnesAreNoStage) {
  Layer block = whole_block({.hidden = 1024, .intermediate = 512, .experts = 8, .top_k = 1, .shared = {1024, 2}});
  const predict::Setup setup{load_hardware("h100"), 8, parse_routing("balanced")};
  const Scheme alone = scheme_of(block, setup, {1, 1}, 8192);
  EXPECT_EQ(stage_names(alone), "router sort gemm1 gemm2 sum ");
  EXPECT_NEAR(stage_in(alone, "gemm1").sol_us, 3 * 8192 * 4.0 * 1024 * 512 / 989e6, 1e-6);
  EXPECT_EQ(alone.weight_bytes, 2 * (10 * 3 * 1024 * 512 + 8 * 1024));
  // One token reads three experts' halves, three indices, its row, and writes three rows of 256.
  const Scheme split = scheme_of(block, setup, {2, 1}, 1);
  EXPECT_EQ(stage_names(split), "router sort gemm1 gemm2 sum allreduce ");
  EXPECT_NEAR(stage_in(split, "gemm1").sol_us, (3 * 4 * 1024 * 256 + 12 + 2048 + 3 * 512) / 3350e3, 1e-9);

  for (const Layout layout : {Layout{1, 4}, Layout{2, 2}}) {
    EXPECT_THAT(stage_names(scheme_of(block, setup, layout, 8)), testing::HasSubstr("shared"));
  }
  block.shared.intermediate = 768;
  EXPECT_EQ(stage_names(scheme_of(block, setup, {1, 1}, 8)), "router sort gemm1 gemm2 sum shared ");
}

TEST(Scheme, ALatentBlockSendsNarrowRowsAndReducesWideOnes) {
  Layer block = whole_block(
      {.hidden = 1024, .intermediate = 512, .experts = 8, .top_k = 1, .shared = {2048, 1}, .latent = {4096}});
  const predict::Setup setup{load_hardware("h100"), 8, parse_routing("balanced")};
  const auto time_of = [&](const Layer& layer, Layout layout, const char* stage) {
    return stage_in(scheme_of(layer, setup, layout, 8192), stage).sol_us;
  };
  const Scheme tp = scheme_of(block, setup, {8, 1}, 8192);
  EXPECT_EQ(stage_names(tp), "router down sort gemm1 gemm2 sum shared up allreduce ");
  EXPECT_EQ(tp.weight_bytes, 2 * (3 * 1024 * 512 + 3 * 4096 * 2048 / 8.0 + 2 * 4096 * 1024 + 8 * 4096));
  EXPECT_EQ(stage_names(scheme_of(block, setup, {1, 8}, 8)),
            "router down dispatch sort gemm1 gemm2 sum shared combine up ");
  EXPECT_NEAR(time_of(block, {8, 1}, "down"), 2 * 8192.0 * 4096 * 1024 / 989e6, 1e-6);
  EXPECT_NEAR(time_of(block, {1, 8}, "down"), 2 * 1024.0 * 4096 * 1024 / 989e6, 1e-6);
  EXPECT_EQ(time_of(block, {1, 8}, "dispatch"), time_of(routed_part(block), {1, 8}, "dispatch"));

  const double narrow = time_of(routed_part(block), {8, 1}, "allreduce");
  EXPECT_NEAR(time_of(block, {8, 1}, "allreduce"), 4 * narrow, 1e-6);
  EXPECT_NEAR(time_of(block, {4, 2}, "allreduce"), 5 * time_of(routed_part(block), {4, 2}, "allreduce"), 1e-6);
  block.latent.norm = true;
  EXPECT_NEAR(time_of(block, {8, 1}, "allreduce"), 5 * narrow, 1e-6);
  EXPECT_THAT(stage_names(scheme_of(block, setup, {8, 1}, 8)), testing::EndsWith("allreduce up "));
}

}  // namespace
}  // namespace moebench::predict
