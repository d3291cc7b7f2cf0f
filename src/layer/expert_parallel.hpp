// An expert-parallel layer after its router: dispatch, this rank's experts, and combine.
//
// A token travels once to each rank that has one of its experts. That rank writes the weighted sum of its experts'
// outputs over the row that it received, and combine reads it there.
//
// With fp8 weights a token is cast once, on its own rank, and the first GEMM reads the rows and scales that arrive.
#pragma once

#include <functional>
#include <memory>

#include "comm/exchange.hpp"
#include "layer/local_experts.hpp"
#include "runtime/tensor.hpp"

namespace moebench {

ExchangeShape exchange_shape(const LayerWorkload& workload);

// The buffers of a workload's allreduce or exchange, when `peers` ranks reach each other's memory.
double communication_bytes(const LayerWorkload& workload, int peers);

class ExpertParallel {
 public:
  // Collective. The workload's experts may stand for slots that hold replicas. Without `peer_memory` NCCL carries all
  // rows.
  ExpertParallel(Device& device, const LayerWorkload& workload, bool peer_memory = true);

  // Collective. `own` holds this rank's tokens with ids among all of the workload's experts, and `y` gets their
  // results. `meanwhile` may enqueue other work while the tokens are in flight.
  void enqueue(const DispatchArgs& own, LocalExperts& experts, const WeightPointers& first,
               const WeightPointers& second, void* y, const std::function<void()>& meanwhile = {});

 private:
  RowCaster caster_;  // empty unless the cast is a step before dispatch
  Tensor cast_rows_;
  std::unique_ptr<Exchange> exchange_;
};

}  // namespace moebench
