// The sums that are fused with other work, back to back: each call on other data, after random delays, and with no
// barrier between the calls.
#include <gmock/gmock.h>

#include <functional>

#include "comm/gpu/band_scatter.hpp"
#include "kernels/collectives/allreduce_norm.hpp"
#include "runtime/tensor.hpp"
#include "support/random.hpp"
#include "tests/comm/reducer/gpu/traffic.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::test {
namespace {

using kernels::NormProtocol;

// Call i gets the i-th `elements` of the inputs and of the outputs, and must leave the sums that `span_of(i)` names.
void soak_calls(std::int64_t elements, const std::function<SumSpan(int call)>& span_of,
                const std::function<void(int call, const std::uint16_t* input, std::uint16_t* output)>& enqueue) {
  // Odd, so that a call's half of a workspace changes with each round.
  constexpr int kCalls = 25;
  const std::int64_t rounds = ceil_div(setting("MOEBENCH_SOAK_CALLS", 2000), 8 * kCalls);
  Gpu& gpu = Gpu::of(device());
  const Tensor inputs(gpu, DType::bf16, kCalls, elements);
  const Tensor outputs(gpu, DType::bf16, kCalls, elements);
  std::vector<SumSpan> spans;
  for (int call = 0; call < kCalls; ++call) {
    const SumSpan span = span_of(call);
    spans.push_back({call * elements + span.at, call * elements + span.from, span.count});
  }
  Tensor span_table = Tensor::scratch(gpu, kCalls * static_cast<std::int64_t>(sizeof(SumSpan)));
  span_table.upload(spans);
  const Tensor state = Tensor::scratch(gpu, sizeof(TrafficState));
  const auto enqueue_round = [&] {
    produce_round(state.data<TrafficState>(), inputs.data(), inputs.elements(), world().rank(), gpu.stream());
    Random random(world().rank());
    for (int call = 0; call < kCalls; ++call) {
      if (random.below(4) == 0) delay_randomly(state.data<TrafficState>(), random.bits(), 100, gpu.stream());
      enqueue(call, inputs.data<std::uint16_t>() + call * elements, outputs.data<std::uint16_t>() + call * elements);
    }
    check_round(state.data<TrafficState>(), outputs.data(), span_table.data<SumSpan>(), kCalls, world().size(),
                gpu.stream());
  };
  for (const bool graph : {true, false}) {
    const std::unique_ptr<Replay> replay = gpu.record({.timed = enqueue_round}, graph);
    world().all().barrier();
    for (std::int64_t round = 0; round < rounds; ++round) replay->run();
  }
  const TrafficState tally = state.download<TrafficState>().front();
  EXPECT_EQ(tally.wrong, 0U);
  EXPECT_GE(tally.checked, static_cast<std::uint64_t>(2 * rounds * kCalls));
  world().all().barrier();
}

TEST(ScatterSoak, BandsLeaveWhileLaterOnesAreWritten) {
  MOEBENCH_NEEDS_GPU();
  Gpu& gpu = Gpu::of(device());
  if (const auto obstacle = gpu.all_peers_missing()) GTEST_SKIP() << *obstacle;
  for (const BandedRows& rows :
       {BandedRows{DType::bf16, 3, 13, 13, world().size()}, {DType::bf16, 301, 656, 256, world().size()}}) {
    const std::unique_ptr<BandScatter> scatter = overlapping_scatter(gpu, rows);
    const int rank = world().rank();
    soak_calls(
        rows.rows * rows.columns,
        [&](int /*call*/) {
          return SumSpan{0, rows.first_row(rank) * rows.columns, rows.rows_of(rank) * rows.columns};
        },
        [&](int /*call*/, const std::uint16_t* input, std::uint16_t* y) {
          for (int band = 0; band < rows.bands(); ++band) {
            const BandScatter::Place place = scatter->place(band, y);
            gpu.copy_rows(place.rows, 2 * place.columns, input + band * rows.band, 2 * rows.columns,
                          2 * rows.width(band), rows.rows);
            scatter->send(band);
          }
          scatter->finish(y);
        });
  }
}

class NormSoak : public testing::TestWithParam<NormProtocol> {
 protected:
  static constexpr int kMostTokens = 150;
  static constexpr int kHidden = 520;

  void SetUp() override {
    MOEBENCH_NEEDS_GPU();
    if (const auto obstacle = Gpu::of(device()).all_peers_missing()) GTEST_SKIP() << *obstacle;
    memory_ = Gpu::of(device()).symmetric(norm_workspace_bytes(GetParam(), kMostTokens, kHidden, world().size()));
    zeros_ = Tensor::scratch(device(), std::int64_t{2} * kMostTokens * kHidden);
    normed_ = Tensor::scratch(device(), zeros_.bytes());
  }

  // With a residual of zero, the new one is the sum.
  void enqueue(int tokens, const void* input, void* sums) const {
    kernels::Peers peers = *memory_;
    peers.bound = Gpu::of(device()).bound();
    check_cuda(kernels::allreduce_norm(
                   {GetParam(), kMostTokens, kHidden, peers},
                   {DType::bf16, tokens, kHidden, input, zeros_.data(), zeros_.data(), sums, normed_.data()},
                   Gpu::of(device()).launch()),
               "launching the norm");
  }

  SymmetricMemory memory_;
  Tensor zeros_, normed_;
};
INSTANTIATE_TEST_SUITE_P(Protocols, NormSoak, testing::Values(NormProtocol::low_latency, NormProtocol::two_shot));

TEST_P(NormSoak, CallsOfChangingSize) {
  const auto tokens_of = [](int call) {
    return 1 + static_cast<int>(random_bits(1, call) % (call % 2 == 0 ? kMostTokens : 4));
  };
  soak_calls(
      std::int64_t{kMostTokens} * kHidden,
      [&](int call) {
        return SumSpan{0, 0, std::int64_t{kHidden} * tokens_of(call)};
      },
      [&](int call, const std::uint16_t* input, std::uint16_t* sums) { enqueue(tokens_of(call), input, sums); });
}

TEST_P(NormSoak, NamesTheRankThatNeverCalls) {
  if (world().size() == 1) GTEST_SKIP() << "needs a peer";
  const int absent = world().size() - 1;
  const Tensor sums = Tensor::scratch(device(), zeros_.bytes());
  device().configure(0.1, false);
  if (world().rank() != absent) {
    for (int call = 0; call < 20; ++call) enqueue(kMostTokens, zeros_.data(), sums.data());
    EXPECT_THAT([] { device().synchronize(); },
                testing::ThrowsMessage<RunError>(testing::EndsWith("waiting for rank " + std::to_string(absent))));
  }
  world().all().barrier();
}

}  // namespace
}  // namespace moebench::test
