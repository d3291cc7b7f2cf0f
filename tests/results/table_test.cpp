#include "results/table.hpp"

#include <gmock/gmock.h>

#include "support/text.hpp"
#include "tests/results/samples.hpp"

namespace moebench::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using Cases = std::vector<std::vector<Record>>;

std::string table_of(const Cases& cases, bool verbose = false) {
  std::ostringstream out;
  Table table(out, verbose, 2);
  for (const std::vector<Record>& records : cases) table.expect_case(records);
  for (const std::vector<Record>& records : cases) table.print_case(records);
  return out.str();
}

Record with_tokens(std::int64_t tokens, Record record) {
  record.params[0].second = tokens;
  return record;
}

std::size_t count_lines_with(const std::string& text, const std::string& part) {
  return std::ranges::count_if(split(text, '\n'), [&](const auto& line) { return line.find(part) != line.npos; });
}

TEST(Table, ARowAboveItsSpeedOfLightSaysWhatASwitchThatAddsAllows) {
  Cases cases{{sample_record("ring", 16), sample_record("nccl", 10, Role::baseline)}};
  EXPECT_THAT(table_of(cases), Not(HasSubstr("switch")));
  for (Record& record : cases[0]) record.details = {{"sol_in_switch_us", 8.0}};
  EXPECT_THAT(table_of(cases), ContainsRegex("120.0 .*\\[80.0% if the switch adds\\]\n"));
  EXPECT_EQ(count_lines_with(table_of(cases), "switch"), 1);
}

TEST(Table, ASweepIsOneTableWithWhatIsCommonAboveIt) {
  Cases cases{{sample_record("tma", 16), sample_record("cub", 20, Role::baseline)},
              {with_tokens(16384, sample_record("tma", 100)), with_tokens(16384, sample_record("bulk", 1))}};
  for (auto& records : cases) records[0].details = {{"skew", 1.23456}, {"not_measured", std::string("biases")}};
  cases[0][1].launch = "eager";
  cases[0][1].details = {{"throttling", std::string("power")}, {"buffer_bytes", std::int64_t{3072}}};
  cases[1][1].status = Status::wrong;
  cases[1][1].reason = "row 7 differs";
  EXPECT_EQ(table_of(cases), R"(
[3 to 4 of 4] gather-scatter gather on 1 rank: hidden=5120 dtype=bf16
Not measured: biases
  tokens  variant           time     p90   memory  of SoL   limit  speed-up
                              us      us     GB/s       %
  2048    tma               16.0    16.0     2500    75.0     hbm     1.25x
          cub (baseline)    20.0    20.0     2000    60.0     hbm     1.00x [eager] [throttled]
  16384   tma                100     100      400    12.0     hbm         -
          bulk            WRONG: row 7 differs
)");
  EXPECT_THAT(table_of(cases, true), AllOf(HasSubstr("sol_us=12.0 skew=1.23"), HasSubstr("buffer_bytes=3 KiB")));
}

TEST(Table, AParamThatOnlySomeCasesOfAnOperatorHaveGetsAColumn) {
  Record quantised = sample_record("tma", 8);
  quantised.params.emplace_back("quant", std::string("fp8-block"));
  for (const Cases& cases :
       {Cases{{quantised}, {sample_record("tma", 16)}}, {{sample_record("tma", 16)}, {quantised}}}) {
    EXPECT_THAT(table_of(cases), AllOf(ContainsRegex("\n  fp8-block +tma +8.00"), ContainsRegex("\n  - +tma +16.0")));
  }
  Record sort = sample_record("counting", 2);
  sort.op = "sort";
  sort.params.resize(1);
  EXPECT_THAT(table_of({{sample_record("tma", 16)}, {sort}}),
              AllOf(HasSubstr("tokens=2048 hidden=5120"), HasSubstr("\n  op      variant")));
}

TEST(Table, EveryTableAndEveryScreenHasItsHeader) {
  Cases cases;
  for (int tokens = 1; tokens <= 100; ++tokens) cases.push_back({with_tokens(tokens, sample_record("tma", 16))});
  cases.push_back({sample_record("tma", 16)});
  cases.back()[0].params.emplace_back("model", std::string("other"));
  const std::string text = table_of(cases);
  EXPECT_EQ(count_lines_with(text, "of 103]"), 2U);
  EXPECT_EQ(count_lines_with(text, "variant"), 4U);
}

TEST(Table, CollectivesShowBusBandwidthAndTheExtremeRanks) {
  Record record = sample_record("one-shot", 10);
  record.ranks = 3;
  record.transport = "shared-gpu";
  record.logical_bytes = 3e6;
  record.bus_factor = 4.0 / 3;
  record.rank_time_us = {9, 10, 8};
  EXPECT_THAT(table_of({{record}}), AllOf(HasSubstr("3 ranks [shared GPU]"), ContainsRegex("algbw +busbw"),
                                          ContainsRegex("300 +400 +8.00 #2 +10.0 #1")));
  record.bus_factor = 0;
  EXPECT_THAT(table_of({{record}}), AllOf(ContainsRegex("min +max +logical +wire slow rank"), Not(HasSubstr("busbw"))));
}

TEST(Table, NoLineIsTooWide) {
  Cases cases;
  for (const bool value : {true, false}) {
    Record record = sample_record("tma", 1);
    record.status = value ? Status::skipped : Status::ok;
    for (int i = 0; i < 40; ++i) {
      record.params.emplace_back("key" + std::to_string(i), value);
      record.reason += "because ";
    }
    cases.push_back({record});
  }
  const std::string text = table_of(cases, true);
  EXPECT_THAT(text, AllOf(HasSubstr("key39=true"), HasSubstr("key39=false")));
  for (const std::string& line : split(text, '\n')) EXPECT_LE(line.size(), 120U) << line;
}

}  // namespace
}  // namespace moebench::test
