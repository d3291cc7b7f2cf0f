// The benchmark through the harness, which verifies every variant.
#include <gmock/gmock.h>

#include "benchmarks/gemm_rs/benchmark.hpp"
#include "benchmarks/gemm_rs/shape.hpp"
#include "results/display.hpp"
#include "support/text.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::gemm_rs {
namespace {

const std::string kFormats = " --cache warm --quant fp8-block,fp8-channel,fp8-tensor,mxfp4,nvfp4,int4-g32,int4z-g128";

test::Variants own_variants() {
  return test::on_gpu_or_cpu({"overlapped", "sequential"}, {"cpu"});
}

test::Variants all_variants(const Record& record) {
  test::Variants names = own_variants();
  if (!test::device().is_gpu()) return names;
  if (test::has_four_bits(record)) {
    names.insert(names.end(), {"expand-cublaslt", "overlapped-16-bit", "sequential-16-bit"});
  } else {
    names.emplace_back("cublaslt");
  }
  if (record.ranks > 1 || test::param(record, "link") == "host") names.emplace_back("reduce-scatter");
  return names;
}

void expect_all_verified(const std::string& flags) {
  SCOPED_TRACE(flags);
  test::expect_verified(test::run(benchmark(), flags), all_variants);
}

// cuBLAS and NCCL are slow to start, so most cases leave the baselines out.
std::vector<Record> run_own(const std::string& flags) {
  return test::run(benchmark(), fmt::format("--variant {} {}", join(own_variants(), ","), flags));
}

void expect_own_verified(const std::string& flags) {
  SCOPED_TRACE(flags);
  test::expect_verified(run_own(flags), own_variants());
}

TEST(GemmRs, AllVariantsWithTokensThatDoNotDivide) {
  expect_all_verified("--tokens 37 --hidden 40 --intermediate 64 --experts 3 --top-k 2 --dtype bf16,fp16");
}

TEST(GemmRs, RanksWithoutTokensAndSizesThatAreNoMultipleOfEight) {
  expect_own_verified("--tokens 1,5 --hidden 13 --intermediate 33 --experts 60 --top-k 6");
}

// On several ranks the shards of K cut the formats' blocks.
TEST(GemmRs, AllVariantsInEveryKindOfFormat) {
  expect_all_verified("--tokens 5 --hidden 24 --intermediate 192 --experts 3 --top-k 2" + kFormats);
}

TEST(GemmRs, BandsWithAShortLastOneOnEitherPath) {
  MOEBENCH_NEEDS_GPU();
  const std::string flags = "--tokens 601 --hidden 656 --intermediate 384 --experts 4 --top-k 2 --band 256";
  for (const std::string& more : {std::string(), std::string(" --launch eager --path portable"), kFormats}) {
    const std::vector<Record> records = run_own(flags + more);
    test::expect_verified(records, own_variants());
    for (const Record& record : records) {
      EXPECT_EQ(field_text(record.details, "bands"), record.variant == "overlapped" ? "3" : "1");
    }
  }
}

TEST(GemmRs, AShardAloneAndOverTheHostsLink) {
  if (test::world().size() > 1) GTEST_SKIP() << "needs one rank";
  const std::string flags = "--hidden 656 --intermediate 64 --experts 4 --top-k 2 --band 256 --shard-of 4 --tokens ";
  expect_all_verified(flags + "3");
  if (test::device().is_gpu()) {
    expect_all_verified(flags + "3,601 --link host --quant none,fp8-block");
  } else {
    EXPECT_EQ(run_own(flags + "3 --link host").front().reason, "--link host needs a GPU");
  }
}

// Among its 17 million sums are some whose rows all round the same way.
TEST(GemmRs, AThinShardOfManyTokensIsWithinItsTolerance) {
  MOEBENCH_NEEDS_GPU();
  if (test::world().size() > 1) GTEST_SKIP() << "needs one rank";
  test::expect_verified(
      test::run(benchmark(), "--model qwen3-30b-a3b --shard-of 8 --tokens 8192 --variant overlapped,cublaslt"),
      {"overlapped", "cublaslt"});
}

TEST(GemmRs, CountsItsOwnFlopsAndTheRowsOfOtherRanks) {
  const int ranks = test::world().size();
  const Record record = run_own("--tokens 24 --hidden 8 --intermediate 192 --experts 4 --top-k 2").front();
  EXPECT_EQ(record.flops, 2 * 48 * 8 * 192 / ranks);
  EXPECT_EQ(record.wire_bytes, 2 * 8 * (24 - 24 / ranks));
}

TEST(GemmRs, OnlyExpertsWithManyRowsAreCutIntoBands) {
  LayerWorkload workload{.layer = {.hidden = 4096, .intermediate = 14336, .experts = 8, .top_k = 2}, .tokens = 8192};
  EXPECT_EQ(usual_band(workload), 512);
  workload.tokens = 2048;
  EXPECT_EQ(usual_band(workload), 2048);
  workload.tokens = 16;
  EXPECT_EQ(usual_band(workload), 4096);
}

TEST(GemmRs, RefusesFlagsThatItCannotFollow) {
  for (const char* flags : {"--band 100", "--link host", "--shard-of 1 --link host", "--shard-of 2 --link nvlink"}) {
    EXPECT_THROW(run_own(flags), InputError) << flags;
  }
}

}  // namespace
}  // namespace moebench::gemm_rs
