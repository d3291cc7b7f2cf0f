// GEMMs that write only a band of C, or rows of C that lie anywhere.
#include <array>

#include "tests/gemm/gpu/gemm_fixture.hpp"

namespace moebench::kernels {
namespace {

constexpr std::array kEachKindOfFormat{WeightFormat::none(), WeightFormat::fp8_block(), WeightFormat::fp8_channel(),
                                       WeightFormat::nvfp4(), WeightFormat::int4(64, true)};

class PlacedGemmTest : public GemmTest {};

TEST_F(PlacedGemmTest, BandsMakeUpTheWhole) {
  band = kBandGranule;
  for (const WeightFormat& format : kEachKindOfFormat) {
    make({260, 0, 9}, {.n = 2 * kBandGranule + 40, .k = 144, .format = format});
    args.a_rows = args.c_rows = RowOf::sorted;
    expect_right_on_both_paths();
  }
}

TEST_F(PlacedGemmTest, ABandThatCutsATileIsRefused) {
  make({9}, {.n = 3 * kBandGranule, .k = 16});
  for (const auto& [first, columns] : {std::pair{128, 256}, {0, 128}, {512, 512}, {256, 0}}) {
    args.first_column = first;
    args.columns = columns;
    EXPECT_EQ(grouped_gemm(args, {}, launch), cudaErrorInvalidValue) << columns << " from " << first;
  }
}

TEST_F(PlacedGemmTest, RowsWhoseDistanceCountsInSmallUnits) {
  constexpr int kUnit = 16;
  for (const WeightFormat& format : kEachKindOfFormat) {
    make({130, 0, 9}, {.n = 264, .k = 144, .format = format});
    std::vector<std::int32_t> distances = pairs;
    for (std::int32_t& distance : distances) distance *= 2 * args.shape.n / kUnit;
    args.sorted_pairs = upload(distances);
    args.a_rows = RowOf::sorted;
    args.c_pitch = kUnit;
    args.c_pitch_is_unit = true;
    expect_right_on_both_paths();
  }
}

}  // namespace
}  // namespace moebench::kernels
