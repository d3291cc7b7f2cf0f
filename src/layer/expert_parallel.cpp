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

ExchangeShape exchange_shape(const LayerWorkload& workload) {
  return {.mode = ExchangeMode::throughput,
          .type = workload.dtype,
          .fp8 = dispatch_casts(workload),
          .hidden = static_cast<int>(workload.layer.hidden),
          .experts = static_cast<int>(workload.layer.experts),
          .top_k = static_cast<int>(workload.layer.top_k),
          .max_tokens = static_cast<int>(workload.own_tokens(0)),
          .ranks = workload.parts};
}

double communication_bytes(const LayerWorkload& workload, int peers) {
  if (!workload.communicates()) return 0;
  if (workload.parallel == Parallel::ep) {
    return exchange_memory_bytes(exchange_shape(workload), peers) +
           static_cast<double>(workload.own_tokens(0) * bytes_cast_ahead(workload));
  }
  return 6 * static_cast<double>(reduced_elements(workload));  // three copies of the output
}

// Padded messages keep the counts off the host, so that the layer stays one graph across nodes too.
ExpertParallel::ExpertParallel(Device& device, const LayerWorkload& workload, bool peer_memory)
    : exchange_(make_exchange(device, exchange_shape(workload),
                              {.peer_memory = peer_memory, .padded = true, .sent_bytes = bytes_cast_ahead(workload)})) {
  if (bytes_cast_ahead(workload) == 0) return;
  caster_ = layer_backend(device.is_gpu()).caster(device, workload.dtype, cast_of_tokens(workload));
  cast_rows_ = Tensor(device, DType::fp8, workload.own_tokens(0), bytes_cast_ahead(workload));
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
  experts.enqueue({received.ids, received.weights, received.counts},
                  {received.rows, first, second, received.rows, caster_ || exchange_->shape().fp8 ? pitch : 0});
  exchange_->combine({.input = received.rows,
                      .bin_rows = exchange_->shape().bin_rows(),
                      .pitch = std::int64_t{2} * exchange_->shape().hidden,
                      .zero_copy = true,
                      .y = y,
                      .tokens = own.tokens},
                     ExchangePhase::whole);
}

}  // namespace moebench
