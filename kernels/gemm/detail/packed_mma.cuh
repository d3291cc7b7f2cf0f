// One pack of 4-bit weights times eight tokens, by mma.sync.
#pragma once

#include "kernels/gemm/detail/decoders.cuh"
#include "kernels/gemm/detail/mma.cuh"

namespace moebench::kernels {

// Starts to copy `values` of a row of A to shared memory, as a whole number of packs: the places before and after them
// get zeros. Their number and the layout's lead are multiples of 8.
__device__ __forceinline__ void start_packed_row_copy(std::byte* to, const void* row, int values,
                                                      const PackedWeights& layout, int thread, int threads) {
#pragma unroll 1
  for (int at = thread * kVectorBytes; at < layout.input_bytes(); at += threads * kVectorBytes) {
    const auto byte = static_cast<unsigned>(at - 2 * layout.lead());
    const bool inside = byte < static_cast<unsigned>(2 * values);
    cp_async_16(shared_address(to + at), static_cast<const char*>(row) + (inside ? byte : 0),
                inside ? kVectorBytes : 0);
  }
}

// `inputs` are the tokens' 32 values as load_matrices gives them. sums[2r + i] belongs to the lane's own row r, and to
// token 2 (lane % 4) + i.
template <typename T>
__device__ __forceinline__ void multiply_pack(float (&sums)[8], const uint4 (&weights)[4], const uint4& inputs) {
#pragma unroll
  for (int word = 0; word < 4; ++word) {
    mma<T>(sums + word % 2 * 4, weights[word], word < 2 ? inputs.x : inputs.z, word < 2 ? inputs.y : inputs.w);
  }
}

}  // namespace moebench::kernels
