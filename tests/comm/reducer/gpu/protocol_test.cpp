// The cross-rank protocols under delays, wraps, hostile data and a missing rank.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <span>

#include "comm/gpu/reducer.hpp"
#include "kernels/collectives/detail/call.hpp"
#include "tests/comm/reducer/gpu/traffic.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::test {
namespace {

using kernels::Collective;

constexpr std::array kSums{Collective::allreduce_one_shot,        Collective::allreduce_two_shot,
                           Collective::allreduce_low_latency,     Collective::allreduce_low_latency_two_shot,
                           Collective::reduce_scatter_one_shot,   Collective::reduce_scatter_push,
                           Collective::reduce_scatter_low_latency};

bool scatters(Collective collective) {
  return collective >= Collective::reduce_scatter_one_shot;
}

struct Step {
  Collective collective = Collective::allreduce_one_shot;
  std::int64_t elements = 0;
  bool symmetric = false;
  int delay_us = 0;  // before the call, at most
};

// A list of calls as one graph. Each replay has new inputs, and counts the wrong elements on the GPU.
class Traffic {
 public:
  explicit Traffic(std::vector<Step> steps) : gpu_(Gpu::of(device())), steps_(std::move(steps)) {
    const int ranks = world().size();
    std::array<std::int64_t, kSums.size()> largest{};
    for (Step& step : steps_) {
      if (scatters(step.collective)) step.elements = round_up(step.elements, ranks);
      const std::int64_t count = scatters(step.collective) ? step.elements / ranks : step.elements;
      spans_.push_back({total_, total_ + (scatters(step.collective) ? world().rank() * count : 0), count});
      total_ += round_up(step.elements, 8);
      std::int64_t& most = largest.at(static_cast<std::size_t>(step.collective));
      most = std::max(most, step.elements);
    }
    for (std::size_t i = 0; i < kSums.size(); ++i) {
      if (largest[i] > 0) owners_[i].emplace(gpu_, kSums[i], 2 * largest[i]);
    }
    input_ = gpu_.symmetric(2 * total_);
    output_ = gpu_.symmetric(2 * total_);
    state_ = Tensor::scratch(gpu_, sizeof(TrafficState));
    span_table_ = Tensor::scratch(gpu_, static_cast<std::int64_t>(spans_.size() * sizeof(SumSpan)));
    span_table_.upload(spans_);
    replay_ = gpu_.record({.timed = [this] { enqueue_round(); }}, true);
  }

  void start_counting_at(std::uint64_t calls) {
    const std::uint64_t ticks = calls * kernels::kTicksPerCall;
    // Zeroed buffers suit any multiple of four trips.
    const std::vector<std::uint32_t> trips(kernels::collectives::most_channels(1), calls / 4 * 4);
    for (const auto& owner : owners_) {
      if (!owner) continue;
      std::byte* base = owner->workspace().peers.at<std::byte>(world().rank());
      gpu_.upload(base, &ticks, sizeof ticks);
      if (!kernels::uses_packets(owner->workspace().collective)) continue;
      gpu_.upload(base + kernels::collectives::kFlagsOffset, trips.data(), 4 * std::ssize(trips));
    }
  }

  void expect_right(std::int64_t rounds) {
    for (std::int64_t round = 0; round < rounds; ++round) replay_->run();
    rounds_ += rounds;
    const TrafficState state = state_.download<TrafficState>().front();
    EXPECT_EQ(state.wrong, 0U);
    EXPECT_EQ(state.checked, rounds_ * steps_.size());
  }

