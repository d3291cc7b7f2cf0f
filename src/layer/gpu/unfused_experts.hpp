// The baseline: sort, gather the rows, cuBLASLt for each expert, the activation, cuBLASLt again, and the weighted sum.
// With fp8 the router's launch casts the tokens, and the activation's kernel its results. That kernel adds the first
// bias, and cuBLASLt the second.
//
// cuBLAS needs each expert's number of rows on the host. The baseline is given them in advance, which no real layer
// would be, so that it too runs as one graph without a synchronisation.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/moe/moe_layer.hpp"
#include "layer/gpu/cublas_gemm.hpp"
#include "layer/gpu/gpu_cast.hpp"

namespace moebench {

class UnfusedExperts final : public LocalExperts {
 public:
  // `offsets` are those that the sort will find.
  UnfusedExperts(Gpu& gpu, const LayerWorkload& workload, const std::vector<std::int32_t>& offsets);

  static SkipReason unsupported(Device& device, const LayerWorkload& workload);
  // Without the rows that pad fp8.
  static double workspace_bytes(const LayerWorkload& workload, int rank, std::int64_t pairs);

  // Chooses cuBLASLt's algorithms and streams for these weights, which are BaselineWeights here and in each call.
  void tune(const WeightTensors& first_weights, const WeightTensors& second_weights);

  void enqueue(const RoutedRows& routed, const ExpertOperands& operands) override;
  void route_and_enqueue(const RouterOperands& router, const ExpertOperands& operands) override;
  // For a workload of one expert, which needs no sort and no sum. With fp8, y has padded_shared_rows.
  void enqueue_dense(const ExpertOperands& operands);
  void poison() override;
  Fields details() const override;

 private:
  kernels::SortPairsArgs sort_args(const RoutedRows& routed) const;
  // Has no rows if there is nothing to cast; else `operands` now point at its output.
  kernels::QuantizeArgs cast_of_x(const RoutedRows& routed, ExpertOperands& operands) const;
  // From the gather to the second GEMM.
  void enqueue_experts(const ExpertOperands& operands, std::int64_t tokens, const SortedOrder& order,
                       const float* pair_scales);
  // The same without the gather. `pairs` are those of the rows, for their scales.
  void enqueue_gemms(const void* a, const ExpertOperands& operands, const float* pair_scales, const std::int32_t* pairs,
                     void* c);
  void enqueue_sorted(const RoutedRows& routed, const ExpertOperands& operands);

  Gpu* gpu_;
  kernels::MoeArgs args_;
  int pairs_;
  double workspace_bytes_;
  GpuCast token_cast_, middle_cast_;
  Tensor cast_x_;
  Tensor sort_workspace_, sorted_pairs_, sorted_tokens_, positions_;
  Tensor rows_;  // the gathered inputs, and later the experts' outputs
  Tensor sums_, middle_;
  std::optional<CublasGemm> first_, second_;  // absent without pairs
};

}  // namespace moebench
