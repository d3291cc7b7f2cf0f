#include "cost/layer.hpp"

#include <gtest/gtest.h>

namespace moebench {
namespace {

const Layer kCosted{.hidden = 1000, .intermediate = 96, .experts = 4, .top_k = 2};

TEST(MoeCost, IdleExpertsAreNotCounted) {
  const Layer layer{.hidden = 7168, .intermediate = 2048, .experts = 256, .top_k = 8};
  const Work work = count_loads(layer, Parallel::none, {0, 9, 18, 27, 36, 45, 54, 255}, {0}).front().work;
  const double weights = 8.0 * 3 * 7168 * 2048;
  EXPECT_EQ(layer_cost(layer, work).flops, 2 * weights);
  EXPECT_EQ(layer_cost(layer, work).hbm_bytes, 2 * weights + 4 * 7168 + 4 * 256);
  EXPECT_EQ(stage_cost(layer, Stage::gemm1, work).flops, 2 * stage_cost(layer, Stage::gemm2, work).flops);
}

TEST(MoeCost, WeightBytesFollowTheFormat) {
  Layer layer{.hidden = 256, .intermediate = 192, .experts = 4, .top_k = 2};
  const Work work = count_loads(layer, Parallel::none, {0, 1}, {0}).front().work;
  const Cost plain = layer_cost(layer, work);
  layer.quant = WeightFormat::fp8_block();
  // Each of the three matrices has 2 x 2 blocks, of which two are partial.
  EXPECT_EQ(gemm_weight_bytes(layer, Stage::gemm1, 192), 2 * (256 * 192 + 4 * 4));
  EXPECT_EQ(layer_cost(layer, work).hbm_bytes, plain.hbm_bytes - 2 * 3 * (256 * 192 - 4 * 4));
  EXPECT_EQ(layer_cost(layer, work).flops, plain.flops);
  layer.quant = WeightFormat::mxfp4();
  EXPECT_EQ(gemm_weight_bytes(layer, Stage::gemm2, 192), 256 * (96 + 6));
  EXPECT_EQ(layer.quant.expert_bytes(256, 192, true), 2 * 192 * (128 + 8) + 256 * (96 + 6));
}

TEST(MoeCost, RowsThatStayHomeAreNoTraffic) {
  for (const RankLoad& load : count_loads(kCosted, Parallel::ep, {0, 1, 2, 3}, {0, 1})) {
    EXPECT_EQ(expert_parallel_cost(kCosted, load.work, load.traffic).wire_bytes, 0);
    EXPECT_EQ(load.work.pairs, 2);
  }
}

TEST(MoeCost, ATokenTravelsOnceToARank) {
  const std::vector<RankLoad> loads = count_loads(kCosted, Parallel::ep, {2, 3, -1, 2}, {0, 1});
  EXPECT_EQ(loads[0].work.active_experts, 0);
  EXPECT_EQ(loads[1].work.pairs, 3);
  EXPECT_EQ(loads[1].work.rows, 2);
  for (const RankLoad& load : loads) {
    EXPECT_EQ(expert_parallel_cost(kCosted, load.work, load.traffic).network_bytes, 2000);
  }
}

TEST(MoeCost, ATokenTravelsOnceToANode) {
  // Each token chooses both ranks of the other node. A row goes out and one comes back on each rank's adapter.
  for (const RankLoad& load : count_loads(kCosted, Parallel::ep, {2, 3, 2, 3, 0, 1, 0, 1}, {0, 0, 1, 1})) {
    const Cost cost = expert_parallel_cost(kCosted, load.work, load.traffic);
    EXPECT_EQ(cost.network_bytes, 2 * 2000);
    EXPECT_EQ(cost.wire_bytes, 3 * 2000);
  }
}

TEST(MoeCost, TensorParallelismSplitsTheWorkAndReducesTheOutput) {
  const Work whole = count_loads(kCosted, Parallel::none, {0, 1}, {0}).front().work;
  const Work part = count_loads(kCosted, Parallel::tp, {0, 1}, {0, 0, 0, 0}).back().work;
  const Cost cost = tensor_parallel_cost(kCosted, part, 4, 1);
  EXPECT_EQ(cost.flops, layer_cost(kCosted, whole).flops / 4);
  EXPECT_EQ(cost.wire_bytes, 3000);
  EXPECT_EQ(cost.network_bytes, 0);
}

// 64 columns inside, 256 outside, and gated shared experts of width 128 in fp8.
Layer latent_block() {
  return whole_block({.hidden = 64,
                      .intermediate = 32,
                      .experts = 4,
                      .top_k = 2,
                      .expert_biases = true,
                      .shared = {128, 1, true, WeightFormat::fp8_block()},
                      .latent = {256, true}});
}

TEST(BlockCost, EachStageCountsItsWeightsAndRows) {
  const Layer block = latent_block();
  const Work work = count_loads(block, Parallel::none, {0, 1, 0, 1, 0, 1}, {0}).front().work;
  const double x = 3 * 256 * 2;
  const double router = 5 * 256 * 2;
  const double shared = 3 * (128 * 256 + 2 * 4);
  const double projection = 64 * 256 * 2;
  EXPECT_EQ(stage_cost(block, Stage::router, work).hbm_bytes, x + router + 3 * 2 * 8);
  EXPECT_EQ(stage_cost(block, Stage::shared, work).hbm_bytes, 2 * x + shared);
  EXPECT_EQ(stage_cost(block, Stage::down, work).hbm_bytes, x + projection + 3 * 64 * 2);
  EXPECT_EQ(stage_cost(block, Stage::up, work).hbm_bytes, x + projection + 3 * 64 * 2 + 64 * 2);

  const Cost whole = layer_cost(block, work);
  const double expert = 2 * (3 * 64 * 32 + 2 * 32 + 64);
  EXPECT_EQ(whole.hbm_bytes, 2 * x + router + shared + 2 * projection + 64 * 2 + 2 * expert);
  EXPECT_EQ(whole.fp8_flops, 2 * 3 * 3 * 128 * 256);
  EXPECT_EQ(whole.flops, whole.fp8_flops + 2 * 3 * (5 * 256 + 2 * 64 * 256 + 2 * 3 * 64 * 32));
}

TEST(BlockCost, OnlyABlockHasItsStages) {
  Layer layer = latent_block();
  EXPECT_FALSE(has_stage(layer, Stage::route));
  for (const Stage stage : {Stage::router, Stage::shared, Stage::down, Stage::up}) {
    EXPECT_TRUE(has_stage(layer, stage));
    EXPECT_FALSE(has_stage(routed_part(layer), stage));
    EXPECT_EQ(has_stage(whole_block(kCosted), stage), stage == Stage::router);
  }
  layer.as_shipped = false;
  const Work work = count_loads(layer, Parallel::none, {0, 1}, {0}).front().work;
  EXPECT_EQ(layer_cost(layer, work).hbm_bytes, layer_cost(routed_part(layer), work).hbm_bytes);
}

TEST(BlockCost, TensorParallelismSplitsTheSharedExpertsAndReducesBeforeANorm) {
  Layer block = latent_block();
  const Work work = count_loads(block, Parallel::tp, {0, 1}, {0, 0}).back().work;
  EXPECT_EQ(work.shared_columns, 64);
  EXPECT_EQ(tensor_parallel_cost(block, work, 2, 1).wire_bytes, 2 * (64 + 256));
  block.shared = {};
  EXPECT_EQ(tensor_parallel_cost(block, work, 2, 1).wire_bytes, 2 * 64);
  block.latent.norm = false;
  EXPECT_EQ(tensor_parallel_cost(block, work, 2, 1).wire_bytes, 2 * 256);
}

TEST(BlockCost, ExpertParallelismRunsTheRestOnARanksOwnTokens) {
  const Layer block = latent_block();
  const std::vector<RankLoad> loads = count_loads(block, Parallel::ep, {2, 3}, {0, 0});
  const Cost source = expert_parallel_cost(block, loads[0].work, loads[0].traffic);
  EXPECT_EQ(source.fp8_flops, 2 * 3 * 128 * 256);
  EXPECT_EQ(source.wire_bytes, 2 * 64);
  EXPECT_EQ(expert_parallel_cost(block, loads[1].work, loads[1].traffic).hbm_bytes, 2 * 2 * (3 * 64 * 32 + 2 * 32 + 64))
      << "a rank without tokens reads only its experts";
}

TEST(MoeCost, SharesCoverTheWidthAndStayAligned) {
  for (const int ranks : {1, 3, 5, 8, 13}) {
    std::int64_t next = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const Share share = share_of(kCosted, Parallel::tp, rank, ranks);
      EXPECT_EQ(share.first_column, next);
      EXPECT_TRUE(share.columns > 0 && (ranks > 12 || share.columns % 8 == 0));
      next += share.columns;
    }
    EXPECT_EQ(next, kCosted.intermediate);
  }
}

}  // namespace
}  // namespace moebench
