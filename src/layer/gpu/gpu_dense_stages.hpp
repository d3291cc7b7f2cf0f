// The steps around the dense GEMMs, which our variant and the baseline share.
#pragma once

#include "kernels/moe/rms_norm.hpp"
#include "kernels/moe/weighted_sum.hpp"
#include "layer/dense_stages.hpp"
#include "runtime/gpu/gpu.hpp"

namespace moebench {

class GpuDenseStages : public DenseStages {
 public:
  GpuDenseStages(Gpu& gpu, const LayerWorkload& workload, const DenseWeights& weights)
      : DenseStages(gpu, workload, weights), gpu_(&gpu) {}

  void add(const void* rows, const void* addend, const float* weights, void* y) final {
    const kernels::WeightedSumArgs args{.dtype = workload_.dtype,
                                        .rows = rows,
                                        .out = y,
                                        .tokens = tokens(),
                                        .top_k = 1,
                                        .hidden = static_cast<int>(workload_.layer.model_hidden()),
                                        .addend = addend,
                                        .addend_weights = weights};
    check_cuda(kernels::weighted_sum(args, gpu_->launch()), "adding the shared experts' rows");
  }

 protected:
  Gpu* gpu_;

 private:
  void normalize(const void* rows, const void* weights, void* out) final {
    const kernels::RmsNormArgs args{
        workload_.dtype, rows, weights, out, static_cast<int>(tokens()), static_cast<int>(workload_.layer.hidden),
        kNormEpsilon};
    check_cuda(kernels::rms_norm(args, gpu_->launch()), "launching the norm");
  }
};

}  // namespace moebench
