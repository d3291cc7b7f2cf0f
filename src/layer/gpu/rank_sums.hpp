// The modes of the tensor-parallel layer by our kernels.
#pragma once

#include <memory>

#include "layer/tensor_parallel.hpp"
#include "runtime/gpu/gpu.hpp"

namespace moebench {

// Collective.
std::unique_ptr<RankSum> gpu_rank_sum(Gpu& gpu, const LayerWorkload& workload, SumMode mode);
double gemm_rs_bytes(const LayerWorkload& workload);

}  // namespace moebench
