// The matrix-vector kernels, which take a layer of very few tokens.
#include "kernels/moe/moe_layer.hpp"
#include "tests/fused_moe/blocks.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

// Every rank gets `intermediate` columns.
std::vector<Record> run_variant(const std::string& variant, int intermediate, const std::string& flags) {
  return run_moe("--op layer --parallel tp --cache warm --variant " + variant + " --intermediate " +
                 std::to_string(intermediate * test::world().size()) + " " + flags);
}

void expect_kernels(const std::string& name, int intermediate, const std::string& flags,
                    const std::string& variant = "fused") {
  SCOPED_TRACE(flags);
  const std::vector<Record> records = run_variant(variant, intermediate, flags);
  test::expect_verified(records, {variant});
  for (const Record& record : records) {
    EXPECT_THAT(field_text(record.details, "gemm1"), testing::StartsWith(name)) << record.id();
  }
}

void expect_gemv_on_request(int intermediate, const std::string& flags) {
  expect_kernels("gemv", intermediate, "--gemv " + flags, "fused-gemv");
}

// With 192 columns, every second rank begins inside a block of scales.
TEST(Gemv, TakesAFewTokensIn16BitsAndFp8) {
  MOEBENCH_NEEDS_GPU();
  expect_kernels("gemv", 192, kPlainFormats + "--tokens 1,3 --hidden 320 --experts 32 --top-k 5 --dtype bf16,fp16");
  expect_kernels("gemv", 1344, kPlainFormats + "--tokens 1 --hidden 4160 --experts 3 --top-k 1");
  expect_kernels("gemv", 64, kPlainFormats + "--tokens 1 --hidden 64 --experts 33 --top-k 32 --path portable");
}

TEST(Gemv, HasEveryFeatureOfABlock) {
  MOEBENCH_NEEDS_GPU();
  for (const std::string& keys :
       {kLikeDeepSeekV3 + R"(, "ue8m0_scales": true, "quant": "fp8-block")", kLikeQwen3Next, kLikeGptOss, kLikeLlama4,
        std::string(R"("activation": "relu2", "expert_biases": true)"), std::string(R"("activation": "geglu")")}) {
    const SharedFile file("block.json", block_file(keys));
    expect_kernels("gemv", 128, "--as-shipped --quant none,fp8-block --tokens 1 --hidden 192 --model " + file.path());
  }
}

// With 360 columns, as an eighth of gpt-oss has, later ranks begin inside a pack and the last panel is half empty.
TEST(Gemv, TakesFourBitsOnRequest) {
  MOEBENCH_NEEDS_GPU();
  expect_gemv_on_request(360, k4BitFormats + "--tokens 1,3 --hidden 328 --experts 8 --top-k 5 --dtype bf16,fp16");
  expect_gemv_on_request(1344, k4BitFormats + "--tokens 1 --hidden 4160 --experts 3 --top-k 1");
  expect_gemv_on_request(8, k4BitFormats + "--tokens 1 --hidden 64 --experts 33 --top-k 32 --path portable");
}

TEST(Gemv, TakesRowsThatEndInsideAStepOnRequest) {
  MOEBENCH_NEEDS_GPU();
  expect_gemv_on_request(96, kPlainFormats + "--tokens 1,3 --hidden 336 --experts 8 --top-k 5 --dtype bf16,fp16");
  expect_gemv_on_request(16, kPlainFormats + "--tokens 1 --hidden 16 --experts 8 --top-k 2 --path portable");
  expect_gemv_on_request(360, "--tokens 1 --hidden 2880 --experts 8 --top-k 4");
}

TEST(Gemv, HasEveryFeatureOfABlockOnRequest) {
  MOEBENCH_NEEDS_GPU();
  for (const std::string& keys :
       {kLikeGptOss, kLikeLlama4, std::string(R"("activation": "relu2", "expert_biases": true)")}) {
    const SharedFile file("block.json", block_file(keys));
    expect_gemv_on_request(48,
                           "--as-shipped --quant none,nvfp4,int4-g32 --tokens 2 --hidden 208 --model " + file.path());
  }
}

TEST(Gemv, ARequestThatDoesNotFitIsSkipped) {
  MOEBENCH_NEEDS_GPU();
  const std::vector<Record> records =
      run_variant("fused-gemv", 20, "--gemv --tokens 1 --hidden 64 --experts 8 --top-k 2");
  EXPECT_THAT(records.at(0).reason, testing::HasSubstr("multiples of 16"));
}

TEST(Gemv, IsChosenForFourBitsAndRowsThatEndInsideAStep) {
  MOEBENCH_NEEDS_GPU();
  expect_kernels("gemv", 96, "--quant fp8-block,mxfp4,int4-g32 --tokens 1,4 --hidden 256 --experts 32 --top-k 4");
}

// Eight experts of 12 MiB each, then of 11.6 and of 5.6 with rows that end inside a step, and of 12.4 in 4 bits.
TEST(Gemv, IsChosenForFewerWeightsWhereItReadsThemMoreSlowly) {
  const auto suits = [](int intermediate, const WeightFormat& format) {
    return kernels::suits_gemv({1, 4096, intermediate, 64, 8, kernels::GemmActivation::swiglu, format}, 8);
  };
  EXPECT_TRUE(suits(512, WeightFormat::none()));
  EXPECT_FALSE(suits(496, WeightFormat::none()));
  EXPECT_TRUE(suits(240, WeightFormat::none()));
  EXPECT_FALSE(suits(1984, WeightFormat::mxfp4()));
}

TEST(Gemv, LeavesOtherShapesToTheGemms) {
  MOEBENCH_NEEDS_GPU();
  expect_kernels("stream", 72, "--tokens 1 --hidden 264 --experts 8 --top-k 2");
  expect_kernels("stream", 128, "--tokens 9 --hidden 256 --experts 8 --top-k 2");
}

}  // namespace
}  // namespace moebench::fused_moe
