// What one rank computes of a layer, on either device, as the owner of its workspace.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>

#include "kernels/dispatch/layout.hpp"
#include "layer/weight_pointers.hpp"
#include "layer/workload.hpp"
#include "results/record.hpp"

namespace moebench::kernels {
class MoeBands;
}

namespace moebench {

// All pointers here are into the device's memory.
struct ExpertOperands {
  const void* x = nullptr;  // [rows, hidden]
  WeightPointers first;
  WeightPointers second;
  void* y = nullptr;   // [rows, hidden]; may be `x`
  int cast_pitch = 0;  // not 0 if `x` has been cast to fp8 already: the bytes from row to row
  // Optional: rows [rows, hidden] that are added to y, and a weight for each.
  const void* addend = nullptr;
  const float* addend_weights = nullptr;
  kernels::MoeBands* bands = nullptr;  // in place of `y`; only our kernels take it
};

struct RouterOperands {
  const Layer* layer = nullptr;  // on the host
  std::int64_t tokens = 0;
  const float* logits = nullptr;  // [tokens, experts]
  const float* bias = nullptr;    // [experts]
  std::int32_t* ids = nullptr;    // out: [tokens, top_k]
  float* weights = nullptr;       // out: [tokens, top_k]

  // With the router's GEMM, whose products are added to `logits`. The fields are those of kernels::RouteArgs.
  const void* x = nullptr;
  const float* logit_bias = nullptr;
  float* final_logits = nullptr;
  float* shared_weights = nullptr;
  int shared_experts = 0;  // further columns of `ids` and `weights`
  // DenseStages::with_gemm sets either the products, or what the router needs to work them out.
  const float* products = nullptr;  // [tokens, router_rows]
  DType dtype = DType::bf16;
  const void* gemm_weights = nullptr;
  void* workspace = nullptr;
};

struct RoutedRows {
  const std::int32_t* ids = nullptr;    // [rows, top_k], counted from the rank's first expert; -1 for none
  const float* weights = nullptr;       // [rows, top_k]
  const std::int32_t* count = nullptr;  // of the rows; null for all of the workload's tokens
};

class LocalExperts {
 public:
  virtual ~LocalExperts() = default;

  virtual void enqueue(const RoutedRows& routed, const ExpertOperands& operands) = 0;
  // Runs the router first.
  virtual void route_and_enqueue(const RouterOperands& router, const ExpertOperands& operands) = 0;
  // On the rows of a low-latency dispatch, which are `operands.x`; see kernels::moe_listed_experts. Baselines lack it.
  virtual void enqueue_listed(const kernels::RowLists& /*lists*/, const ExpertOperands& /*operands*/) {
    throw std::logic_error("these experts cannot read a dispatch's bins");
  }
  // Promises that every later call has these bands, which need less workspace.
  virtual void keep_to(const kernels::MoeBands& /*bands*/) {}
  // Promises that every later call runs as a dense stage, or beside one, which only the GEMMs can.
  virtual void keep_to_gemms() {}
  // Poisons what passes between the stages, so that no call can live on an earlier one's results.
  virtual void poison() {}
  virtual Fields details() const = 0;
};

// Casts packed 16-bit rows to fp8 rows that lie `pitch` bytes apart, a multiple of 16.
using RowCaster = std::function<void(const void* rows, std::int64_t count, void* cast_rows, int pitch)>;

// The allreduce of a tensor-parallel layer, of its reduced_elements.
using AllReduce = std::function<void(const void* partial_sums, void* y)>;

}  // namespace moebench
