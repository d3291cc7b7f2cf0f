#include "support/text.hpp"

#include <algorithm>
#include <numeric>

#include "support/random.hpp"
#include "tests/support/helpers.hpp"

namespace moebench {
namespace {

TEST(Text, SplitKeepsEmptyPartsAndJoinUndoesIt) {
  EXPECT_EQ(split("a,,b,", ','), (std::vector<std::string>{"a", "", "b", ""}));
  EXPECT_EQ(join(split("a,,b,", ','), ","), "a,,b,");
  EXPECT_EQ(trimmed(" \t a b\r\n"), "a b");
  EXPECT_EQ(trimmed("  "), "");
}

TEST(Text, SizesTakeBinarySuffixes) {
  EXPECT_EQ(parse_size("8K"), 8192);
  EXPECT_EQ(parse_size(" 3m "), 3 << 20);
  EXPECT_EQ(parse_size("4G"), std::int64_t{4} << 30);
  EXPECT_EQ(parse_size("-7"), -7);
  for (const char* bad : {"", "K", "1.5", "12x", "1 2", "9223372036854775808", "9000000000G"}) {
    EXPECT_EQ(parse_size(bad), std::nullopt) << bad;
  }
}

TEST(Text, NumbersAreFinite) {
  EXPECT_EQ(parse_number("2.5e-1"), 0.25);
  for (const char* bad : {"", "nan", "inf", "1e999", "1,5", "2s"}) EXPECT_EQ(parse_number(bad), std::nullopt) << bad;
}

TEST(Text, NamesMatchInAnyCaseAndSlipsGetASuggestion) {
  const std::vector<std::string> known{"hot-rank", "uniform"};
  EXPECT_EQ(match_name("routing", "HOT_Rank", known), "hot-rank");
  EXPECT_REFUSED(match_name("routing", "unifrom", known), "did you mean 'uniform'?");
  EXPECT_REFUSED(match_name("routing", "x", known), "unknown routing 'x'. Choose from: hot-rank, uniform");
}

TEST(Text, BytesUseBinaryUnits) {
  EXPECT_EQ(format_bytes(512), "512 B");
  EXPECT_EQ(format_bytes(1536), "1.5 KiB");
  EXPECT_EQ(format_bytes(0x1p30), "1 GiB");
}

TEST(Text, NamesRanksInRuns) {
  EXPECT_EQ(ranks_text({3}), "rank 3");
  EXPECT_EQ(ranks_text({0, 1, 2, 3, 4, 6, 7, 9, 10, 11}), "ranks 0-4, 6, 7, 9-11");
}

TEST(Random, GivesThePublishedSplitMix64Sequence) {
  Random random(0);
  EXPECT_EQ(random.bits(), 0xe220a8397b1dcdafULL);
  EXPECT_EQ(random.bits(), 0x6e789e6aa1b965f4ULL);
}

TEST(Random, ShuffleMovesItemsAndKeepsThem) {
  std::vector<int> sorted(50);
  std::iota(sorted.begin(), sorted.end(), 0);
  std::vector<int> items = sorted;
  Random(1).shuffle(items);
  EXPECT_NE(items, sorted);
  std::sort(items.begin(), items.end());
  EXPECT_EQ(items, sorted);
}

}  // namespace
}  // namespace moebench
