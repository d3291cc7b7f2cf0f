// The baseline of a block's dense stages: one tuned cuBLASLt call for each GEMM.
#pragma once

#include <map>
#include <memory>

#include "layer/gpu/gpu_dense_stages.hpp"
#include "layer/gpu/unfused_experts.hpp"

namespace moebench {

class CublasDenseStages final : public GpuDenseStages {
 public:
  // `weights` are ours. It brings them into cuBLASLt's form, and tunes.
  CublasDenseStages(Gpu& gpu, const LayerWorkload& workload, const DenseWeights& weights);
  static SkipReason unsupported(Device& device, const LayerWorkload& workload, const std::vector<Stage>& stages);

  RouterOperands with_gemm(RouterOperands router, int set) override;
  void shared(const void* x, void* y, int set) override;
  void poison() override;
  Fields details() const override;

 private:
  void multiply(Stage stage, const void* rows, void* out, int set) override;
  void add_gemm(Stage stage);

  std::map<Stage, LtGemms> gemms_;
  Tensor router_products_;
  std::unique_ptr<UnfusedExperts> shared_;
};

}  // namespace moebench
