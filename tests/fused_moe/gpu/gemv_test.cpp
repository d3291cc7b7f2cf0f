// The matrix-vector kernels, which take a layer of very few tokens.
#include "tests/fused_moe/blocks.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

const std::string kPlainFormats = " --quant none,fp8-block,fp8-channel,fp8-tensor ";

// Every rank gets `intermediate` columns.
void expect_kernels(const std::string& name, int intermediate, const std::string& flags) {
  SCOPED_TRACE(flags);
  const std::vector<Record> records = run_moe("--op layer --variant fused --parallel tp --cache warm --intermediate " +
                                              std::to_string(intermediate * test::world().size()) + " " + flags);
  test::expect_verified(records, {"fused"});
  for (const Record& record : records) {
    EXPECT_THAT(field_text(record.details, "gemm1"), testing::StartsWith(name)) << record.id();
  }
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

TEST(Gemv, LeavesOtherShapesToTheGemms) {
  MOEBENCH_NEEDS_GPU();
  expect_kernels("stream", 72, "--tokens 1 --hidden 256 --experts 8 --top-k 2");
  expect_kernels("stream", 128, "--tokens 9 --hidden 256 --experts 8 --top-k 2");
}

}  // namespace
}  // namespace moebench::fused_moe
