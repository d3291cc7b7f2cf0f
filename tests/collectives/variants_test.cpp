// Every variant of the collectives, through the harness.
#include <gmock/gmock.h>

#include <sstream>

#include "benchmarks/collectives/benchmark.hpp"
#include "benchmarks/collectives/problem.hpp"
#include "benchmarks/collectives/winners.hpp"
#include "cost/transfer.hpp"
#include "tests/testing/ranks.hpp"

#if MOEBENCH_HAS_CUDA
#include "runtime/gpu/nccl.hpp"
#endif

namespace moebench::test {
namespace {

using namespace collectives;

Variants own_variants(const Record& record) {
  if (record.op.starts_with("all_")) return record.nodes > 1 ? Variants{} : Variants{"one-shot"};
  if (record.nodes > 1) return {"hierarchical"};
  if (record.op == "allreduce") return {"one-shot", "two-shot", "low-latency", "low-latency-two-shot"};
  if (param(record, "input") == "symmetric") return {"one-shot", "low-latency"};
  return {"one-shot", "push", "low-latency"};
}

Variants all_variants(const Record& record) {
  if (!device().is_gpu()) return record.op.starts_with("all_") ? Variants{"mpi"} : Variants{"cpu", "mpi"};
  Variants names = own_variants(record);
  names.emplace_back("nccl");
#if MOEBENCH_HAS_CUDA
  if (NcclWindow::available() && !device().nccl_uses_sockets()) names.emplace_back("nccl-window");
#endif
  return names;
}

void expect_both_verified(const std::string& flags) {
  expect_verified(run(allreduce_benchmark(), flags), all_variants);
  expect_verified(run(reduce_scatter_benchmark(), flags), all_variants);
}

TEST(Collectives, AnyLengthInEveryType) {
  expect_both_verified("--elements 1,7,1920,4099 --dtype bf16,fp16,fp32");
}

TEST(Collectives, BiasIsAddedOnce) {
  expect_both_verified("--elements 7,1920 --bias --dtype bf16,fp32 --input ordinary,symmetric");
}

TEST(Collectives, UnalignedBuffers) {
  expect_both_verified("--elements 1,1920 --misalign 1 --bias --input ordinary,symmetric");
}

TEST(Collectives, ArraysOfSeveralBatches) {
  MOEBENCH_NEEDS_GPU();
  expect_both_verified("--elements 1000003,5898240 --input ordinary,symmetric --cache warm");
}

TEST(Collectives, ASymmetricOutput) {
  expect_both_verified("--elements 7,1920 --bias --input ordinary,symmetric --output symmetric");
  if (!device().is_gpu()) return;
  expect_verified(run(allreduce_benchmark(),
                      "--elements 8,1000008 --dtype fp16,fp32 --input symmetric --output symmetric --cache warm"),
                  all_variants);
}

TEST(Collectives, PortablePathAndEagerLaunch) {
  MOEBENCH_NEEDS_GPU();
  expect_both_verified("--elements 7,122880 --path portable --launch eager");
}

TEST(Transfers, AnyLengthTypeAndAlignment) {
  for (const Benchmark& benchmark : {all_gather_benchmark(), all_to_all_benchmark()}) {
    expect_verified(run(benchmark, "--elements 1,4099 --dtype bf16,fp32 --input ordinary,symmetric"), all_variants);
    expect_verified(run(benchmark, "--elements 1920 --dtype fp16 --misalign 1"), all_variants);
    EXPECT_THROW(run(benchmark, "--bias"), InputError);
  }
}

TEST(Transfers, LargeArrays) {
  MOEBENCH_NEEDS_GPU();
  for (const Benchmark& benchmark : {all_gather_benchmark(), all_to_all_benchmark()}) {
    expect_verified(run(benchmark, "--elements 1000003,5898240 --cache warm"), all_variants);
  }
}

TEST(Transfers, SlicesFromTheWrongRankAreFound) {
  const int ranks = world().size();
  for (const CollectiveOp op : {CollectiveOp::all_gather, CollectiveOp::all_to_all}) {
    const CollectiveShape shape{.op = op, .elements = std::int64_t{64} * ranks, .ranks = ranks};
    CollectiveProblem problem(device(), shape, 1);
    problem.load({1, 1});
    const std::int64_t bytes = shape.bytes() / ranks;
    for (int slice = 0; slice < ranks; ++slice) {  // this rank's own first slice, everywhere
      device().copy(problem.output.data<std::byte>() + slice * bytes, problem.input.data(), bytes);
    }
    EXPECT_EQ(problem.verify(0).ok(), ranks == 1);
  }
}

TEST(Collectives, ReduceScatterRoundsItsCountUp) {
  const Record record = run(reduce_scatter_benchmark(), "--elements 7").front();
  EXPECT_EQ(std::get<std::int64_t>(*find_field(record.params, "elements")), round_up(7, world().size()));
}

TEST(Collectives, OnlyHierarchicalAndNcclCrossNodes) {
  MOEBENCH_NEEDS_GPU();
  if (world().nodes() == 1) GTEST_SKIP() << "needs several nodes";
  for (const Record& record : run(allreduce_benchmark(), "--elements 1K")) {
    if (record.variant == "hierarchical" || record.variant == "nccl") {
      EXPECT_EQ(record.status, Status::ok) << record.id();
    } else if (record.role == Role::kernel) {
      EXPECT_THAT(record.reason, testing::HasSubstr("needs all ranks in one node")) << record.id();
    }
  }
}

TEST(Collectives, NcclIsASpeedBaselineUnlessItUsesSockets) {
  MOEBENCH_NEEDS_GPU();
  EXPECT_EQ(run(allreduce_benchmark(), "--elements 1K --variant nccl").at(0).speed_baseline,
            !device().nccl_uses_sockets());
}

TEST(CollectiveCost, CountsBothLevels) {
  const Cost allreduce = reduction_cost(Reduction::allreduce, 1600, 16, 2);
  EXPECT_DOUBLE_EQ(allreduce.hbm_bytes, 3200);
  EXPECT_DOUBLE_EQ(allreduce.wire_bytes, 3000);
  EXPECT_DOUBLE_EQ(allreduce.network_bytes, 200);  // a node sends 1600 bytes, over 8 links
  const Cost scatter = reduction_cost(Reduction::reduce_scatter, 1600, 8, 1);
  EXPECT_DOUBLE_EQ(scatter.hbm_bytes, 1800);
  EXPECT_DOUBLE_EQ(scatter.wire_bytes, 1400);
  EXPECT_EQ(scatter.network_bytes, 0);
  EXPECT_EQ(reduction_cost(Reduction::allreduce, 1600, 1, 1).wire_bytes, 0);
}

TEST(CollectiveCost, OnlyAnAllGatherSharesWhatCrossesNodes) {
  EXPECT_EQ(all_gather_cost(1600, 16, 2), (Cost{.hbm_bytes = 1700, .wire_bytes = 1500, .network_bytes = 100}));
  EXPECT_EQ(all_to_all_cost(1600, 16, 2), (Cost{.hbm_bytes = 3200, .wire_bytes = 1500, .network_bytes = 800}));
}

TEST(Winners, JoinsNeighbouringSizesAndIgnoresVoidBaselines) {
  std::vector<Record> records;
  const auto add = [&](const char* variant, double bytes, double us) {
    records.push_back({.benchmark = "allreduce", .variant = variant, .params = {{"elements", bytes / 2}}});
    records.back().logical_bytes = bytes;
    records.back().time_us.median = us;
    records.back().speed_baseline = records.back().variant != "void";
  };
  for (const double bytes : {1024, 2048, 4096}) {
    add("small", bytes, bytes / 1024);
    add("large", bytes, 3);
    add("void", bytes, 0.1);
  }
  std::ostringstream out;
  print_winners(records, out);
  EXPECT_THAT(out.str(), testing::ContainsRegex("1 KiB to 2 KiB +small\n +4 KiB to 4 KiB +large\n$"));
}

}  // namespace
}  // namespace moebench::test
