// Whole blocks at the sizes and on the paths that only a GPU has.
#include "tests/fused_moe/blocks.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

void expect_ours_verified(const std::string& keys, const std::string& flags) {
  SCOPED_TRACE(keys + " " + flags);
  const SharedFile file("block.json", block_file(keys));
  test::expect_verified(run_moe("--as-shipped --cache warm --variant fused --model " + file.path() + " " + flags),
                        {"fused"});
}

// One launch up to 16 tokens; then small tiles, and large ones. The widest rows need all parts of k, and several
// rounds.
TEST(GpuBlock, TheRoutersGemmAtEverySize) {
  MOEBENCH_NEEDS_GPU();
  MOEBENCH_NEEDS_ONE_RANK();
  expect_ours_verified(kLikeQwen3Next,
                       "--op router --hidden 1352 --experts 160 --tokens 1,8,9,16,17,130,1100 --dtype bf16,fp16");
  expect_ours_verified(kLikeDeepSeekV2, "--op router --hidden 17000 --experts 60 --tokens 3,16,70");
  expect_ours_verified(kLikeDeepSeekV4, "--op router --hidden 1001 --experts 1025 --tokens 5,33,700");
  expect_ours_verified(kLikeDeepSeekV3, "--op router --hidden 64 --experts 4096 --tokens 2,16,40");
}

TEST(GpuBlock, EveryTacticAddsTheBiasAndClamps) {
  MOEBENCH_NEEDS_GPU();
  MOEBENCH_NEEDS_ONE_RANK();
  const SharedFile file("block.json", block_file(kLikeGptOss));
  const std::vector<Record> records = run_moe(
      "--as-shipped --cache warm --op gemm1 --tune --hidden 528 --intermediate 272 --tokens 40 --quant "
      "none,fp8-block,fp8-channel,nvfp4 --model " +
      file.path());
  EXPECT_GT(records.size(), 100);
  for (const Record& record : records) {
    EXPECT_TRUE(record.status == Status::ok || record.status == Status::skipped)
        << record.id() << ": " << record.reason;
  }
}

TEST(GpuBlock, FromOneTokenToManyOnBothPaths) {
  MOEBENCH_NEEDS_GPU();
  for (const std::string& keys : {kLikeDeepSeekV3, kLikeDeepSeekV4, kLikeGptOss, kLikeKimiK3}) {
    const std::string flags = "--op layer --hidden 520 --intermediate 384 --experts 16 --tokens 1,16,30,600";
    expect_ours_verified(keys, flags);
    if (test::world().size() == 1) expect_ours_verified(keys, flags + " --path portable");
  }
}

// Each call leaves the router's workspace ready for the next, and the shared experts run beside the routed ones.
TEST(GpuBlock, CallsBackToBackInGraphsAndEagerly) {
  MOEBENCH_NEEDS_GPU();
  for (const char* mode : {"graph", "eager"}) {
    expect_ours_verified(
        kLikeDeepSeekV4,
        std::string("--op layer --hidden 2048 --intermediate 256 --experts 64 --tokens 1,9 --iters 30 --launch ") +
            mode);
  }
}

}  // namespace
}  // namespace moebench::fused_moe
