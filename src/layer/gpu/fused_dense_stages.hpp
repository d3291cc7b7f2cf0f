// A block's dense stages by our kernels.
#pragma once

#include <optional>

#include "layer/gpu/fused_experts.hpp"
#include "layer/gpu/gpu_dense_stages.hpp"

namespace moebench {

class FusedDenseStages final : public GpuDenseStages {
 public:
  FusedDenseStages(Gpu& gpu, const LayerWorkload& workload, const DenseWeights& weights);

  RouterOperands with_gemm(RouterOperands router, int set) override;
  void shared(const void* x, void* y, int set) override;
  void route_and_enqueue(LocalExperts& experts, const RouterOperands& router, const ExpertOperands& operands,
                         void* shared_y, int set) override;
  void poison() override;
  Fields details() const override;

 private:
  void multiply(Stage projection, const void* rows, void* out, int set) override;
  kernels::GemmShape shape_of(Stage projection) const;
  kernels::MoeArgs shared_args(const void* x, void* y, int set) const;

  Tensor router_workspace_, gemm_workspace_;
  std::optional<FusedExperts> shared_;
};

}  // namespace moebench
