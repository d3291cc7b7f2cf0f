// Round trips back to back in a replayed graph, with new routing each time, uneven tokens and random delays. Calls take
// every form in turn, and only the exchange's own protocol keeps a fast rank from overrunning a slow one.
#include "comm/exchange.hpp"
#include "runtime/gpu/gpu.hpp"
#include "runtime/tensor.hpp"
#include "support/random.hpp"
#include "tests/comm/exchange/gpu/soak_kernels.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::test {
namespace {

class Soak {
 public:
  static constexpr int kTripsPerReplay = 50;

  Soak(ExchangeMode mode, bool fp8)
      : shape_{mode, DType::bf16, fp8, 1152, 30, 4, 24, world().size()},
        exchange_(make_exchange(device(), shape_, {.padded = true})),
        x_(device(), DType::bf16, shape_.max_tokens, shape_.hidden),
        ids_(device(), DType::int32, shape_.max_tokens, shape_.top_k),
        weights_(device(), DType::fp32, shape_.max_tokens, shape_.top_k),
        y_(device(), DType::bf16, shape_.max_tokens, shape_.hidden),
        answers_(Tensor::scratch(device(), shape_.rank_rows() * shape_.row_pitch())),
        tally_(Tensor::scratch(device(), sizeof(SoakTally))),
        list_memory_(device(), DType::int32, 3, shape_.ranks * shape_.segment_rows()) {
    if (mode == ExchangeMode::low_latency) exchange_->try_to_deliver(lists_);
    EXPECT_EQ(lists_.delivers, mode == ExchangeMode::low_latency && world().nodes() == 1 && world().size() > 1);
    lists_.offsets = list_memory_.data<std::int32_t>();
    lists_.rows = lists_.offsets + list_memory_.columns();
    lists_.answers = lists_.rows + list_memory_.columns();
  }

  void start_counters_at(std::uint32_t value) {
    const std::vector<std::uint32_t> words(kernels::ExchangeLayout::kSignalBytes / sizeof value, value);
    device().upload(exchange_->buffer(), words.data(), kernels::ExchangeLayout::kSignalBytes);
    device().synchronize();
  }

  void run(std::int64_t trips) {
    const auto enqueue_all = [this] {
      for (int index = 0; index < kTripsPerReplay; ++index) enqueue_trip(index);
    };
    const auto replay = device().record({{}, enqueue_all, {}}, true);
    for (std::int64_t done = 0; done < trips; done += kTripsPerReplay) replay->run();
    const SoakTally tally = tally_.download<SoakTally>().front();
    EXPECT_GE(tally.trips, trips);
    EXPECT_GT(tally.checked, tally.trips * shape_.hidden);
    EXPECT_EQ(tally.wrong, 0);
  }

 private:
  void enqueue_trip(int index) {
    const bool zero_copy = index % 3 == 0;
    const Received received = exchange_->received();
    const int tokens = static_cast<int>(random_bits(index, world().rank()) % (shape_.max_tokens + 1));
    const SoakTrip trip{shape_,
                        world().rank(),
                        tokens,
                        tally_.data<SoakTally>(),
                        x_.data(),
                        ids_.data<std::int32_t>(),
                        weights_.data<float>(),
                        y_.data(),
                        received.rows,
                        received.counts,
                        received.ids,
                        received.weights,
                        zero_copy ? received.rows : answers_.data<std::byte>()};
    const std::vector<ExchangePhase> phases =
        index % 4 == 1 ? std::vector{ExchangePhase::send, ExchangePhase::receive} : std::vector{ExchangePhase::whole};
    cudaStream_t stream = Gpu::of(device()).stream();
    check_cuda(soak_draw(trip, stream), "drawing tokens");
    for (const ExchangePhase phase : phases) exchange_->dispatch({trip.x, trip.ids, trip.weights, tokens}, phase);
    check_cuda(soak_experts(trip, stream), "the experts");
    CombineArgs combine{trip.answers, shape_.bin_rows(), shape_.row_pitch(), zero_copy, trip.weights, trip.y, tokens};
    combine.delivered = lists_.delivers && phases.size() == 1 && index % 7 < 3;
    if (combine.delivered) {
      exchange_->list_rows(lists_);
      check_cuda(soak_deliver(trip, lists_, stream), "delivering");
    }
    for (const ExchangePhase phase : phases) exchange_->combine(combine, phase);
    check_cuda(soak_check(trip, stream), "checking");
  }

  ExchangeShape shape_;
  std::unique_ptr<Exchange> exchange_;
  Tensor x_;
  Tensor ids_;
  Tensor weights_;
  Tensor y_;
  Tensor answers_;
  Tensor tally_;
  Tensor list_memory_;
  RowLists lists_;
};

// Across nodes NCCL carries every trip, which is far slower where ranks share a GPU.
std::int64_t soak_trips() {
  return setting("MOEBENCH_SOAK_CALLS", world().nodes() > 1 ? Soak::kTripsPerReplay : 1000);
}

TEST(ExchangeSoak, LowLatency) {
  MOEBENCH_NEEDS_GPU();
  Soak(ExchangeMode::low_latency, true).run(soak_trips());
}

TEST(ExchangeSoak, Throughput) {
  MOEBENCH_NEEDS_GPU();
  Soak(ExchangeMode::throughput, false).run(soak_trips());
}

TEST(ExchangeEpochs, Wrap) {
  MOEBENCH_NEEDS_GPU();
  for (const std::uint32_t wrap : {1U << 31U, 0U}) {
    Soak soak(ExchangeMode::low_latency, false);
    soak.start_counters_at(wrap - 2 * kernels::kEpochStep);
    soak.run(Soak::kTripsPerReplay);
  }
}

}  // namespace
}  // namespace moebench::test
