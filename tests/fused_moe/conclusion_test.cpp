#include "benchmarks/fused_moe/conclusion.hpp"

#include <gmock/gmock.h>

#include <sstream>

namespace moebench::fused_moe {
namespace {

TEST(Conclusion, SaysWhichParallelismWinsAtEachSize) {
  std::vector<Record> records;
  const auto add = [&](std::int64_t tokens, const std::string& parallel, double us, Role role = Role::kernel) {
    records.push_back(
        {.op = "layer", .role = role, .params = {{"tokens", tokens}, {"parallel", parallel}}, .time_us = {us}});
  };
  add(1, "tp", 10);
  add(1, "ep", 20);
  add(1, "ep", 1, Role::baseline);
  add(64, "tp", 90);
  add(64, "ep", 60);
  add(8, "tp", 30);
  add(8, "ep", 30.1);
  std::ostringstream out;
  print_conclusion(records, out);
  EXPECT_THAT(out.str(), testing::ContainsRegex("1 .*tp wins by 2.00x\n +8 .*a tie\n +64 .*ep wins by 1.50x"));

  for (Record& record : records) record.params.emplace_back("shard_of", std::int64_t{8});
  std::ostringstream of_shards;
  print_conclusion(records, of_shards);
  EXPECT_THAT(of_shards.str(), testing::ContainsRegex("1 +10.0 +20.0\n.*moebench advise"));
  EXPECT_THAT(of_shards.str(), testing::Not(testing::HasSubstr("wins")));
}

TEST(Conclusion, SaysThatAStrongerBaselineExists) {
  std::ostringstream out;
  print_conclusion({{.op = "layer", .role = Role::baseline, .details = {{"stronger_baseline", std::string("groups")}}}},
                   out);
  EXPECT_THAT(out.str(), testing::StartsWith("\nA stronger baseline exists: groups.\n"));
}

Record record_of(const std::string& model, const std::string& op, const Fields& more,
                 const std::string& not_measured = "") {
  Record record{.op = op, .params = {{"model", model}, {"tokens", std::int64_t{1}}}, .time_us = {5}};
  record.params.insert(record.params.end(), more.begin(), more.end());
  record.details = {{"not_measured", not_measured}};
  return record;
}

std::string conclusion_of(const std::vector<Record>& records) {
  std::ostringstream out;
  print_conclusion(records, out);
  return out.str();
}

TEST(Conclusion, EndsWithWhatAsShippedWouldAddToModelsThatRanWithoutIt) {
  const Fields shape{{"experts", std::int64_t{160}}, {"top_k", std::int64_t{6}}};
  EXPECT_EQ(
      conclusion_of({record_of("a", "layer", shape, "2 shared experts; routing in 3 of 8 groups; hash-routed layers"),
                     record_of("b", "layer", {{"quant", std::string("nvfp4")}}, "fp8 weights"),
                     record_of("c", "layer", {}, "biases"), record_of("c", "layer", {{"as_shipped", true}}),
                     record_of("d", "layer", {}, "mxfp4 weights")}),
      "\n--as-shipped would add the router GEMM; for a also 2 shared experts, routing in 3 of 8 groups; for d also "
      "mxfp4 weights.\n");
}

TEST(Conclusion, ShowsTheStagesThatABlockHas) {
  const Fields whole{{"as_shipped", true}};
  EXPECT_THAT(conclusion_of({record_of("a", "router", whole), record_of("a", "shared", whole)}),
              testing::MatchesRegex(".*tokens +router +sort +gemm1 +gemm2 +sum +shared +layer\n[-0-9. ]+\n"));
  EXPECT_THAT(conclusion_of({record_of("a", "sort", {}), record_of("a", "sum", {})}),
              testing::ContainsRegex("tokens +route +sort +gemm1 +gemm2 +sum +layer\n"));
}

}  // namespace
}  // namespace moebench::fused_moe