 private:
  void enqueue_round() {
    auto* state = state_.data<TrafficState>();
    auto* input = input_->at<std::uint16_t>(world().rank());
    auto* output = output_->at<std::uint16_t>(world().rank());
    produce_round(state, input, total_, world().rank(), gpu_.stream());
    Random random(world().rank());
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_[i];
      if (step.delay_us > 0) delay_randomly(state, random.bits(), step.delay_us, gpu_.stream());
      owners_.at(static_cast<std::size_t>(step.collective))
          ->enqueue({.elements = step.elements,
                     .input = input + spans_[i].at,
                     .output = output + spans_[i].at,
                     .symmetric_input = step.symmetric ? input_.get() : nullptr,
                     .symmetric_output = i % 2 == 0 ? output_.get() : nullptr});
      // A symmetric input belongs to its rank again as soon as the call has ended there.
      if (step.symmetric) gpu_.set_bytes(input + spans_[i].at, kPoisonByte, 2 * step.elements);
    }
    check_round(state, output, span_table_.data<SumSpan>(), static_cast<int>(spans_.size()), world().size(),
                gpu_.stream());
  }

  Gpu& gpu_;
  std::vector<Step> steps_;
  std::vector<SumSpan> spans_;
  std::int64_t total_ = 0;
  std::size_t rounds_ = 0;
  std::array<std::optional<NodeCollective>, kSums.size()> owners_;
  SymmetricMemory input_;
  SymmetricMemory output_;
  Tensor state_;
  Tensor span_table_;
  std::unique_ptr<Replay> replay_;
};

class Protocol : public testing::Test {
 protected:
  void SetUp() override {
    MOEBENCH_NEEDS_GPU();
    if (const auto obstacle = Gpu::of(device()).all_peers_missing()) GTEST_SKIP() << *obstacle;
  }

  static int delay_on_last_rank(int us) { return world().rank() == world().size() - 1 ? us : 0; }
};

TEST_F(Protocol, NoFlagIsFrozenIntoAGraph) {
  for (const Collective collective : kSums) {
    for (const bool symmetric : {false, true}) {
      Traffic({{collective, 4096, symmetric, delay_on_last_rank(300)}}).expect_right(6);
    }
  }
}

TEST_F(Protocol, EpochsWrap) {
  for (const std::uint64_t start : {(1ULL << 31U) - 2, (1ULL << 32U) - 2}) {
    for (const Collective collective : kSums) {
      // The larger calls come after the wrap, and meet flags that were never written.
      std::vector<Step> steps(3, {collective, 64, false, delay_on_last_rank(100)});
      steps.push_back({collective, 65536, false, delay_on_last_rank(300)});
      steps.push_back({collective, 2 << 20, false, delay_on_last_rank(300)});
      Traffic traffic(steps);
      traffic.start_counting_at(start);
      traffic.expect_right(6);
    }
  }
}

TEST_F(Protocol, CallsDoNotOvertakeEachOther) {
  Random random(world().rank());
  for (const Collective collective : kSums) {
    std::vector<Step> steps(20);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      steps[i] = {collective, i % 2 == 0 ? 512 : 2 << 20, false, random.below(2) == 0 ? 100 : 0};
    }
    Traffic(steps).expect_right(50);
  }
}

