// A block's dense stages as plain loops in fp32.
#pragma once

#include <memory>
#include <vector>

#include "layer/dense_stages.hpp"

namespace moebench {

class CpuDenseStages final : public DenseStages {
 public:
  CpuDenseStages(Device& device, const LayerWorkload& workload, const DenseWeights& weights);

  RouterOperands with_gemm(RouterOperands router, int set) override;
  void shared(const void* x, void* y, int set) override;
  void add(const void* rows, const void* addend, const float* weights, void* y) override;

 private:
  void normalize(const void* rows, const void* weights, void* out) override;
  void multiply(Stage projection, const void* rows, void* out, int set) override;
  std::vector<float> products(Stage stage, const void* rows, int set) const;

  std::unique_ptr<LocalExperts> shared_;
  std::vector<float> router_products_;
};

}  // namespace moebench
