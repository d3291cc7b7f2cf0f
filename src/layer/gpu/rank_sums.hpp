// The modes of the tensor-parallel layer by our kernels.
#pragma once

#include <memory>

#include "layer/tensor_parallel.hpp"
#include "runtime/gpu/gpu.hpp"

namespace moebench {

// Both are collective.
std::unique_ptr<RankSum> gpu_rank_sum(Gpu& gpu, const LayerWorkload& workload, SumMode mode);
bool has_room_for_gemm_rs(Gpu& gpu, const LayerWorkload& workload);

}  // namespace moebench
