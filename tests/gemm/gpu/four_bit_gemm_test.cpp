#include <array>

#include "tests/gemm/gpu/gemm_fixture.hpp"

namespace moebench::kernels {
namespace {

constexpr std::array k4BitFormats{WeightFormat::mxfp4(), WeightFormat::nvfp4(), WeightFormat::int4(32, false),
                                  WeightFormat::int4(64, true), WeightFormat::int4(128, true)};

class FourBitGemmTest : public GemmTest {};

testing::Message about(const WeightFormat& format) {
  return testing::Message() << "groups of " << format.block_columns << ", values " << int(format.values);
}

TEST_F(FourBitGemmTest, EachFormatAndTypeWithAPartialGroup) {
  for (const WeightFormat& format : k4BitFormats) {
    for (const DType type : {DType::bf16, DType::fp16}) {
      SCOPED_TRACE(about(format) << ", type " << int(type));
      make({35, 0, 3}, {.n = 264, .k = 360, .format = format}, type);
      args.a_rows = type == DType::bf16 ? RowOf::token : RowOf::sorted;
      expect_right_on_both_paths();
    }
  }
}

TEST_F(FourBitGemmTest, EachHeightOfATile) {
  for (const RowOf a_rows : {RowOf::token, RowOf::sorted}) {
    make({8, 9, 17, 48, 49, 80, 81, 100, 128, 129, 300}, {.n = 40, .k = 136, .format = WeightFormat::mxfp4()});
    args.a_rows = a_rows;
    expect_right_on_both_paths();
  }
}

TEST_F(FourBitGemmTest, TheEpilogueScalesAndActivates) {
  for (const WeightFormat& format : {WeightFormat::nvfp4(), WeightFormat::int4(32, true), WeightFormat::mxfp4()}) {
    for (const GemmActivation activation : {GemmActivation::swiglu, GemmActivation::relu2}) {
      SCOPED_TRACE(about(format) << ", activation " << int(activation));
      make({40, 1, 9}, {.n = 200, .k = 128, .activation = activation, .format = format});
      scale_pairs();
      expect_right_on_both_paths();
    }
  }
}

// Rank r of 8 has 360 of gpt-oss's 2880 columns, from 360 r on.
TEST_F(FourBitGemmTest, AShardThatCutsAGroupKeepsItsScales) {
  for (const WeightFormat& format : k4BitFormats) {
    for (const int first : {360, 3 * 360, 45}) {
      SCOPED_TRACE(about(format) << ", from " << first);
      make({1, 20}, {.n = 72, .k = first == 45 ? 45 : 360, .format = format, .k_offset = first % format.block_columns});
      args.a_rows = first == 360 ? RowOf::token : RowOf::sorted;
      expect_right_on_both_paths();
    }
  }
}

TEST_F(FourBitGemmTest, ShortRowsOfEachLength) {
  const std::vector<ExpertTactic> short_rows{StreamingTactic{256, 16, 128, 1}, StreamingTactic{512, 16, 128, 1},
                                             StreamingTactic{1024, 16, 128, 1}};
  for (const WeightFormat& format : k4BitFormats) {
    for (const auto& [depth, first] : {std::pair{8, 0}, {64, 64}, {96, 96}, {360, 360}, {512, 0}}) {
      SCOPED_TRACE(about(format) << ", from " << first);
      make({17, 0, 8, 1, 9}, {.n = 1092, .k = depth, .format = format, .k_offset = first % format.block_columns},
           depth == 96 ? DType::fp16 : DType::bf16);
      scale_pairs();
      EXPECT_EQ(expert_tactic_unfit(short_rows.front(), args.shape, launch), std::nullopt);
      expect_right_with(short_rows);
    }
  }
}

TEST_F(FourBitGemmTest, SizesThatAreNoMultipleOfEight) {
  for (const WeightFormat& format : k4BitFormats) {
    for (const int size : {1, 7, 67}) {
      SCOPED_TRACE(about(format));
      make({130, 0, 5}, {.n = size, .k = size + 2, .activation = GemmActivation::geglu, .format = format});
      expect_right_on_both_paths();
    }
  }
}

TEST_F(FourBitGemmTest, ManyTilesOnFewBlocksAndSplitK) {
  for (const int depth : {64, 2600}) {
    make({depth < 1000 ? 140 : 40, 20, 3},
         {.n = depth < 1000 ? 520 : 72, .k = depth, .format = WeightFormat::int4(128, false)});
    for (const int sms : {launch.sms, 2}) {
      launch.sms = sms;
      expect_right_with(expert_tactics(args.shape.format));
    }
  }
}

}  // namespace
}  // namespace moebench::kernels
