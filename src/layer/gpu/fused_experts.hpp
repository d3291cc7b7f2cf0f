// A rank's part of a layer by our kernels.
#pragma once

#include "kernels/moe/moe_layer.hpp"
#include "layer/gpu/gpu_cast.hpp"
#include "layer/local_experts.hpp"
#include "runtime/gpu/gpu.hpp"
#include "runtime/tensor.hpp"

namespace moebench {

class FusedExperts final : public LocalExperts {
 public:
  FusedExperts(Gpu& gpu, const LayerWorkload& workload, const kernels::MoeTactics& tactics);

  void enqueue(const RoutedRows& routed, const ExpertOperands& operands) override;
  void route_and_enqueue(const RouterOperands& router, const ExpertOperands& operands) override;
  void enqueue_listed(const kernels::RowLists& lists, const ExpertOperands& operands) override;
  void keep_to(const kernels::MoeBands& bands) override;
  void keep_to_gemms() override { args_.tactics.gemv = false; }
  void poison() override;
  Fields details() const override;
  kernels::MoeArgs with(const ExpertOperands& operands) const;

 private:
  Gpu* gpu_;
  kernels::MoeArgs args_;
  GpuCast token_cast_, middle_cast_;
  Tensor workspace_;
};

}  // namespace moebench
