#include "cli/ceilings.hpp"

#include <gtest/gtest.h>

#include "benchmarks/registry.hpp"

namespace moebench {
namespace {

// The GEMM's case, as the CPU would plan it: only the variants differ on a GPU.
PlannedCase ceiling_gemm_on(int ranks) {
  static const std::vector<Benchmark> list = with_whole_work_on_each_rank(benchmarks());
  Job job;
  plan_ceilings(list, job);
  Run gemm = job.runs.back();
  Arguments arguments;
  for (const Flag& flag : gemm.benchmark->flags) {
    for (const std::string& value : gemm.arguments.texts(flag_key(flag))) arguments.add(flag_key(flag), value);
  }
  arguments.add("--op", "ag_gemm");
  gemm.arguments = arguments;
  return plan_cases({gemm}, Placement::regular(ranks, 8).node, false).at(0);
}

TEST(Ceilings, EachRankMultipliesAsMuchAsOneAloneAndSendsNothing) {
  // 72 times 8192 columns would be more than ag-gemm takes.
  for (const auto& [ranks, columns] : {std::pair(1, 8192), {3, 8192}, {16, 8192}, {72, 7168}}) {
    const Case gemm = ceiling_gemm_on(ranks).definition;
    EXPECT_EQ(*find_field(gemm.params, "columns"), Value(std::int64_t{ranks} * columns));
    ASSERT_EQ(std::ssize(gemm.costs), ranks);
    for (const Cost& cost : gemm.costs) {
      EXPECT_EQ(cost.flops, 2.0 * 8192 * 8192 * columns);
      EXPECT_EQ(cost.wire_bytes, 0);
    }
  }
}

}  // namespace
}  // namespace moebench
