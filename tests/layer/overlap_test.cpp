#include "layer/overlap.hpp"

#include <gmock/gmock.h>

#include <sstream>

#include "results/display.hpp"

namespace moebench {
namespace {

TEST(Overlap, ASecondStepWaitsForItsFirstAndForTheOneBefore) {
  EXPECT_EQ(pipelined_us({10, 10, 10}, {1, 1, 1}), 31);
  EXPECT_EQ(pipelined_us({1, 1, 1}, {10, 10, 10}), 31);
  EXPECT_EQ(pipelined_us({0, 8, 8}, {2, 20, 2}), 30);
}

// A GEMM of 300 us in two equal steps, each followed by half of a collective of 100 us.
std::vector<Record> annotated(const Placement& placement) {
  std::vector<Record> records;
  for (const auto& [variant, us] : {std::pair{"overlapped", 360.0}, {"sequential", 400.0}, {"reduce-scatter", 100.0}}) {
    Record& record = records.emplace_back(Record{.variant = variant});
    record.time_us.median = us;
    record.sol_us = 1;
  }
  const OverlapForm form{.collective = "reduce-scatter",
                         .sequential = "sequential",
                         .gemm_costs = {2, Cost{.flops = 1e9}},
                         .link_costs = {2, Cost{.wire_bytes = 1e6}},
                         .gemm_shares = {0.5, 0.5},
                         .link_shares = {0.5, 0.5}};
  annotate_overlap(records, form, load_hardware("h100"), placement);
  return records;
}

TEST(Overlap, SaysWhatWasHiddenAndWhatTheOrderAllows) {
  const std::vector<Record> records = annotated(Placement::regular(2, 2));
  EXPECT_EQ(std::get<double>(*find_field(records[0].details, "reduce_scatter_hidden_percent")), 40);
  EXPECT_EQ(std::get<double>(*find_field(records[0].details, "reduce_scatter_hideable_percent")), 50);
  std::ostringstream out;
  print_overlap(records, "reduce-scatter", out);
  EXPECT_THAT(out.str(), testing::ContainsRegex("hidden +at most.*40\\.0% +50\\.0%"));
}

TEST(Overlap, NothingIsCalledHiddenWhereRanksShareAGpu) {
  const std::vector<Record> records = annotated({.gpu = {0, 0}, .node = {0, 0}});
  EXPECT_EQ(find_field(records[0].details, "reduce_scatter_hidden_percent"), nullptr);
  std::ostringstream out;
  print_overlap(records, "reduce-scatter", out);
  EXPECT_THAT(out.str(),
              testing::AllOf(testing::HasSubstr("Speeds of light"), testing::Not(testing::HasSubstr("hid"))));
}

}  // namespace
}  // namespace moebench
