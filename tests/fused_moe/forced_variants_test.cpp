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

TEST(GemvVariant, IsOneMoreBesideOurOwn) {
  const std::string flags = kSmallest + "--op layer --parallel tp --tokens 1";
  const std::vector<Record> records = run_moe(flags + " --gemv");
  ASSERT_EQ(records.size(), run_moe(flags).size() + 1);
  EXPECT_EQ(records[0].status, Status::ok);
  EXPECT_EQ(records[1].id(), records[0].id() + "-gemv");
  if (!test::device().is_gpu()) {
    EXPECT_THAT(records[1].reason, testing::HasSubstr("needs a GPU"));
  }
}

TEST(GemvVariant, IsSkippedWhereTheLayerNeedsTheGemms) {
  EXPECT_THAT(why_skipped("gemv", "--hidden 64 --intermediate 32 --experts 16 --top-k 2 --parallel ep"),
              testing::HasSubstr("expert parallelism"));
  const SharedFile file("block.json", block_file(kLikeNemotron));
  EXPECT_THAT(why_skipped("gemv", "--as-shipped --parallel tp --model " + file.path()),
              testing::HasSubstr("shared expert"));
}

TEST(SummingVariants, AreTwoMoreBesideOurOwn) {
  const std::string flags = kSmallest + "--op layer --parallel tp --tokens 1";
  const std::vector<Record> records = run_moe(flags + " --summing");
  ASSERT_EQ(records.size(), run_moe(flags).size() + 2);
  EXPECT_EQ(records[1].id(), records[0].id() + "-summing");
  EXPECT_EQ(records[2].id(), records[0].id() + "-not-summing");
  if (!test::device().is_gpu()) {
    EXPECT_THAT(records[1].reason, testing::HasSubstr("needs a GPU"));
  }
}

TEST(SummingVariants, AreSkippedUnderExpertParallelism) {
  EXPECT_THAT(why_skipped("summing", "--hidden 64 --intermediate 32 --experts 16 --top-k 2 --parallel ep"),
              testing::HasSubstr("expert parallelism"));
}

}  // namespace
}  // namespace moebench::fused_moe
