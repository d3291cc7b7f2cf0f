// The second GEMM that also makes the weighted sum, against the layer's oracle.
#include "kernels/moe/moe_layer.hpp"
#include "runtime/gpu/gpu.hpp"
#include "tests/fused_moe/blocks.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

// Every rank gets `intermediate` columns.
std::vector<Record> run_summing(const std::string& variant, int intermediate, const std::string& flags) {
  return run_moe("--op layer --parallel tp --mode allreduce --cache warm --summing --variant " + variant +
                 " --intermediate " + std::to_string(intermediate * test::world().size()) + " " + flags);
}

void expect_summing(int intermediate, const std::string& flags, const std::string& variant = "fused-summing") {
  SCOPED_TRACE(std::to_string(intermediate) + flags);
  const std::vector<Record> records = run_summing(variant, intermediate, flags);
  test::expect_verified(records, {variant});
  for (const Record& record : records) EXPECT_EQ(field_text(record.details, "gemm2"), "summing") << record.id();
}

class Summing : public testing::Test {
 protected:
  void SetUp() override {
    MOEBENCH_NEEDS_GPU();
    if (!Gpu::of(test::device()).launch().allows_wgmma()) GTEST_SKIP() << "needs wgmma";
  }
};

// With 96 and 72 columns, later ranks begin inside a block of scales and inside a pack.
TEST_F(Summing, TakesEveryFormat) {
  const std::string shape = "--tokens 100,1500 --hidden 448 --experts 24 --top-k 5 --dtype bf16,fp16";
  expect_summing(96, kPlainFormats + shape);
  expect_summing(72, k4BitFormats + shape);
}

TEST_F(Summing, TakesTheShortestRowsAndTheLongest) {
  const std::string shape = "--tokens 700 --hidden 64 --experts 9 --top-k 2";
  expect_summing(16, kPlainFormats + shape);
  expect_summing(8, k4BitFormats + shape);
  expect_summing(256, kPlainFormats + shape);
  expect_summing(256, k4BitFormats + shape);
  expect_summing(512, " --quant fp8-block,fp8-channel " + shape);
}

TEST_F(Summing, ComputesFirstWhatTheBlocksCannotKeep) {
  expect_summing(256, " --quant none,fp8-block,int4-g32 --tokens 5500,30000 --hidden 704 --experts 40 --top-k 8");
}

TEST_F(Summing, TakesAnyRouting) {
  expect_summing(64, " --tokens 40,3000 --hidden 384 --experts 300 --top-k 19 --routing zipf:1.5");
  expect_summing(256, " --tokens 9000 --hidden 384 --experts 500 --top-k 6 --routing zipf:3");
}

TEST_F(Summing, HasEveryFeatureOfABlock) {
  for (const std::string& keys :
       {kLikeDeepSeekV3, kLikeDeepSeekV4, kLikeQwen3Next, kLikeGptOss, kLikeLlama4, kLikeKimiK3}) {
    const SharedFile file("block.json", block_file(keys));
    expect_summing(128,
                   " --as-shipped --quant none,fp8-block,nvfp4 --tokens 20,600 --hidden 192 --model " + file.path());
  }
}

TEST_F(Summing, ARequestThatDoesNotFitIsSkipped) {
  for (const auto& [intermediate, hidden] : {std::pair{264, "64"}, {64, "72"}}) {
    const std::string shape = std::string("--tokens 99 --experts 8 --top-k 2 --hidden ") + hidden;
    EXPECT_THAT(run_summing("fused-summing", intermediate, shape).at(0).reason, testing::HasSubstr("512 bytes"));
  }
}

TEST(SummingHeuristic, TakesShortRowsThatOverflowTheL2AndMostlyFitTheBlocks) {
  const kernels::Launch h100{.sms = 132, .max_shared_bytes = std::size_t{227} * 1024, .hopper = true};
  const auto suits = [&](int tokens, int intermediate, int top_k, const WeightFormat& format) {
    return kernels::suits_summing({tokens, 7168, intermediate, 256, top_k, kernels::GemmActivation::swiglu, format},
                                  tokens * top_k, h100);
  };
  EXPECT_FALSE(suits(1024, 256, 8, WeightFormat::none()));
  EXPECT_TRUE(suits(2048, 256, 8, WeightFormat::none()));
  EXPECT_TRUE(suits(8192, 256, 8, WeightFormat::none()));
  EXPECT_FALSE(suits(12288, 256, 8, WeightFormat::none()));
  EXPECT_FALSE(suits(4096, 264, 8, WeightFormat::none()));
  EXPECT_FALSE(suits(8192, 256, 2, WeightFormat::none()));
  EXPECT_TRUE(suits(16384, 256, 8, WeightFormat::fp8_block()));
  EXPECT_FALSE(suits(2048, 256, 8, WeightFormat::mxfp4()));
  EXPECT_TRUE(suits(16384, 256, 8, WeightFormat::mxfp4()));

  const kernels::MoeShape shape{4096, 7168, 256, 256, 8};
  EXPECT_FALSE(kernels::suits_summing(shape, 4096, h100)) << "most experts are on other ranks";
  EXPECT_FALSE(kernels::suits_summing(shape, 4096 * 8, h100.portable()));
}

TEST_F(Summing, IsChosenForAThinShardWithManyTokens) {
  MOEBENCH_NEEDS_WHOLE_GPU();
  const std::string shape = " --tokens 8192 --hidden 2048 --experts 128 --top-k 8";
  expect_summing(96, shape, "fused");
  const std::vector<Record> records = run_summing("fused-not-summing", 96, shape);
  test::expect_verified(records, {"fused-not-summing"});
  EXPECT_THAT(field_text(records.at(0).details, "gemm2"), testing::StartsWith("wgmma"));
}

}  // namespace
}  // namespace moebench::fused_moe
