// Kernel launches, with programmatic dependent launch where the GPU has it.
//
// A kernel started by `launch_kernel` may begin before the previous kernel of its stream has ended. So a thread calls
// `wait_for_previous_kernel()` before it touches global memory, unless its caller's promise makes that access safe.
#pragma once

#include <cuda_runtime.h>

#include <utility>

#include "kernels/common/launch.hpp"

namespace moebench::kernels {

__device__ __forceinline__ void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Lets the next kernel's blocks become resident. One thread's call counts for its whole block. On a shared GPU those
// blocks could take the room that another rank needs, so where a kernel waits for other ranks, no thread calls this
// before the blocks that its own block waits for are known to have started.
__device__ __forceinline__ void allow_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

struct Grid {
  dim3 blocks;
  dim3 threads;
  std::size_t shared_bytes = 0;
  unsigned cluster = 1;      // blocks along x; above 1 only if the Launch allows clusters
  bool cooperative = false;  // all blocks start together or none does, so they may wait for each other
};

template <typename... Parameters, typename... Arguments>
cudaError_t launch_kernel(void (*kernel)(Parameters...), const Grid& grid, const Launch& launch,
                          Arguments&&... arguments) {
  constexpr std::size_t kSharedBytesWithoutOptIn = 32 * 1024;  // of 48 KB, leaving room for static arrays
  if (grid.shared_bytes > kSharedBytesWithoutOptIn) {
    // The limit is only ever raised, since a graph may still hold a larger launch of this kernel.
    const int wanted = static_cast<int>(grid.shared_bytes);
    cudaFuncAttributes current{};
    cudaError_t error = cudaFuncGetAttributes(&current, kernel);
    if (error == cudaSuccess && current.maxDynamicSharedSizeBytes < wanted) {
      error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, wanted);
    }
    if (error != cudaSuccess) return error;
  }
  cudaLaunchAttribute attributes[3]{};
  cudaLaunchConfig_t config{grid.blocks, grid.threads, grid.shared_bytes, launch.stream, attributes, 0};
  if (launch.allows_dependent_launch()) {
    attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  if (grid.cluster > 1) {
    attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
    attributes[config.numAttrs++].val.clusterDim = {grid.cluster, 1, 1};
  }
  if (grid.cooperative) {
    attributes[config.numAttrs].id = cudaLaunchAttributeCooperative;
    attributes[config.numAttrs++].val.cooperative = 1;
  }
  return cudaLaunchKernelEx(&config, kernel, std::forward<Arguments>(arguments)...);
}

}  // namespace moebench::kernels
