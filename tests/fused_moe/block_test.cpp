// Whole blocks through the harness: every option, on every split.
#include "layer/block.hpp"
#include "benchmarks/fused_moe/layer_runner.hpp"
#include "tests/fused_moe/blocks.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<Record> run_block(const std::string& keys, const std::string& flags) {
  const SharedFile file("block.json", block_file(keys));
  return run_moe("--as-shipped --cache warm --model " + file.path() + " " + flags);
}

// cuBLASLt's fp8 needs widths of a multiple of 8 on each rank. One rank runs the stages too.
void expect_block_verified(const std::string& keys, const std::string& flags = "") {
  SCOPED_TRACE(keys + " " + flags);
  const std::string ops = test::world().size() > 1 ? " --op layer" : "";
  const std::string sizes = test::device().is_gpu() ? "--intermediate 192 --tokens 1,45" : "--tokens 3";
  test::expect_verified(run_block(keys, flags + ops + " " + sizes), all_variants);
}

TEST(Block, GroupsAScaleAndSharedExperts) {
  expect_block_verified(kLikeDeepSeekV3, "--quant fp8-block");
  expect_block_verified(kLikeDeepSeekV2);
}

TEST(Block, SharedExpertsInAnotherFormat) {
  expect_block_verified(kLikeDeepSeekV4);
}

TEST(Block, AGatedSharedExpertOfAnyWidth) {
  expect_block_verified(kLikeQwen3Next, "--dtype fp16");
  expect_block_verified(R"("activation": "geglu", "shared_intermediate": 136, "shared_gate": true)");
}

TEST(Block, BiasesAndClamps) {
  expect_block_verified(kLikeGptOss,
                        test::world().size() == 1 ? "--quant none,fp8-tensor,mxfp4,int4z-g32" : "--quant mxfp4");
}

TEST(Block, OneExpertForEachToken) {
  expect_block_verified(kLikeLlama4, "--top-k 1");
  expect_block_verified(kLikeGptOss, "--top-k 1");
}

TEST(Block, LatentProjectionsWithAndWithoutANorm) {
  expect_block_verified(kLikeNemotron, "--quant fp8-tensor");
  expect_block_verified(kLikeKimiK3);
  expect_block_verified(R"("activation": "relu", "latent": {"model_hidden": 40, "norm": true})");
}

TEST(Block, Shards) {
  MOEBENCH_NEEDS_ONE_RANK();
  for (const std::string& keys : {kLikeDeepSeekV3, kLikeGptOss, kLikeKimiK3}) {
    expect_block_verified(keys, "--op layer,shared,router --shard-of 3 --parallel tp,ep --set shared_experts=1");
  }
}

TEST(Block, OddWidths) {
  for (const std::string& keys : {kLikeQwen3Next, kLikeGptOss}) {
    test::expect_verified(run_block(keys, "--op layer --hidden 13 --intermediate 9 --experts 7 --tokens 2,35"),
                          all_variants);
  }
}

// So short a sum has next to no error of its own, and the addition of the bias then decides a rounding now and then.
TEST(Block, ABiasOnASumOfOneProduct) {
  MOEBENCH_NEEDS_ONE_RANK();
  test::expect_verified(
      run_block(R"("expert_biases": true, "glu": {"limit": 10})",
                "--op gemm2 --hidden 256 --intermediate 1 --experts 2 --top-k 1 --tokens 4000 --dtype fp16 --iters 1"),
      all_variants);
}

TEST(Block, AnOverflowOfFp16IsNamed) {
  MOEBENCH_NEEDS_ONE_RANK();
  const std::vector<Record> records =
      run_block(R"("activation": "relu2", "router": {"kind": "input_sigmoid", "scale": 1000})",
                "--op layer --tokens 2 --dtype fp16 --variant " + own_variant());
  EXPECT_THAT(records.at(0).reason, HasSubstr("overflowed fp16"));
}

TEST(Block, AClampNeedsAGate) {
  EXPECT_THAT([] { block_with(R"("activation": "relu2", "glu": {"limit": 10})"); },
              ThrowsMessage<InputError>(HasSubstr("relu2 has none")));
}

TEST(Block, SharedExpertsJoinTheRoutedOnesOnlyWhereTheyAreAlike) {
  const auto folded = [](const std::string& keys, Parallel parallel = Parallel::tp) {
    return folded_experts({.layer = block_with(keys), .parallel = parallel, .parts = 2});
  };
  EXPECT_EQ(folded(kLikeDeepSeekV2), 2);
  EXPECT_EQ(folded(kLikeQwen3Next), 1);
  EXPECT_EQ(folded(kLikeDeepSeekV2, Parallel::ep), 0);
  EXPECT_EQ(folded(kLikeDeepSeekV2 + R"(, "quant": "mxfp4")"), 0) << "the second would begin inside a group";
  EXPECT_EQ(folded(kLikeDeepSeekV4), 0);
  EXPECT_EQ(folded(kLikeNemotron), 0);
  EXPECT_EQ(folded(kLikeGptOss + R"(, "shared_experts": 1)"), 0);
  EXPECT_EQ(folded(kLikeLlama4 + R"(, "shared_gate": true)"), 0);
  EXPECT_EQ(folded(R"("shared_intermediate": 36)"), 0);
  EXPECT_EQ(folded(R"("shared_experts": 29)"), 0) << "a token has at most 32 choices";
}

TEST(Block, ItsRecordsHaveIdsAndOpsOfTheirOwn) {
  MOEBENCH_NEEDS_ONE_RANK();
  std::vector<std::string> ops;
  for (const Record& record : run_block(kLikeKimiK3, "--tokens 1 --variant " + own_variant())) {
    ops.push_back(record.op);
    EXPECT_THAT(record.id(), HasSubstr("as_shipped=true"));
    EXPECT_EQ(field_text(record.details, "model_hidden"), "80");
    EXPECT_EQ(find_field(record.details, "not_measured"), nullptr);
  }
  EXPECT_THAT(ops, ElementsAre("layer", "router", "down", "sort", "gemm1", "gemm2", "sum", "shared", "up"));
}

TEST(Block, AnOpThatNoModelHasIsRefused) {
  EXPECT_THAT([] { run_moe("--op router"); }, ThrowsMessage<InputError>(HasSubstr("needs --as-shipped")));
  EXPECT_THAT([] { run_moe("--op route --as-shipped"); }, ThrowsMessage<InputError>(HasSubstr("--op router")));
  EXPECT_THAT([] { run_moe("--op shared --as-shipped"); }, ThrowsMessage<InputError>(HasSubstr("shared experts")));
}

}  // namespace
}  // namespace moebench::fused_moe
