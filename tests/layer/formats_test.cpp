// The arithmetic of the formats, on values that were worked out by hand.
#include <gmock/gmock.h>

#include <array>
#include <cmath>

#include "layer/backend.hpp"
#include "layer/checkpoint.hpp"
#include "layer/row_checker.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench {
namespace {

using testing::ElementsAre;

std::array<float, kCodesPerWord> decoded(CheckpointRow row, std::uint32_t word) {
  std::array<float, kCodesPerWord> weights{};
  row.words = &word;
  row.decode(0, weights.data());
  return weights;
}

// In bf16, 1 is stored to within 2^-8. Times 0.99 that is nearly twice the error of storing 0.99.
TEST(Roundings, ARowThatIsStoredBeforeItsWeightKeepsItsOwnError) {
  const Roundings roundings{.type = DType::bf16};
  EXPECT_DOUBLE_EQ(roundings.of_storing(0.99), square(0x1p-9));
  EXPECT_DOUBLE_EQ(roundings.of_weighted(0.99, 0.99), square(0.99 * 0x1p-8));
  EXPECT_DOUBLE_EQ(roundings.of_weighted(0.75 * 1.5, 0.75), square(0x1p-8));  // stored after its weight
}

TEST(CheckpointRow, DecodesEachFormat) {
  const std::uint8_t two_in_e8m0 = 128;
  const CheckpointRow mxfp4{.format = WeightFormat::mxfp4(), .scales = &two_in_e8m0};
  EXPECT_THAT(decoded(mxfp4, 0x76543210), ElementsAre(0, 1, 2, 3, 4, 6, 8, 12));
  const std::uint8_t three_in_e4m3 = 0x44;
  const CheckpointRow nvfp4{.format = WeightFormat::nvfp4(), .scales = &three_in_e4m3, .matrix_scale = 2};
  EXPECT_THAT(decoded(nvfp4, 0xfedcba98), ElementsAre(0, -3, -6, -9, -12, -18, -24, -36));

  const std::uint16_t three_in_bf16 = 0x4040;
  const CheckpointRow int4{.format = WeightFormat::int4(32, false), .scales = &three_in_bf16};
  EXPECT_THAT(decoded(int4, 0x8888f970), ElementsAre(-24, -3, 3, 21, 0, 0, 0, 0));
  const std::uint16_t three_in_fp16 = 0x4200;
  const std::uint32_t zero_then_fifteen = 0xf0;
  CheckpointRow int4z{WeightFormat::int4(32, true), DType::fp16, nullptr, &three_in_fp16, &zero_then_fifteen};
  EXPECT_THAT(decoded(int4z, 0x000000f0), ElementsAre(0, 45, 0, 0, 0, 0, 0, 0));
  int4z.zero_point_shift = 4;
  EXPECT_THAT(decoded(int4z, 0xfffffff0), ElementsAre(-45, 0, 0, 0, 0, 0, 0, 0));
}

// Every bit of a scale must survive the checkpoint, or the oracle's weights would not be the kernels'.
TEST(Checkpoint, HoldsTheOraclesWeightsExactly) {
  for (const WeightFormat format :
       {WeightFormat::mxfp4(), WeightFormat::nvfp4(), WeightFormat::int4(128, false), WeightFormat::int4(32, true)}) {
    for (const DType type : {DType::bf16, DType::fp16}) {
      const WeightSlice slice{pooled_weights(1, type, format, 2, 20, 14336), 1, 2, 2, 3, 5, 109, 50};
      const WeightTensors checkpoint = make_checkpoint(test::device(), slice);
      const auto values = checkpoint.values.download<std::uint32_t>();
      const auto scales = checkpoint.scales.download<std::uint32_t>();
      std::vector<double> found;
      std::vector<double> expected;
      for (std::int64_t row = 0; row < slice.packed_rows(); ++row) {
        for (int column = 0; column < slice.columns; ++column) {
          const int place = slice.column_offset() + column;
          std::array<float, kCodesPerWord> word{};
          Checkpoint{slice}.row({values.data(), scales.data()}, row).decode(place / kCodesPerWord, word.data());
          found.push_back(word.at(place % kCodesPerWord));
          expected.push_back(slice.weights.at(slice.expert_of(row), slice.row_of(row), slice.first_column + column));
        }
      }
      EXPECT_EQ(found, expected);
    }
  }
}

TEST(Cast, PowersOfTwoAsScalesRoundUpAndServeTheCastToo) {
  const OperandCast cast = token_cast(WeightFormat::fp8_block(), true, 1);
  EXPECT_EQ(cast.scale(448), 1);
  EXPECT_EQ(cast.scale(std::nextafter(448.0F, 449.0F)), 2);

  Tensor rows(test::device(), DType::fp16, 3, 1);
  rows.upload(std::vector<std::uint16_t>{0x5f00, 0x5f01, 0x5f04});  // 448, 448.25 and 449
  const Tensor out(test::device(), DType::fp8, 3, cast.row.bytes());
  const RowCaster caster = layer_backend(test::device().is_gpu()).caster(test::device(), DType::fp16, cast);
  caster(rows.data(), 3, out.data(), cast.row.bytes());
  const auto bytes = out.download<std::uint8_t>();
  std::vector<double> found;
  for (std::size_t at = 0; at < bytes.size(); at += cast.row.bytes()) {
    found.insert(found.end(), {load_number(DType::fp8, &bytes[at], 0), cast.stored_scale(&bytes[at], 0)});
  }
  EXPECT_THAT(found, ElementsAre(448, 1, 224, 2, 224, 2));
}

// The tensor cores add 32 products at a time to a sum of which they keep 14 bits.
TEST(Oracle, ALongFp8SumOfPositiveTermsMustBeAddedInFp32) {
  constexpr int kDepth = 14336;
  constexpr double kWeight = 1.625;
  const WeightFormat format = WeightFormat::fp8_block();
  const Source pool{0, DType::fp8, kWeight, Source::Pattern::constant};
  const WeightSlice slice{.weights = {pool, 1, kDepth, {format}}, .experts = 1, .rows = 1, .columns = kDepth};
  RowChecker checker(test::device(), slice, token_cast(format, false, kDepth));
  checker.expect(Source::ones(DType::bf16), {{0, 0}});
  const auto flaw_with_runs_of = [&](int run) {
    float total = 0;
    for (int first = 0; first < kDepth; first += run) {
      double sum = 0;
      for (int i = 0; i < run; i += 32) {
        sum += 32 * kFp8Max * kWeight;
        sum -= std::fmod(sum, std::exp2(std::ilogb(sum) - 13));
      }
      total += static_cast<float>(sum / kFp8Max);
    }
    std::vector<std::uint16_t> bits(1);
    store_number(DType::bf16, bits.data(), 0, total);
    Tensor c(test::device(), DType::bf16, 1, 1);
    c.upload(bits);
    return checker.check("C", c.matrix()).flaw;
  };
  EXPECT_EQ(flaw_with_runs_of(128), "");
  EXPECT_NE(flaw_with_runs_of(kDepth), "");
}

// With one input and a weight of one term, the tolerance is that of the roundings alone.
TEST(Oracle, AllowsARoundedWeightOnlyWhereOneIsRounded) {
  const auto passes = [](WeightFormat format, Expansion expansion) {
    const WeightSlice slice{
        .weights = pooled_weights(1, DType::bf16, format, 1, 64, 1), .experts = 1, .rows = 64, .columns = 1};
    RowChecker checker(test::device(), slice);
    const Source input{0, DType::bf16, 1.4140625, Source::Pattern::constant};
    checker.expect(input, {{0, 0}});
    std::vector<std::uint16_t> bits(slice.rows);
    for (int row = 0; row < slice.rows; ++row) {
      store_number(DType::bf16, bits.data(), row, input.at(0) * round_to(DType::bf16, slice.weights.at(0, row, 0)));
    }
    Tensor c(test::device(), DType::bf16, 1, slice.rows);
    c.upload(bits);
    return checker.check("C", c.matrix(), expansion).ok();
  };
  EXPECT_TRUE(passes(WeightFormat::int4(32, true), Expansion::in_registers));
  EXPECT_TRUE(passes(WeightFormat::mxfp4(), Expansion::in_registers));
  EXPECT_TRUE(passes(WeightFormat::nvfp4(), Expansion::in_memory));
  EXPECT_FALSE(passes(WeightFormat::nvfp4(), Expansion::in_registers));
}

}  // namespace
}  // namespace moebench
