// dispatch-combine through the harness: every variant against the oracle, on the inputs that break exchanges.
#include "benchmarks/dispatch_combine/benchmark.hpp"

#include <filesystem>

#include "benchmarks/dispatch_combine/cases.hpp"
#include "support/text.hpp"
#include "tests/support/helpers.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::test {
namespace {

using namespace dispatch_combine;

Variants all_exchanges(const Record& record) {
  if (!device().is_gpu()) return {"mpi"};
  const bool one_node = record.nodes == 1;
  Variants names{one_node ? "push" : "hierarchical"};
  if (!one_node && param(record, "mode") == "low-latency") names.emplace_back("hierarchical-padded");
  if (!param(record, "phase").empty()) return names;
  if (record.op != "dispatch") names.emplace_back(one_node ? "zero-copy" : "hierarchical-zero-copy");
  if (record.op == "dispatch" && one_node) names.emplace_back("push-split");
  names.emplace_back("nccl");
  if (record.ranks > 1 && param(record, "mode") == "low-latency") names.emplace_back("nccl-padded");
  return names;
}

// One call a sample is enough here, and a warm cache needs no rotation.
std::vector<Record> run_exchange(const std::string& flags) {
  return run(dispatch_combine::benchmark(), "--cache warm --iters 1 " + flags);
}

void expect_round_trips(const std::string& flags) {
  SCOPED_TRACE(flags);
  expect_verified(run_exchange("--op round_trip " + flags), all_exchanges);
}

// Round trips in both modes on ids that no --routing draws.
std::vector<Record> run_with_ids(int tokens, const ExchangeWorkload::DrawIds& draw, int misalign = 0) {
  Benchmark benchmark = dispatch_combine::benchmark();
  benchmark.cases = [&](const Request& request) {
    std::vector<Case> cases;
    for (const ExchangeMode mode : {ExchangeMode::low_latency, ExchangeMode::throughput}) {
      for (const DType type : {DType::bf16, DType::fp16}) {
        const ExchangeShape shape{mode, type, type == DType::bf16, 16, 8 * request.ranks(), 2, tokens, request.ranks()};
        const ExchangeWorkload workload{shape, std::vector<int>(request.ranks(), tokens), draw, 0, misalign};
        const Deliveries deliveries(workload, request.seed);
        cases.push_back(make_exchange_case(request, workload, deliveries, ExchangeOp::round_trip));
        cases.back().params = {{"mode", std::string(shape.low_latency() ? "low-latency" : "throughput")},
                               {"dtype", dtype_name(type)}};
      }
    }
    return cases;
  };
  return run(benchmark, "--cache warm --iters 1");
}

ExchangeWorkload::DrawIds repeating(const std::vector<std::int32_t>& pattern) {
  return [pattern](int /*rank*/, int tokens, std::uint64_t /*seed*/) {
    std::vector<std::int32_t> ids(std::size_t{2} * tokens);
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = pattern[i % pattern.size()];
    return ids;
  };
}

TEST(DispatchCombine, AllOperatorsModesAndTypes) {
  const auto records = run_exchange("--tokens 9 --hidden 256 --experts 16 --top-k 4 --max-tokens 40");
  expect_verified(records, all_exchanges);
  for (const Record& record : records) {
    if (record.status != Status::ok) continue;
    const Value* rates = find_field(record.details, "rank_wire_gbps");
    ASSERT_NE(rates, nullptr);
    EXPECT_EQ(std::get<std::vector<double>>(*rates).size(), world().size());
    const Value* error = find_field(record.details, "fp8_relative_error");
    ASSERT_EQ(error != nullptr, record.op != "combine" && to_text(*find_field(record.params, "dtype")) == "fp8");
    // e4m3 keeps three fraction bits, which costs normal data about 2.6%.
    if (error != nullptr) {
      EXPECT_NEAR(std::get<double>(*error), 0.026, 0.01);
    }
  }
}

TEST(DispatchCombine, SendAndReceiveAreTimedApart) {
  const auto records = run_exchange("--tokens 5 --hidden 64 --max-tokens 8 --dtype fp8 --phase send,receive");
  expect_verified(records, all_exchanges);
  for (const Record& record : records) EXPECT_EQ(record.calls_per_sample, 1) << record.id();
}

TEST(DispatchCombine, NcclIsABaselineOnlyBetweenRanksAndCapturedWhenPadded) {
  MOEBENCH_NEEDS_GPU();
  const auto records = run_exchange("--mode low-latency --op dispatch --tokens 5 --hidden 64 --max-tokens 8");
  expect_verified(records, all_exchanges);
  const bool several = world().size() > 1;
  for (const Record& record : records) {
    if (!record.variant.starts_with("nccl")) continue;
    EXPECT_EQ(record.role == Role::baseline, several) << record.id();
    EXPECT_EQ(record.speed_baseline, several && !device().nccl_uses_sockets()) << record.id();
    EXPECT_EQ(record.launch, several && record.variant == "nccl" ? "eager" : "graph") << record.id();
  }
}

TEST(DispatchCombine, SkewedRouting) {
  for (const std::string routing : {"balanced", "zipf:1.5", "hot-rank"}) {
    expect_round_trips("--tokens 12 --max-tokens 12 --hidden 32 --experts 16 --top-k 6 --dtype bf16 --routing " +
                       routing);
  }
}

TEST(DispatchCombine, RealCounts) {
  const std::string loads = reference_path("loads/olmoe-github.json");
  if (!std::filesystem::exists(loads)) GTEST_SKIP() << "no " << loads;
  expect_round_trips("--tokens 32 --max-tokens 32 --hidden 32 --experts 64 --top-k 8 --dtype fp8 --routing " + loads);
}

TEST(DispatchCombine, EmptyAndUnevenRanks) {
  const std::string shape = "--hidden 32 --experts 8 --top-k 2 --max-tokens 20 --dtype fp8 ";
  expect_round_trips(shape + "--tokens 0");
  if (world().size() > 1) expect_round_trips(shape + "--rank-tokens 0,1");
  if (world().size() > 2) expect_round_trips(shape + "--rank-tokens 20,0,3");
}

TEST(DispatchCombine, UnusualShapes) {
  const std::string few = "--tokens 3 --max-tokens 3 ";
  expect_round_trips(few + "--hidden 2880 --experts 30 --top-k 2 --dtype fp8");
  expect_round_trips(few + "--hidden 1 --experts 2 --top-k 1");
  expect_round_trips(few + "--hidden 1031 --experts 5 --top-k 3");
  expect_round_trips(few + "--hidden 7 --experts 1025 --top-k 22 --dtype bf16");
}

TEST(DispatchCombine, OneBlockTakesManyRounds) {
  MOEBENCH_NEEDS_GPU();
  expect_round_trips("--tokens 333 --hidden 1160 --experts 60 --top-k 10 --max-tokens 333 --sms 1");
  expect_round_trips("--tokens 150 --hidden 8 --experts 4096 --top-k 32 --max-tokens 150 --sms 2 --dtype bf16");
}

TEST(DispatchCombine, PortablePath) {
  MOEBENCH_NEEDS_GPU();
  expect_round_trips("--tokens 33 --hidden 2048 --experts 32 --top-k 8 --max-tokens 64 --path portable");
}

TEST(DispatchCombine, OffsetsPast2To31) {
  MOEBENCH_NEEDS_GPU();
  if (world().size() > 1) GTEST_SKIP() << "one rank shows it";
  expect_verified(
      run_exchange("--mode low-latency --op dispatch --dtype bf16 --tokens 37450 --hidden 7168 --experts 8 --top-k 8 "
                   "--variant push"),
      {"push"});
}

TEST(DispatchCombine, RepeatedExpertCountsTwice) {
  expect_verified(run_with_ids(256, repeating({5, 5})), all_exchanges);
  expect_verified(run_with_ids(257, repeating({5, 5})), all_exchanges);
}

TEST(DispatchCombine, MissingExpertsAddNothing) {
  expect_verified(run_with_ids(2, repeating({0, -1, -1, -1})), all_exchanges);
}

TEST(DispatchCombine, MisalignedBuffers) {
  expect_verified(run_with_ids(5, repeating({7, 0, 3}), 1), all_exchanges);
}

TEST(DispatchCombine, LocalRowsAreNoTraffic) {
  const auto records = run_with_ids(2, [](int rank, int /*tokens*/, std::uint64_t /*seed*/) {
    return std::vector<std::int32_t>{8 * rank, 8 * rank + 1, 8 * rank + 7, 8 * rank};
  });
  expect_verified(records, all_exchanges);
  for (const Record& record : records) EXPECT_EQ(record.wire_bytes, 0) << record.id();
}

TEST(DispatchCombine, BadFlagsAreRefused) {
  for (const char* flags : {"--tokens 9 --max-tokens 8", "--tokens 1 --rank-tokens 1", "--rank-tokens -1", "--sms 0",
                            "--mode fast", "--op round_trip --phase send"}) {
    EXPECT_THROW(run_exchange(flags), InputError) << flags;
  }
  std::string one_too_many = "--rank-tokens 1";
  for (int rank = 0; rank < world().size(); ++rank) one_too_many += ",1";
  EXPECT_THROW(run_exchange(one_too_many), InputError);
}

}  // namespace
}  // namespace moebench::test