TEST_F(Protocol, Soak) {
  constexpr int kCallsPerRound = 500;
  Random same(1);
  Random mine(2 + world().rank());
  std::vector<Step> steps(kCallsPerRound);
  for (Step& step : steps) {
    const auto elements = static_cast<std::int64_t>(std::exp2(same.unit() * (same.below(20) == 0 ? 22 : 14)));
    step = {kSums.at(same.below(kSums.size())), same.below(4) == 0 ? elements : round_up(elements, 8 * world().size()),
            same.below(8) == 0, mine.below(32) == 0 ? 20 : 0};
  }
  Traffic(steps).expect_right(ceil_div(setting("MOEBENCH_SOAK_CALLS", 10'000), kCallsPerRound));
}

// Rank 0 holds the bits of the first epochs and of an empty packet, plain and inverted, as fp32; all others add zeros.
TEST_F(Protocol, DataIsNeverTakenForAFlag) {
  constexpr std::array<std::uint32_t, 8> kPatterns{1, 2, 0, 0, 0xffffffff, 0xffffffff, 0x7f800000, 3};
  const std::int64_t count = 64 * std::int64_t{world().size()};
  std::vector<std::uint32_t> bits(count);
  for (std::int64_t i = 0; i < count && world().rank() == 0; ++i) bits[i] = kPatterns.at(i % kPatterns.size());
  Tensor input(device(), DType::fp32, 1, count);
  Tensor output(device(), DType::fp32, 1, count);
  input.upload(bits);
  for (const Collective collective : kSums) {
    NodeCollective owner(Gpu::of(device()), collective, input.bytes());
    for (int call = 0; call < 3; ++call) {
      output.zero();
      owner.enqueue({.type = DType::fp32, .elements = count, .input = input.data(), .output = output.data()});
      device().synchronize();
      const std::vector<float> sums = output.download<float>();
      for (std::int64_t i = 0; i < (scatters(collective) ? 64 : count); ++i) {
        EXPECT_THAT(sums[i], testing::NanSensitiveFloatNear(same_bits<float>(kPatterns.at(i % kPatterns.size())), 0));
      }
    }
  }
}

// The parameter puts the odd ranks' inputs off alignment, so that neighbours run different kernels.
class ProtocolOnBits : public Protocol, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(OddRanksMisaligned, ProtocolOnBits, testing::Bool());

// Each element is random bits on one rank and zero on the others, so its sum is those bits. The sizes take several
// rounds of a channel, end within one, and leave channels out; the calls pass through every tag.
TEST_P(ProtocolOnBits, EveryBitArrives) {
  const int ranks = world().size();
  constexpr std::int64_t kLargest = 600'004;
  Tensor input(device(), DType::fp32, ranks, kLargest, 1, GetParam() && world().rank() % 2 == 1 ? 1 : 0);
  Tensor output(device(), DType::fp32, ranks, kLargest);
  Random same(3);
  for (const Collective collective : kSums) {
    NodeCollective owner(Gpu::of(device()), collective, input.bytes());
    for (const std::int64_t slice : std::array<std::int64_t, 6>{kLargest, 77, 40'000, 64, 150'001, kLargest}) {
      std::vector<std::uint32_t> sums(slice * ranks);
      std::vector<std::uint32_t> mine(sums.size());
      for (std::size_t i = 0; i < sums.size(); ++i) {
        const std::uint64_t draw = same.bits();
        sums[i] = (static_cast<std::uint32_t>(draw) & ~(1U << 30U)) | 1U << 29U;  // finite, and not zero
        if (static_cast<int>((draw >> 32U) % ranks) == world().rank()) mine[i] = sums[i];
      }
      input.upload(mine);
      owner.enqueue({.type = DType::fp32, .elements = slice * ranks, .input = input.data(), .output = output.data()});
      device().synchronize();
      const std::span<const std::uint32_t> all(sums);
      const auto expected = scatters(collective) ? all.subspan(world().rank() * slice, slice) : all;
      EXPECT_TRUE(std::equal(expected.begin(), expected.end(), output.download<std::uint32_t>().begin()))
          << "collective " << static_cast<int>(collective) << ", slices of " << slice;
    }
  }
}

TEST_F(Protocol, NamesTheRankThatNeverCalls) {
  if (world().size() == 1) GTEST_SKIP() << "needs a peer";
  const int absent = world().size() - 1;
  device().configure(0.1, false);
  const Tensor input = Tensor::scratch(device(), 8 << 20);
  const Tensor output = Tensor::scratch(device(), 8 << 20);
  for (const Collective collective : kSums) {
    for (const std::int64_t elements : {4096, 4 << 20}) {
      NodeCollective owner(Gpu::of(device()), collective, input.bytes());
      if (world().rank() != absent) {
        // Later calls must drain at once, and not each wait out the time again.
        for (int call = 0; call < 20; ++call)
          owner.enqueue({.elements = elements, .input = input.data(), .output = output.data()});
        EXPECT_THAT([] { device().synchronize(); },
                    testing::ThrowsMessage<RunError>(testing::EndsWith("waiting for rank " + std::to_string(absent))));
      }
      world().all().barrier();
    }
  }
}

}  // namespace
}  // namespace moebench::test
