// The router's GEMM for many tokens on mma.sync, where wgmma cannot run.
#include "kernels/common/detail/launch.cuh"
#include "kernels/gemm/detail/mma.cuh"
#include "kernels/routing/detail/operand.cuh"
#include "kernels/routing/detail/router_gemm.hpp"

namespace moebench::kernels {
namespace {

constexpr int kRouterThreads = 256;
constexpr int kRouterRingBytes = 64 * 1024;
constexpr int kSide = 64;

// kSide tokens by kSide experts. A stage holds the tokens' rows and then the experts', and the warps are 2 x 4.
template <typename T>
class MmaRouterBlock {
 public:
  __device__ MmaRouterBlock(const RouteArgs& args, std::byte* ring)
      : args_(args),
        ring_(ring),
        first_token_(blockIdx.x / ceil_div(args.product_pitch(), kSide) * kSide),
        first_expert_(blockIdx.x % ceil_div(args.product_pitch(), kSide) * kSide) {}

  template <bool kAligned>
  __device__ __forceinline__ void run(float* products) {
    const EvenSplit<int> split{ceil_div(args_.gemm.hidden, kRouterDepth), args_.product_parts};
    const int first = split.first(blockIdx.y);
    const int steps = split.count(blockIdx.y);
    for (int step = 0; step < kStages - 1; ++step) {
      if (step < steps) copy<kAligned>(step, first + step);
      cp_async_commit();
    }
    for (int step = 0, full = 0, free = kStages - 1; step < steps; ++step) {
      cp_async_wait<kStages - 2>();
      __syncthreads();
      if (step + kStages - 1 < steps) copy<kAligned>(free, first + step + kStages - 1);
      cp_async_commit();
      if (first_expert_ + warp_expert() < args_.product_pitch()) multiply(ring_ + full * kStageBytes);
      free = full;
      full = full + 1 == kStages ? 0 : full + 1;
    }
    store(products + std::int64_t{blockIdx.y} * args_.tokens * args_.product_pitch());
  }

 private:
  static constexpr int kChunks = kRouterDepth / 8;
  static constexpr int kRowsPerPass = kRouterThreads / kChunks;
  static constexpr int kStageBytes = 2 * kSide * kChunks * kVectorBytes;
  static constexpr int kStages = kRouterRingBytes / kStageBytes;
  static constexpr int kSlabs = kSide / 2 / 16;  // of a warp's tokens
  static constexpr int kGroups = kSide / 4 / 8;  // of its experts

  __device__ static int place(int row, int chunk) { return (row * kChunks + (chunk ^ (row % 8))) * kVectorBytes; }
  __device__ static int warp_token() { return threadIdx.x / kWarpSize % 2 * kSlabs * 16; }
  __device__ static int warp_expert() { return threadIdx.x / kWarpSize / 2 * kGroups * 8; }

  // Rows past the ends are zeros.
  template <bool kAligned>
  __device__ __forceinline__ void copy(int stage, int step) const {
    const RouterGemm& gemm = args_.gemm;
    const int k = step * kRouterDepth + threadIdx.x % kChunks * 8;
    const int own_row = threadIdx.x / kChunks;
    std::byte* to = ring_ + stage * kStageBytes + place(own_row, threadIdx.x % kChunks);
#pragma unroll
    for (int row = 0; row < 2 * kSide; row += kRowsPerPass) {
      const int index = (row < kSide ? first_token_ : first_expert_ - kSide) + row + own_row;
      const bool inside = k < gemm.hidden && index < (row < kSide ? args_.tokens : args_.product_columns());
      const std::uint16_t* from = operand_row(gemm, row < kSide ? gemm.x : gemm.weights, inside ? index : 0);
      if constexpr (kAligned) {
        cp_async_16(shared_address(to + place(row, 0)), from + (inside ? k : 0), inside ? kVectorBytes : 0);
      } else {
        *reinterpret_cast<uint4*>(to + place(row, 0)) = inside ? load_eight<false>(gemm, from, k) : uint4{};
      }
    }
  }

  __device__ __forceinline__ void multiply(const std::byte* stage) {
    const int lane = lane_index();
#pragma unroll
    for (int chunk = 0; chunk < kChunks; chunk += 2) {
      uint4 experts[kGroups / 2];
#pragma unroll
      for (int i = 0; i < kGroups / 2; ++i) {
        const int row = kSide + warp_expert() + 16 * i + lane / 16 * 8 + lane % 8;
        experts[i] = load_matrices<false>(stage + place(row, chunk + lane / 8 % 2));
      }
#pragma unroll
      for (int slab = 0; slab < kSlabs; ++slab) {
        const uint4 tokens =
            load_matrices<false>(stage + place(warp_token() + 16 * slab + lane % 16, chunk + lane / 16));
#pragma unroll
        for (int i = 0; i < kGroups / 2; ++i) {
          mma<T>(sums_[slab][2 * i], tokens, experts[i].x, experts[i].y);
          mma<T>(sums_[slab][2 * i + 1], tokens, experts[i].z, experts[i].w);
        }
      }
    }
  }

  __device__ __forceinline__ void store(float* products) const {
#pragma unroll
    for (int i = 0; i < 2 * kSlabs; ++i) {
      const std::int64_t token = first_token_ + warp_token() + 8 * i + lane_index() / 4;
#pragma unroll
      for (int group = 0; group < kGroups; ++group) {
        const int expert = first_expert_ + warp_expert() + 8 * group + lane_index() % 4 * 2;
        if (token >= args_.tokens || expert >= args_.product_pitch()) continue;
        const float* own = sums_[i / 2][group] + i % 2 * 2;
        *reinterpret_cast<float2*>(products + token * args_.product_pitch() + expert) = {own[0], own[1]};
      }
    }
  }

  const RouteArgs& args_;
  std::byte* ring_;
  int first_token_;
  int first_expert_;
  float sums_[kSlabs][kGroups][4] = {};
};

template <typename T, bool kAligned>
__global__ void __launch_bounds__(kRouterThreads, 2)
    router_gemm_kernel(const __grid_constant__ RouteArgs args, float* products) {
  extern __shared__ __align__(128) std::byte ring[];
  allow_next_kernel();
  wait_for_previous_kernel();
  MmaRouterBlock<T>(args, ring).template run<kAligned>(products);
}

}  // namespace

cudaError_t launch_mma_router_gemm(RouteArgs& args, float* products, const Launch& launch) {
  constexpr RouterTile kTile{kSide, kSide};
  const bool aligned = aligned_16(args.gemm.x, args.gemm.weights) && args.gemm.hidden % 8 == 0;
  args.product_parts = kTile.parts(args, 2 * kRouterBlocks);
  return with_16_bit_type(args.gemm.type, [&](auto zero) {
    using T = decltype(zero);
    return launch_kernel(aligned ? router_gemm_kernel<T, true> : router_gemm_kernel<T, false>,
                         {dim3(kTile.count(args), args.product_parts), kRouterThreads, kRouterRingBytes}, launch, args,
                         products);
  });
}

}  // namespace moebench::kernels
