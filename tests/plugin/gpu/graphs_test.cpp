// A plug-in's kernels in our graph, and its own graphs between our events.
#include "benchmarks/gather_scatter/benchmark.hpp"
#include "plugin/variants.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench {
namespace {

std::vector<Record> run_gather(const std::string& flags) {
  return test::run(gather_scatter::benchmark(), "--op gather --hidden 4096 --experts 8 --top-k 2 --tokens 256 " + flags,
                   plugin_variants({{CUDA_PLUGIN}}));
}

TEST(PluginGraphs, ACapturedGraphHasTheNodesOfEnqueuedCalls) {
  MOEBENCH_NEEDS_GPU();
  const std::vector<Record> records = run_gather("--variant enqueued,captured,forked");
  test::expect_verified(records, test::Variants{"enqueued", "captured", "forked"});
  for (const Record& record : records) {
    EXPECT_EQ(record.launch, "graph");
    EXPECT_EQ(record.cache, "cold");
    EXPECT_EQ(record.launches_per_call, record.variant == "forked" ? 2 : 1) << record.variant;
    EXPECT_EQ(record.launches_in_series, 1) << record.variant;
    EXPECT_GT(record.time_us.min, record.sol_us / 2) << "the events must enclose the work of " << record.variant;
  }
}

TEST(PluginGraphs, EagerLaunchesUseEnqueue) {
  MOEBENCH_NEEDS_GPU();
  test::expect_verified(run_gather("--variant empty-graph --launch eager"), test::Variants{"empty-graph"});
}

TEST(PluginGraphs, WorkThatTheTimedGraphLacksIsWrong) {
  MOEBENCH_NEEDS_GPU();
  const std::vector<Record> records = run_gather("--variant stale-graph,empty-graph,other-stream");
  EXPECT_EQ(records.size(), 3);
  for (const Record& record : records) EXPECT_EQ(record.status, Status::wrong) << record.id() << ": " << record.reason;
}

}  // namespace
}  // namespace moebench
