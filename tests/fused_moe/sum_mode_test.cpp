// The two modes of the tensor-parallel layer.
#include "layer/tensor_parallel.hpp"
#include "tests/fused_moe/blocks.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

using testing::HasSubstr;

// With 2800 tokens, that makes two bands.
const std::string kBanded =
    "--op layer --parallel tp --variant fused --cache warm --hidden 1320 --experts 4 --top-k 4 ";

std::string widths(int of_each_rank) {
  return " --intermediate " + std::to_string(of_each_rank * test::world().size()) + " ";
}

void expect_mode_verified(const std::string& mode, const std::string& flags) {
  SCOPED_TRACE(flags);
  const std::vector<Record> records = run_moe(kBanded + "--mode " + mode + " " + flags);
  test::expect_verified(records, {"fused"});
  for (const Record& record : records) EXPECT_EQ(field_text(record.details, "mode"), mode);
}

TEST(SumModes, GemmRsInEveryKindOfFormatAndWithIdleRanks) {
  MOEBENCH_NEEDS_GPU();
  const int ranks = test::world().size();
  const int tokens = test::world().nodes() == 1 ? 2801 : 2800 / ranks * ranks;
  expect_mode_verified("gemm-rs", widths(32) + "--quant none,fp8-block,mxfp4 --tokens " + std::to_string(tokens));
  if (test::world().nodes() == 1) expect_mode_verified("gemm-rs", widths(64) + "--tokens 1,3 --launch eager");
}

TEST(SumModes, GemmRsWithSharedExpertsAndBiases) {
  MOEBENCH_NEEDS_GPU();
  for (const std::string& keys : {kLikeGptOss, kLikeDeepSeekV4}) {
    const SharedFile file("block.json", block_file(keys));
    expect_mode_verified("gemm-rs", widths(32) + "--as-shipped --model " + file.path() + " --tokens " +
                                        std::to_string(2800 / test::world().size() * test::world().size()));
  }
}

TEST(SumModes, AnAllreduceThatReadsALargeArrayInPlace) {
  MOEBENCH_NEEDS_GPU();
  expect_mode_verified("allreduce", widths(8) + "--tokens 901");
}

TEST(SumModes, TheFasterIsKeptAndNamed) {
  MOEBENCH_NEEDS_GPU();
  MOEBENCH_NEEDS_RANKS();
  const std::vector<Record> records =
      run_moe(kBanded + widths(8) + "--tokens " + std::to_string(2800 / test::world().size() * test::world().size()));
  test::expect_verified(records, {"fused"});
  const std::string timed = field_text(records.at(0).details, "modes_timed");
  EXPECT_THAT(timed, testing::AllOf(HasSubstr("allreduce"), HasSubstr("gemm-rs")));
  EXPECT_THAT(timed, testing::StartsWith(field_text(records.at(0).details, "mode")));
}

TEST(SumModeRules, GemmRsIsTriedWhereBandsCanOverlap) {
  LayerWorkload workload{.layer = load_layer("qwen3-30b-a3b"), .tokens = 8192, .parallel = Parallel::tp, .parts = 16};
  EXPECT_TRUE(tries_gemm_rs(workload, 2));
  workload.tokens = 8191;
  EXPECT_TRUE(tries_gemm_rs(workload, 1));
  EXPECT_THAT(gemm_rs_unfit(workload, 2), testing::Optional(HasSubstr("multiple of the ranks")));
  workload.tokens = 128;
  EXPECT_FALSE(tries_gemm_rs(workload, 1));
  workload.layer = block_with(kLikeNemotron);
  EXPECT_THAT(gemm_rs_unfit(workload, 1), testing::Optional(HasSubstr("latent")));
}

TEST(SumModeRules, AModeThatCannotRunIsRefusedOrSkippedWithItsReason) {
  EXPECT_THROW(run_moe(kSmallest + "--parallel ep --mode gemm-rs"), InputError);
  if (test::device().is_gpu()) return;
  const std::vector<Record> records = run_moe(kSmallest + "--op layer --parallel tp --mode gemm-rs --tokens 24");
  EXPECT_THAT(records.at(0).reason, HasSubstr("needs a GPU"));
}

}  // namespace
}  // namespace moebench::fused_moe
