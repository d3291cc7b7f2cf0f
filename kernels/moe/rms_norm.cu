// A block to a row. It reads the row twice, the second time from the L1.
#include "kernels/moe/rms_norm.hpp"

#include <algorithm>

#include "kernels/common/arithmetic.hpp"
#include "kernels/common/detail/launch.cuh"
#include "kernels/common/detail/vector.cuh"

namespace moebench::kernels {
namespace {

constexpr int kMostNormThreads = 512;

template <typename T, int kCount>
__global__ void __launch_bounds__(kMostNormThreads) rms_norm_kernel(const RmsNormArgs args) {
  using Piece = Elements<T, kCount>;
  __shared__ float of_warps[kMostNormThreads / kWarpSize];
  const int pieces = args.width / kCount;
  const std::int64_t first = std::int64_t{blockIdx.x} * pieces;
  const Piece* row = static_cast<const Piece*>(args.rows) + first;
  allow_next_kernel();
  wait_for_previous_kernel();
  float squares = 0;
  for (int i = threadIdx.x; i < pieces; i += blockDim.x) {
    const Piece piece = row[i];
#pragma unroll
    for (const T value : piece.at) squares = fmaf(static_cast<float>(value), static_cast<float>(value), squares);
  }
  of_warps[threadIdx.x / kWarpSize] = sum_of_warp(squares);
  __syncthreads();
  squares = sum_of_warp(lane_index() < blockDim.x / kWarpSize ? of_warps[lane_index()] : 0);
  const float factor = rsqrtf(squares / args.width + args.epsilon);
  for (int i = threadIdx.x; i < pieces; i += blockDim.x) {
    const Piece weights = static_cast<const Piece*>(args.weights)[i];
    Piece piece = row[i];
#pragma unroll
    for (int j = 0; j < kCount; ++j) {
      piece.at[j] = static_cast<T>(static_cast<float>(piece.at[j]) * factor * static_cast<float>(weights.at[j]));
    }
    static_cast<Piece*>(args.out)[first + i] = piece;
  }
}

}  // namespace

cudaError_t rms_norm(const RmsNormArgs& args, const Launch& launch) {
  if (args.tokens < 0 || args.width < 1) return cudaErrorInvalidValue;
  if (args.tokens == 0) return cudaSuccess;
  return with_16_bit_type(args.type, [&](auto zero) {
    using T = decltype(zero);
    constexpr int kWide = kPerVector<T>;
    const bool wide = args.width % kWide == 0 && aligned_16(args.rows, args.weights, args.out);
    const int threads = std::min(round_up(wide ? args.width / kWide : args.width, kWarpSize), kMostNormThreads);
    return launch_kernel(wide ? rms_norm_kernel<T, kWide> : rms_norm_kernel<T, 1>, {dim3(args.tokens), dim3(threads)},
                         launch, args);
  });
}

}  // namespace moebench::kernels
