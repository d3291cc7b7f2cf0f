// The exchange by itself: its sizes and costs, what it does with bad input, and that its oracle can fail.
#include <gmock/gmock.h>

#include <algorithm>

#include "benchmarks/dispatch_combine/cases.hpp"
#include "benchmarks/dispatch_combine/problem.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::test {
namespace {

using namespace dispatch_combine;

constexpr ExchangeShape kDefaultCase{ExchangeMode::low_latency, DType::bf16, true, 7168, 384, 8, 512, 8};

TEST(ExchangeSizes, DefaultCaseNeedsUnderThreeGigabytes) {
  ExchangeShape shape = kDefaultCase;
  EXPECT_LT(kernels::exchange_buffer_bytes(shape), 3'000'000'000);
  shape.fp8 = false;
  EXPECT_LT(kernels::exchange_buffer_bytes(shape), 3'000'000'000);
  EXPECT_GT(kernels::exchange_buffer_bytes(shape), std::int64_t{48} * 8 * 512 * 7168 * 2);
}

TEST(ExchangeSizes, MessagesAreAsTheContractSays) {
  ExchangeShape shape = kDefaultCase;
  EXPECT_EQ(dispatch_message_bytes(shape), 16 + 7168 + 4 * 56);
  shape.hidden = 2880;
  EXPECT_EQ(dispatch_message_bytes(shape), 16 + 2880 + 4 * 23);
  shape.fp8 = false;
  EXPECT_EQ(dispatch_message_bytes(shape), 16 + 2 * 2880);
}

TEST(ExchangeSizes, TrafficCountsEachDestinationOnce) {
  // Experts 0 and 1 lie on rank 0, 2 and 3 on rank 1, and 4 on rank 2, which is in another node.
  const auto ids = [](int /*rank*/, int tokens, std::uint64_t /*seed*/) {
    return tokens == 0 ? std::vector<std::int32_t>{} : std::vector<std::int32_t>{0, 2, 3, 4, 4, -1};
  };
  ExchangeWorkload workload{{ExchangeMode::low_latency, DType::bf16, false, 8, 5, 3, 2, 3}, {2, 0, 0}, ids};
  std::vector<RankTraffic> traffic = Deliveries(workload, 0).traffic({0, 0, 1});
  EXPECT_THAT(traffic[0].sent, testing::FieldsAre(4, 3, 1));
  EXPECT_THAT(traffic[1].received, testing::FieldsAre(2, 2, 0));
  const Cost cost = dispatch_cost(workload.shape, traffic[0]);
  EXPECT_EQ(cost.hbm_bytes, 2 * (16 + 12) + 32);
  EXPECT_EQ(cost.wire_bytes, 2.5 * 32);
  EXPECT_EQ(cost.network_bytes, 0.5 * 32);  // the node has two adapters
  EXPECT_EQ(dispatch_cost(workload.shape, Deliveries(workload, 0).traffic({0, 0, 0})[0]).wire_bytes, 3 * 32);
  // Both tokens cross once, although the first has two experts in the other node.
  EXPECT_EQ(dispatch_cost(workload.shape, Deliveries(workload, 0).traffic({0, 1, 1})[0]).network_bytes, 2 * 32);

  workload.shape.mode = ExchangeMode::throughput;
  EXPECT_THAT(Deliveries(workload, 0).traffic({0, 0, 1})[0].sent, testing::FieldsAre(3, 2, 1));
}

TEST(ExchangeSizes, BetweenNodesARecordAlsoHasTheLimitOfStraightMessages) {
  // One token of rank 0 has two experts on each rank of the other node. A message is 32 bytes.
  const auto ids = [](int /*rank*/, int tokens, std::uint64_t /*seed*/) {
    return tokens == 0 ? std::vector<std::int32_t>{} : std::vector<std::int32_t>{4, 5, 6, 7};
  };
  const ExchangeWorkload workload{{ExchangeMode::low_latency, DType::bf16, false, 8, 8, 4, 1, 4}, {1, 0, 0, 0}, ids};
  const Hardware hardware{.nvlink_gbps = 1, .network_gbps = 0.001};
  const Placement placement = Placement::regular(4, 2);
  const Arguments arguments;
  const Case made = make_exchange_case({.arguments = arguments, .node_of_rank = placement.node}, workload,
                                       Deliveries(workload, 0), ExchangeOp::dispatch, ExchangePhase::whole);
  EXPECT_DOUBLE_EQ(speed_of_light(made.costs, hardware, placement).us, 32 / 2.0);
  std::vector<Record> records(1);
  made.annotate(records, hardware, placement);
  EXPECT_THAT(records[0].details, testing::Contains(testing::Pair("sol_straight_us", Value(4 * 32.0))));
}

struct BadDispatch {
  std::string error;
  int rows = 0;  // received by all ranks
};

// Rank 0 sends `ids`, and the others one token to expert 0. The buffer is followed by a guard.
BadDispatch dispatch_bad_input(ExchangeMode mode, const std::vector<std::int32_t>& ids) {
  constexpr std::int64_t kGuardBytes = 4096;
  const std::vector<std::int32_t> own = world().rank() == 0 ? ids : std::vector<std::int32_t>{0};
  const int tokens = static_cast<int>(own.size());
  const ExchangeShape shape{mode, DType::bf16, false, 64, 4, 1, 2, world().size()};
  const auto exchange = make_exchange(device(), shape, {.spare_bytes = kGuardBytes});
  device().set_bytes(exchange->spare(), kPoisonByte, kGuardBytes);
  const Tensor zeros = Tensor::scratch(device(), std::int64_t{2} * tokens * shape.hidden);
  Tensor id_tensor(device(), DType::int32, tokens, 1);
  id_tensor.upload(own);

  BadDispatch outcome;
  try {
    exchange->dispatch({zeros.data(), id_tensor.data<std::int32_t>(), zeros.data<float>(), tokens},
                       ExchangePhase::whole);
    device().synchronize();
  } catch (const RunError& error) {
    outcome.error = error.what();
  }
  std::vector<std::uint8_t> guard(kGuardBytes);
  device().download(guard.data(), exchange->spare(), kGuardBytes);
  EXPECT_EQ(std::count(guard.begin(), guard.end(), kPoisonByte), kGuardBytes);
  std::vector<std::int32_t> counts(exchange->received().bins + 1);
  device().download(counts.data(), exchange->received().counts, std::int64_t{4} * exchange->received().bins);
  int rows = 0;
  for (const std::int32_t count : counts) rows += count;
  for (const int count : world().all().all_gather(rows)) outcome.rows += count;
  return outcome;
}

TEST(ExchangeInput, TooManyTokensAreRefusedAndAllRanksFinish) {
  for (const ExchangeMode mode : {ExchangeMode::low_latency, ExchangeMode::throughput}) {
    const BadDispatch outcome = dispatch_bad_input(mode, std::vector<std::int32_t>(50, 3));
    EXPECT_EQ(outcome.error.find("max_tokens") != std::string::npos, world().rank() == 0) << outcome.error;
    EXPECT_EQ(outcome.rows, world().size() - 1);
  }
}

TEST(ExchangeInput, AnIdOutOfRangeIsNamedAndLeftOut) {
  for (const ExchangeMode mode : {ExchangeMode::low_latency, ExchangeMode::throughput}) {
    for (const std::int32_t id : {4, -2, INT32_MAX}) {
      const BadDispatch outcome = dispatch_bad_input(mode, {id, 1});
      EXPECT_EQ(outcome.error.find(fmt::format("id {}", id)) != std::string::npos, world().rank() == 0)
          << outcome.error;
      EXPECT_EQ(outcome.rows, world().size());
    }
  }
}

// Each token picks experts 0 and 1, so their bins on rank 0 hold the same rows: an identity could not tell them apart.
TEST(ExchangeOracleTest, NoticesTheAnswerOfAnotherExpert) {
  const auto ids = [](int /*rank*/, int /*tokens*/, std::uint64_t /*seed*/) { return std::vector<std::int32_t>{0, 1}; };
  const int ranks = world().size();
  const ExchangeWorkload workload{
      {ExchangeMode::low_latency, DType::bf16, true, 512, 2 * ranks, 2, 1, ranks}, std::vector<int>(ranks, 1), ids};
  ExchangeProblem problem(device(), workload, ExchangeOp::round_trip, ranks, 1);
  problem.load({1, 1});
  const auto exchange = problem.exchange(true);
  for (const bool confuse : {false, true}) {
    exchange->dispatch(problem.dispatch_args(0), ExchangePhase::whole);
    problem.run_experts(*exchange, false);
    CombineArgs args = problem.combine_args(*exchange, false, 0);
    if (confuse) args.bin_rows = 0;
    exchange->combine(args, ExchangePhase::whole);
    device().synchronize();
    EXPECT_EQ(problem.verify(0).ok(), !confuse);
  }
}

}  // namespace
}  // namespace moebench::test
