#include "benchmarks/dispatch_combine/problem.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "benchmarks/dispatch_combine/experts.hpp"
#if MOEBENCH_HAS_CUDA
#include "runtime/gpu/gpu.hpp"
#endif

namespace moebench::dispatch_combine {
namespace {

void run_stand_in([[maybe_unused]] Device& device, const StandInExperts& experts) {
#if MOEBENCH_HAS_CUDA
  if (device.is_gpu()) {
    check_cuda(static_cast<cudaError_t>(launch_stand_in_experts(experts, Gpu::of(device).stream())), "experts");
    return;
  }
#endif
  for (int bin = 0; bin < experts.bins; ++bin) {
    for (std::int64_t position = 0; position < experts.rows_in(bin); ++position) experts.answer(bin, position, 0, 1);
  }
}

}  // namespace

// A bin's count is a sum of independent choices, so its deviation is at most its root.
std::int64_t answer_rows_for(const ExchangeWorkload& workload, std::int64_t fullest_bin) {
  constexpr std::int64_t kDeviations = 8;
  const std::int64_t all_tokens = std::accumulate(workload.tokens.begin(), workload.tokens.end(), std::int64_t{0});
  const auto deviation = static_cast<std::int64_t>(std::ceil(std::sqrt(static_cast<double>(fullest_bin))));
  return std::min(all_tokens, fullest_bin + kDeviations * (deviation + 1));
}

ExchangeProblem::ExchangeProblem(Device& device, const ExchangeWorkload& workload, ExchangeOp op,
                                 std::int64_t answer_rows, int sets)
    : device_(&device), workload_(workload), op_(op), answer_rows_(answer_rows), sets_(sets) {
  const ExchangeShape& shape = workload.shape;
  const bool combines = op != ExchangeOp::dispatch;
  x_ = Tensor(device, shape.type, tokens(), shape.hidden, op == ExchangeOp::combine ? 1 : sets, workload.misalign);
  ids_ = Tensor(device, DType::int32, tokens(), shape.top_k, sets);
  weights_ = Tensor(device, DType::fp32, tokens(), shape.top_k, sets);
  answers_ =
      Tensor(device, shape.type, combines ? shape.rank_bins() * answer_rows : 0, shape.hidden, sets, workload.misalign);
  y_ = Tensor(device, shape.type, combines ? tokens() : 0, shape.hidden, sets, workload.misalign);
}

void ExchangeProblem::load(const Inputs& inputs) {
  const int rank = device_->world().rank();
  oracle_ = ExchangeOracle(workload_, inputs, rank);
  if (oracle_.deliveries().fullest_bin() > answer_rows_) {
    throw RunError("the routing put {} rows in one bin, and the case allowed for {}",
                   oracle_.deliveries().fullest_bin(), answer_rows_);
  }
  std::vector<float> weights(weights_.elements());
  for (std::size_t pair = 0; pair < weights.size(); ++pair) weights[pair] = oracle_.weight(rank, pair);
  x_.fill(oracle_.x(rank));
  ids_.upload(oracle_.deliveries().ids(rank));
  weights_.upload(weights);
}

Verdict ExchangeProblem::verify_y(int set, bool merged_by_node) const {
  return oracle_.check_combined(*device_, y_.matrix(set), op_ == ExchangeOp::round_trip, merged_by_node ? 1 : 0);
}

// Zero-copy inputs rotate like all others. They lie behind each bin's received rows, or else in spare bytes.
bool ExchangeProblem::answers_fit_in_bins() const {
  return (sets_ + 1) * answer_rows_ <= workload_.shape.bin_rows();
}

std::shared_ptr<Exchange> ExchangeProblem::exchange(bool peer_memory) {
  if (peer_memory && shared_exchange_) return shared_exchange_;
  ExchangeOptions options;
  options.peer_memory = peer_memory;
  options.sms = workload_.sms;
  if (!peer_memory) return make_exchange(*device_, workload_.shape, options);
  options.spare_bytes = answers_fit_in_bins() ? 0 : sets_ * answers_.bytes();
  shared_exchange_ = make_exchange(*device_, workload_.shape, options);
  return shared_exchange_;
}

DispatchArgs ExchangeProblem::dispatch_args(int set) const {
  return {x_.data(set), ids_.data<std::int32_t>(set), weights_.data<float>(set), tokens()};
}

CombineArgs ExchangeProblem::combine_args(const Exchange& exchange, bool zero_copy, int set) const {
  const ExchangeShape& shape = workload_.shape;
  CombineArgs args{
      answers_.data(set), answer_rows_, std::int64_t{2} * shape.hidden, zero_copy, weights_.data<float>(set),
      y_.data(set),       tokens()};
  if (zero_copy && answers_fit_in_bins()) {
    args.bin_rows = shape.bin_rows();
    args.pitch = shape.row_pitch();
    args.input = exchange.received().rows + (set + 1) * answer_rows_ * args.pitch;
  } else if (zero_copy) {
    args.input = exchange.spare() + set * answers_.bytes();
  }
  return args;
}

void ExchangeProblem::poison_received(const Exchange& exchange) const {
  const ExchangeShape& shape = workload_.shape;
  const Received received = exchange.received();
  for (int bin = 0; bin < received.bins; ++bin) {
    device_->set_bytes(received.rows + bin * shape.bin_rows() * shape.row_pitch(), kPoisonByte,
                       answer_rows_ * shape.row_pitch());
  }
  device_->set_bytes(received.counts, kPoisonByte, std::int64_t{4} * received.bins);
  device_->set_bytes(received.origins, kPoisonByte, std::int64_t{sizeof(kernels::RowOrigin)} * shape.rank_rows());
  if (shape.low_latency()) return;
  device_->set_bytes(received.ids, kIndexPoisonByte, 4 * shape.rank_rows() * shape.top_k);
  device_->set_bytes(received.weights, kPoisonByte, 4 * shape.rank_rows() * shape.top_k);
}

void ExchangeProblem::run_experts(const Exchange& exchange, bool zero_copy) const {
  const int rank = device_->world().rank();
  const Received received = exchange.received();
  for (int set = 0; set < sets_; ++set) {
    const CombineArgs args = combine_args(exchange, zero_copy, set);
    run_stand_in(*device_,
                 {workload_.shape, workload_.shape.expert_split().first(rank), oracle_.noise(rank),
                  op_ == ExchangeOp::round_trip, received.rows, received.counts, received.ids, received.weights,
                  received.bins, static_cast<std::byte*>(const_cast<void*>(args.input)), args.bin_rows, args.pitch});
  }
}

}  // namespace moebench::dispatch_combine
