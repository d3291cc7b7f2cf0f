// The rows of the router GEMM's operands, which may have any length and alignment.
#pragma once

#include "kernels/common/detail/vector.cuh"
#include "kernels/routing/route.hpp"

namespace moebench::kernels {

__device__ __forceinline__ bool has_aligned_rows(const RouterGemm& gemm) {
  const auto addresses = reinterpret_cast<std::uintptr_t>(gemm.x) | reinterpret_cast<std::uintptr_t>(gemm.weights);
  return addresses % kVectorBytes == 0 && gemm.hidden % 8 == 0;
}

__device__ __forceinline__ const std::uint16_t* operand_row(const RouterGemm& gemm, const void* matrix, int row) {
  return static_cast<const std::uint16_t*>(matrix) + std::int64_t{row} * gemm.hidden;
}

// Eight values from `k` on, with zeros past the row's end.
template <bool kAligned>
__device__ __forceinline__ uint4 load_eight(const RouterGemm& gemm, const std::uint16_t* row, int k) {
  if constexpr (kAligned) {
    return k < gemm.hidden ? __ldcg(reinterpret_cast<const uint4*>(row + k)) : uint4{};
  } else {
    return load_elements(row, k, gemm.hidden);
  }
}

}  // namespace moebench::kernels
