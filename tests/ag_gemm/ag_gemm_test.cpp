#include "benchmarks/ag_gemm/benchmark.hpp"

#include <gmock/gmock.h>

#include <set>

#include "benchmarks/ag_gemm/overlap.hpp"
#include "cost/ag_gemm.hpp"
#include "support/text.hpp"
#include "tests/testing/ranks.hpp"

#if MOEBENCH_HAS_CUDA
#include "runtime/gpu/cublas.hpp"
#endif

namespace moebench::ag_gemm {
namespace {

using testing::HasSubstr;

test::Variants own_variants() {
  return test::on_gpu_or_cpu({"overlapped", "persistent", "non-persistent"}, {"cpu"});
}

test::Variants all_variants(const Record& record) {
  if (record.op == "sort") return test::on_gpu_or_cpu({"counting"}, {"cpu"});
  if (!test::device().is_gpu()) return {"cpu", "cpu-unsorted"};
  test::Variants names = own_variants();
  if (test::has_four_bits(record)) {
    names.insert(names.end(), {"expand-cublaslt", "overlapped-16-bit", "persistent-16-bit", "dense-cublaslt"});
  } else {
    names.insert(names.end(), {"cublaslt", "dense-cublaslt"});
  }
  if (record.ranks > 1 || test::param(record, "link") == "host") names.emplace_back("all-gather");
  if (!test::param(record, "quant").empty()) return names;
#if MOEBENCH_HAS_CUDA
  if (GroupedBatchedGemms::available()) names.emplace_back("cublas-grouped");
#endif
  return names;
}

void expect_all_verified(const std::string& flags) {
  test::expect_verified(test::run(benchmark(), flags), all_variants);
}

// cuBLAS and NCCL are slow to start, so most cases leave the baselines out.
std::vector<Record> run_own(const std::string& flags) {
  return test::run(benchmark(), fmt::format("--op ag_gemm --variant {} {}", join(own_variants(), ","), flags));
}

void expect_own_verified(const std::string& flags) {
  test::expect_verified(run_own(flags), own_variants());
}

std::string text_detail(const Record& record, const std::string& key) {
  const Value* value = find_field(record.details, key);
  return value == nullptr ? "" : to_text(*value);
}

TEST(AgGemm, AllVariantsWithTokensThatDoNotDivide) {
  expect_all_verified("--tokens 301 --hidden 40 --columns 96 --experts 3 --top-k 2 --weights nk,kn");
}

TEST(AgGemm, SizesThatAreNoMultipleOfEight) {
  expect_own_verified("--tokens 1,37 --hidden 13 --columns 33 --experts 60 --top-k 6 --dtype fp16");
}

const std::string kFormats = " --cache warm --quant fp8-block,fp8-channel,fp8-tensor,mxfp4,nvfp4,int4-g32,int4z-g128";

// On several ranks the shards of N cut fp8's blocks.
TEST(AgGemm, AllVariantsInEveryKindOfFormat) {
  expect_all_verified("--op ag_gemm --tokens 11 --hidden 136 --columns 192 --experts 3 --top-k 2" + kFormats);
}

TEST(AgGemm, QuantizedSizesThatAreNoMultipleOfEight) {
  expect_own_verified("--tokens 2 --hidden 13 --columns 33 --experts 5 --top-k 3 --dtype fp16" + kFormats);
}

TEST(AgGemm, QuantizedWeightsWithManyRowsOnEitherPath) {
  MOEBENCH_NEEDS_GPU();
  const std::string flags = "--tokens 900 --hidden 528 --columns 1632 --experts 4 --top-k 2" + kFormats;
  expect_own_verified(flags);
  expect_own_verified(flags + " --path portable");
  expect_own_verified(
      "--tokens 300 --hidden 256 --columns 1536 --experts 4 --top-k 2 --cache warm --autotune "
      "--quant fp8-block,mxfp4");
}

TEST(AgGemm, Fp8RowsTravelWithTheirScales) {
  const AgGemmWork work{64, 128, 2, 256, 128, 56, 0, WeightFormat::fp8_block()};
  const Cost cost = ag_gemm_cost(work);
  EXPECT_EQ(cost.wire_bytes, 56 * (256 + 2 * 4));
  EXPECT_EQ(cost.hbm_bytes, 64 * (256 + 2 * 4) + 2 * (128 * 256 + 2 * 4) + 2 * 128 * 128);
  EXPECT_EQ(cost.fp8_flops, 2 * 128 * 256 * 128);
}

TEST(AgGemm, OneHotRankWithRepeatedAndIdleExperts) {
  expect_own_verified("--tokens 257 --hidden 16 --columns 96 --experts 4 --top-k 3 --routing hot-rank");
}

TEST(AgGemm, DebugFill) {
  expect_own_verified("--tokens 24 --hidden 1408 --columns 96 --experts 5 --top-k 2 --debug --dtype fp16");
}

TEST(AgGemm, SortsUnusualCounts) {
  expect_all_verified("--op sort --tokens 1,300 --experts 1025 --top-k 22");
  expect_all_verified("--op sort --tokens 2000 --experts 6 --top-k 2 --routing zipf:2");
}

TEST(AgGemm, PortablePath) {
  MOEBENCH_NEEDS_GPU();
  const std::vector<Record> records =
      run_own("--tokens 900 --hidden 264 --columns 1632 --experts 4 --top-k 2 --weights nk,kn --path portable");
  test::expect_verified(records, own_variants());
  for (const Record& record : records) EXPECT_EQ(text_detail(record, "tactic"), "mma-128x128");
}

TEST(AgGemm, FewRowsStreamUnlessShardsArriveDuringTheGemm) {
  MOEBENCH_NEEDS_GPU();
  for (const std::string tuning : {"", " --autotune"}) {
    const std::vector<Record> records =
        run_own("--tokens 9 --hidden 264 --columns 200 --experts 16 --top-k 2" + tuning);
    test::expect_verified(records, own_variants());
    for (const Record& record : records) {
      const bool waits = record.variant == "overlapped" && record.ranks > 1;
      const std::string tactics = text_detail(record, tuning.empty() ? "tactic" : "tactics_timed");
      EXPECT_EQ(tactics.find("stream-") == std::string::npos, waits) << record.variant << ": " << tactics;
    }
  }
}

TEST(AgGemm, ShardsArriveOverTheHostsLink) {
  if (test::world().size() > 1) GTEST_SKIP() << "needs one rank";
  const std::string flags = "--op ag_gemm --hidden 272 --columns 192 --experts 3 --top-k 2 --shard-of 4 --link host";
  if (!test::device().is_gpu()) {
    EXPECT_EQ(test::run(benchmark(), flags).front().reason, "--link host needs a GPU");
    return;
  }
  const std::vector<Record> records = test::run(benchmark(), flags + " --tokens 3,1101 --quant none,fp8-block");
  test::expect_verified(records, all_variants);
  for (const Record& record : records) EXPECT_EQ(record.transport, "pcie");
  expect_own_verified(
      "--tokens 1101 --hidden 13 --columns 33 --experts 3 --top-k 2 --shard-of 2 --link host --launch eager");
}

// The shards hold 134, 133 and 133 tokens, and arrive in the order 0, 2, 1. Expert 0 has a tile from shard 0, and one
// of 106 rows that also needs shard 2. Both tiles of expert 1 need shard 1.
TEST(AgGemm, ATileIsReadyWithTheLastOfItsShardsToArrive) {
  const AgGemmShape shape{.tokens = 400, .experts = 2, .top_k = 1, .shards = 3};
  std::vector<std::int32_t> ids(400, 0);
  std::fill(ids.begin() + 134, ids.begin() + 300, 1);
  EXPECT_THAT(rows_ready_by_step(shape, ids),
              testing::ElementsAre(testing::DoubleEq(128 / 400.0), testing::DoubleEq(106 / 400.0),
                                   testing::DoubleEq(166 / 400.0)));
}

TEST(AgGemm, OffsetsPast2To31) {
  MOEBENCH_NEEDS_GPU();
  if (test::world().size() > 1) GTEST_SKIP() << "needs the whole GPU";
  for (const char* shape : {"--tokens 300000 --hidden 7168 --columns 8 --experts 2 --top-k 1",
                            "--tokens 8 --hidden 7168 --columns 4096 --experts 80 --top-k 32"}) {
    expect_own_verified(shape);
  }
}

TEST(AgGemm, RanksAgreeOnTheAutotunedTactic) {
  MOEBENCH_NEEDS_GPU();
  const std::vector<Record> records =
      run_own("--tokens 600 --hidden 128 --columns 1536 --experts 4 --top-k 2 --weights kn --autotune");
  test::expect_verified(records, own_variants());
  for (const Record& record : records) {
    const std::vector<std::string> winners = test::world().all().all_gather(text_detail(record, "tactic"));
    EXPECT_EQ(std::set(winners.begin(), winners.end()).size(), 1U);
    EXPECT_THAT(text_detail(record, "tactics_timed"), testing::StartsWith(winners.front()));
    EXPECT_THAT(text_detail(record, "tactics_left_out"), HasSubstr("128x176"));
  }
}

TEST(AgGemm, CountsOnlyActiveExpertsAndRemoteRows) {
  const int ranks = test::world().size();
  const Record record = run_own("--tokens 1 --hidden 8 --columns 96 --experts 256 --top-k 4").front();
  const int columns = ceil_div(96, ranks);
  EXPECT_EQ(record.flops, 2 * 4 * 8 * columns);
  EXPECT_EQ(record.hbm_bytes, 2 * (8 + 4 * 8 * columns + 4 * columns));
  EXPECT_EQ(ag_gemm_cost({.tokens = 64, .k = 8, .remote_tokens = 56}).wire_bytes, 2 * 64 * 8 * 7 / 8);
}

TEST(AgGemm, RefusesFlagsThatContradictEachOther) {
  for (const char* flags : {"--debug --routing balanced", "--autotune --tactic mma-128x128", "--tactic wgmma",
                            "--weights mk", "--dump /no/such/folder", "--columns 0", "--quant fp4", "--link host",
                            "--quant mxfp4 --weights kn", "--quant fp8-block --debug"}) {
    EXPECT_THROW(run_own(flags), InputError) << flags;
  }
}

}  // namespace
}  // namespace moebench::ag_gemm
