#include "tests/gemm/gpu/gemm_fixture.hpp"

namespace moebench::kernels {
namespace {

TEST_F(GemmTest, BothTypesAndWeightOrdersWithTilesAcrossExperts) {
  for (const DType type : {DType::bf16, DType::fp16}) {
    for (const WeightOrder order : {WeightOrder::nk, WeightOrder::kn}) {
      make({128, 130, 65}, {.n = 264, .k = 136, .order = order}, type);
      expect_right_with(expert_tactics());
    }
  }
}

TEST_F(GemmTest, ExpertsWithFewRowsOrNone) {
  std::vector<int> many(1025);
  many[31] = many[32] = many[700] = many[1024] = 3;
  for (const std::vector<int>& rows : {std::vector{1, 0, 1}, {8}, {0, 0}, many}) {
    make(rows, {.n = 176, .k = 24});
    expect_right_with(expert_tactics());
  }
}

TEST_F(GemmTest, SizesThatAreNoMultipleOfEight) {
  for (const WeightOrder order : {WeightOrder::nk, WeightOrder::kn}) {
    for (const int size : {1, 7, 131}) {
      make({130, 0, 5}, {.n = size, .k = size + 2, .order = order});
      expect_right_with({choose_expert_tactic(args.shape, launch)});
    }
  }
}

TEST_F(GemmTest, AnOutputThatIsNotAligned) {
  make({70}, {.n = 16, .k = 16});
  args.c = static_cast<char*>(allocate(4096, 0)) + 2;
  expect_right_with(expert_tactics());
}

TEST_F(GemmTest, ActivationsAndScales) {
  for (const GemmActivation activation : {GemmActivation::swiglu, GemmActivation::geglu, GemmActivation::relu2}) {
    const WeightOrder order = activation == GemmActivation::geglu ? WeightOrder::kn : WeightOrder::nk;
    make({140, 9}, {.n = 200, .k = 72, .order = order, .activation = activation}, DType::fp16);
    args.c_rows = RowOf::sorted;
    scale_pairs();
    expect_right_with(expert_tactics());
  }
}

TEST_F(GemmTest, ManyShortTilesOnFewBlocks) {
  for (const RowOf a_rows : {RowOf::token, RowOf::sorted}) {
    make({300, 0, 1100, 64, 129}, {.n = 520, .k = 40});
    args.a_rows = a_rows;
    launch.sms = 4;
    expect_right_with(expert_tactics());
    args.persistent = false;
    expect_right_with(expert_tactics());
  }
}

TEST_F(GemmTest, TilesWithFewerStepsThanTheEpilogueHasPhasesAndMore) {
  for (int steps = 1; steps <= 7; ++steps) {
    make({300, 40, 70}, {.n = 520, .k = 64 * steps});
    launch.sms = 2;
    expect_right_with(expert_tactics());
  }
}

TEST_F(GemmTest, ShortRowsOfEachLengthInEveryPlainFormat) {
  for (const WeightFormat format : {WeightFormat::none(), WeightFormat::fp8_block(), WeightFormat::fp8_channel()}) {
    for (const int bytes : {16, 64, 96, 192, 256}) {
      make({17, 0, 8, 1}, {.n = 1092, .k = format.fp8() ? bytes : bytes / 2, .format = format});
      scale_pairs();
      EXPECT_EQ(expert_tactic_unfit(StreamingTactic{1024, 16, 128, 1}, args.shape, launch), std::nullopt);
      expect_right_with(expert_tactics(format));
    }
  }
}

TEST_F(GemmTest, LongTilesThatWaitForTheirWave) {
  make({2060}, {.n = 8, .k = 6144});
  launch.sms = 4;
  expect_right_with({GemmTactic{true, 128, 6, 1}, GemmTactic{true, 256, 4, 2}});
}

TEST_F(GemmTest, ALastWaveWithSplitK) {
  make({130, 20, 3}, {.n = 264, .k = 2056});
  for (const int sms : {launch.sms, 6}) {
    launch.sms = sms;
    expect_right_with(expert_tactics());
  }
}

}  // namespace
}  // namespace moebench::kernels
