// Where --gemv and --summing add variants, and why those are skipped.
#include "tests/fused_moe/blocks.hpp"
#include "tests/fused_moe/helpers.hpp"

namespace moebench::fused_moe {
namespace {

std::string why_skipped(const std::string& name, const std::string& flags) {
  const std::vector<Record> records =
      run_moe("--op layer --tokens 1 --" + name + " --variant " + own_variant() + "-" + name + " " + flags);
  EXPECT_EQ(records.at(0).status, Status::skipped);
  return records.at(0).reason;
}

void expect_added(const std::string& flag, const std::vector<std::string>& suffixes) {
  const std::string flags = kSmallest + "--op layer --parallel tp --tokens 1";
  const std::vector<Record> records = run_moe(flags + " " + flag);
  ASSERT_EQ(records.size(), run_moe(flags).size() + suffixes.size());
  EXPECT_EQ(records[0].status, Status::ok);
  for (std::size_t i = 0; i < suffixes.size(); ++i) {
    EXPECT_EQ(records[i + 1].id(), records[0].id() + suffixes[i]);
    if (!test::device().is_gpu()) {
      EXPECT_THAT(records[i + 1].reason, testing::HasSubstr("needs a GPU"));
    }
  }
}

TEST(GemvVariant, IsOneMoreBesideOurOwn) {
  expect_added("--gemv", {"-gemv"});
}

TEST(GemvVariant, IsSkippedWhereTheLayerNeedsTheGemms) {
  EXPECT_THAT(why_skipped("gemv", "--hidden 64 --intermediate 32 --experts 16 --top-k 2 --parallel ep"),
              testing::HasSubstr("expert parallelism"));
  const SharedFile file("block.json", block_file(kLikeNemotron));
  EXPECT_THAT(why_skipped("gemv", "--as-shipped --parallel tp --model " + file.path()),
              testing::HasSubstr("shared expert"));
}

TEST(SummingVariants, AreTwoMoreBesideOurOwn) {
  expect_added("--summing", {"-summing", "-not-summing"});
}

TEST(SummingVariants, AreSkippedUnderExpertParallelism) {
  EXPECT_THAT(why_skipped("summing", "--hidden 64 --intermediate 32 --experts 16 --top-k 2 --parallel ep"),
              testing::HasSubstr("expert parallelism"));
}

}  // namespace
}  // namespace moebench::fused_moe
