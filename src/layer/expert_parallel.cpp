#include "layer/expert_parallel.hpp"

#include "layer/backend.hpp"
#include "layer/block.hpp"
#include "layer/formats.hpp"

namespace moebench {
namespace {

OperandCast cast_of_tokens(const LayerWorkload& workload) {
  return input_cast(workload, Stage::gemm1, workload.share(0));
}

// Dispatch has only one cast of its own.
bool dispatch_casts(const LayerWorkload& workload) {
  const OperandCast cast = cast_of_tokens(workload);
  return cast.row.by_block() && !cast.ue8m0 && workload.dtype == DType::bf16;
}

// Of a row that is cast before dispatch, or else 0. A row so short that its scale makes it longer travels in 16 bits.
int bytes_cast_ahead(const LayerWorkload& workload) {
  const OperandCast cast = cast_of_tokens(workload);
  return cast.active() && !dispatch_casts(workload) && cast.row.bytes() <= 2 * cast.row.columns ? cast.row.bytes() : 0;
}

}  // namespace

ExchangeShape exchange_shape(const LayerWorkload& workload, ExchangeMode mode) {
  return {.mode = mode,
          .type = workload.dtype,
          .fp8 = dispatch_casts(workload),
          .hidden = static_cast<int>(workload.layer.hidden),
          .experts = static_cast<int>(workload.layer.experts),
          .top_k = static_cast<int>(workload.layer.top_k),
          .max_tokens = static_cast<int>(workload.own_tokens(0)),
          .ranks = workload.parts};
}

std::string mode_name(ExchangeMode mode) {
  return mode == ExchangeMode::low_latency ? "low-latency" : "throughput";
}

std::optional<std::string> low_latency_unfit(const LayerWorkload& workload, int nodes) {
  if (nodes > 1) return "the layer's low-latency mode needs all ranks in one node";
  if (workload.scales_input()) return "low-latency dispatch does not carry the weights that scale this model's inputs";
  if (cast_of_tokens(workload).active() && !dispatch_casts(workload) && bytes_cast_ahead(workload) == 0) {
    return "the rows are too short to travel in fp8, as the layer's low-latency mode needs";
  }
  if (!kernels::exchange_shape_valid(exchange_shape(workload, ExchangeMode::low_latency))) {
    return "there are too many tokens for low-latency mode";
  }
  return std::nullopt;
}

std::vector<ExchangeMode> exchange_modes(const LayerWorkload& workload, int nodes) {
  constexpr double kMostBinBytes = 64 << 20;  // each bin has room for all tokens
  if (workload.forced_mode) return {*workload.forced_mode};
  if (workload.parts == 1 || low_latency_unfit(workload, nodes) ||
      exchange_memory_bytes(exchange_shape(workload, ExchangeMode::low_latency), workload.parts) > kMostBinBytes) {
    return {ExchangeMode::throughput};
  }
  return {ExchangeMode::throughput, ExchangeMode::low_latency};
}

double mode_bytes(const LayerWorkload& workload, ExchangeMode mode, int peers) {
  return exchange_memory_bytes(exchange_shape(workload, mode), peers) +
         static_cast<double>(workload.own_tokens(0) * bytes_cast_ahead(workload));
}

double communication_bytes(const LayerWorkload& workload, int peers) {
  if (!workload.communicates()) return 0;
  if (workload.parallel == Parallel::ep) {
    return mode_bytes(workload, workload.forced_mode.value_or(ExchangeMode::throughput), peers);
  }
  const int copies = workload.forced_sum == SumMode::gemm_rs ? 5 : 3;  // of the output
  return 2 * copies * static_cast<double>(reduced_elements(workload));
}

// Padded messages keep the counts off the host, so that the layer stays one graph across nodes too.
ExpertParallel::ExpertParallel(Device& device, const LayerWorkload& workload, bool peer_memory, ExchangeMode mode)
    : device_(&device),
      exchange_(make_exchange(device, exchange_shape(workload, mode),
                              {.peer_memory = peer_memory, .padded = true, .sent_bytes = bytes_cast_ahead(workload)})) {
  if (mode == ExchangeMode::low_latency) make_lists();
  if (bytes_cast_ahead(workload) == 0) return;
  caster_ = layer_backend(device.is_gpu()).caster(device, workload.dtype, cast_of_tokens(workload));
  cast_rows_ = Tensor(device, DType::fp8, workload.own_tokens(0), bytes_cast_ahead(workload));
}

void ExpertParallel::make_lists() {
  const ExchangeShape& shape = exchange_->shape();
  lists_.base = exchange_->received().rows;
  lists_.unit = 2 * shape.hidden;
  exchange_->try_to_deliver(lists_);
  const std::int64_t positions = shape.ranks * shape.segment_rows();
  list_memory_ = Tensor(*device_, DType::int32, 1, 2 * positions + shape.rank_bins() + 1);
  lists_.rows = list_memory_.data<std::int32_t>();
  lists_.answers = lists_.rows + positions;
  lists_.offsets = lists_.answers + positions;
}

Fields ExpertParallel::details() const {
  Fields fields{{"mode", mode_name(mode())}};
  if (mode() == ExchangeMode::low_latency) fields.emplace_back("answers_delivered", lists_.delivers);
  return fields;
}

void ExpertParallel::poison() {
  list_memory_.poison();
  if (lists_.delivers) exchange_->poison_returned_rows(*device_);
}

void ExpertParallel::enqueue(const DispatchArgs& own, LocalExperts& experts, const WeightPointers& first,
                             const WeightPointers& second, void* y, const std::function<void()>& meanwhile) {
  const Received received = exchange_->received();
  const int pitch = exchange_->sent_shape().row_pitch();
  DispatchArgs sent = own;
  if (caster_) {
    caster_(own.x, own.tokens, cast_rows_.data(), pitch);
    sent.x = cast_rows_.data();
  }
  if (meanwhile) {
    exchange_->dispatch(sent, ExchangePhase::send);
    meanwhile();
  }
  exchange_->dispatch(sent, meanwhile ? ExchangePhase::receive : ExchangePhase::whole);
  const ExpertOperands operands{received.rows, first, second, received.rows,
                                caster_ || exchange_->shape().fp8 ? pitch : 0};
  if (mode() == ExchangeMode::low_latency) {
    exchange_->list_rows(lists_);
    experts.enqueue_listed(lists_, operands);
  } else {
    experts.enqueue({received.ids, received.weights, received.counts}, operands);
  }
  exchange_->combine({.input = received.rows,
                      .bin_rows = exchange_->shape().bin_rows(),
                      .pitch = std::int64_t{2} * exchange_->shape().hidden,
                      .zero_copy = true,
                      .weights = own.weights,
                      .y = y,
                      .tokens = own.tokens,
                      .delivered = lists_.delivers},
                     ExchangePhase::whole);
}

}  // namespace moebench
