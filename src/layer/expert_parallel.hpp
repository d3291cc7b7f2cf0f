// An expert-parallel layer after its router: dispatch, this rank's experts, and combine.
//
// In throughput mode a token travels once to each rank that has one of its experts. That rank sorts what it got, and
// writes the weighted sum of its experts' outputs over the row that it received. Combine reads it there.
//
// In low-latency mode a token travels once to each expert. The first GEMM reads the bins where they lie, and the second
// stores each answer into its source rank's buffer, so that combine only waits and adds.
//
// With fp8 weights a token is cast once, on its own rank, and the first GEMM reads the rows and scales that arrive.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "comm/exchange.hpp"
#include "layer/local_experts.hpp"
#include "runtime/tensor.hpp"

namespace moebench {

ExchangeShape exchange_shape(const LayerWorkload& workload, ExchangeMode mode = ExchangeMode::throughput);

std::string mode_name(ExchangeMode mode);
// Why this workload cannot run in low-latency mode; nothing if it can.
std::optional<std::string> low_latency_unfit(const LayerWorkload& workload, int nodes);
// Those worth timing: throughput mode, and low-latency mode if it fits and its bins are small. Or the forced one.
std::vector<ExchangeMode> exchange_modes(const LayerWorkload& workload, int nodes);

// The buffers of one mode's exchange, when `peers` ranks reach each other's memory.
double mode_bytes(const LayerWorkload& workload, ExchangeMode mode, int peers);
// Those of the allreduce or exchange that a workload starts with. The trial of another mode gets what is left.
double communication_bytes(const LayerWorkload& workload, int peers);

class ExpertParallel {
 public:
  // Collective. The workload's experts may stand for slots that hold replicas. Without `peer_memory` NCCL carries all
  // rows.
  ExpertParallel(Device& device, const LayerWorkload& workload, bool peer_memory = true,
                 ExchangeMode mode = ExchangeMode::throughput);

  ExchangeMode mode() const { return exchange_->shape().mode; }
  Fields details() const;
  // So that no earlier call's answers can pass for this one's. Not while any rank is in a call.
  void poison();

  // Collective. `own` holds this rank's tokens with ids among all of the workload's experts, and `y` gets their
  // results. `meanwhile` may enqueue other work while the tokens are in flight.
  void enqueue(const DispatchArgs& own, LocalExperts& experts, const WeightPointers& first,
               const WeightPointers& second, void* y, const std::function<void()>& meanwhile = {});

 private:
  void make_lists();

  Device* device_;
  RowCaster caster_;  // empty unless the cast is a step before dispatch
  Tensor cast_rows_;
  std::unique_ptr<Exchange> exchange_;
  Tensor list_memory_;  // low-latency mode
  RowLists lists_;
};

}  // namespace moebench
