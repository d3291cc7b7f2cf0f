// The router's GEMM for many tokens on Hopper. Each warpgroup multiplies 64 tokens by all of the tile's experts, and
// one further warp fills a ring of stages by TMA, which reads zeros outside the operands.
#include "kernels/common/detail/launch.cuh"
#include "kernels/gemm/detail/tensor_map.hpp"
#include "kernels/gemm/detail/wgmma.cuh"
#include "kernels/routing/detail/router_gemm.hpp"

namespace moebench::kernels {
namespace {

struct RouterMaps {
  CUtensorMap x;
  CUtensorMap weights;
};

template <typename T, int kTokens, int kColumns>
class WgmmaRouterBlock {
 public:
  static constexpr int kMathWarps = kTokens / kRowsPerWarp;
  static constexpr int kThreads = (kMathWarps + 1) * kWarpSize;
  static constexpr int kStages = 192 * 1024 / ((kTokens + kColumns) * 2 * kRouterDepth);

  struct alignas(1024) Ring {
    struct Stage {
      std::uint16_t x[kTokens][kRouterDepth];
      std::uint16_t weights[kColumns][kRouterDepth];
    } stages[kStages];
    std::uint64_t full[kStages];
    std::uint64_t free[kStages];
  };

  __device__ WgmmaRouterBlock(const RouteArgs& args, Ring& ring)
      : args_(args),
        ring_(ring),
        first_token_(blockIdx.x / ceil_div(args.product_pitch(), kColumns) * kTokens),
        first_column_(blockIdx.x % ceil_div(args.product_pitch(), kColumns) * kColumns),
        steps_{ceil_div(args.gemm.hidden, kRouterDepth), args.product_parts} {}

  __device__ __forceinline__ void set_up(const RouterMaps& maps) const {
    if (threadIdx.x < kStages) {
      mbarrier_init(shared_address(ring_.full + threadIdx.x), 1);
      mbarrier_init(shared_address(ring_.free + threadIdx.x), kMathWarps);
      fence_async_shared();
      prefetch_tensor_map(threadIdx.x % 2 == 0 ? maps.x : maps.weights);
    }
    // The weights come from HBM, and with few tokens their latency would be most of the time.
    const int first = steps_.first(blockIdx.y) * kRouterDepth;
    const int count = min(steps_.count(blockIdx.y) * kRouterDepth, args_.gemm.hidden - first);
    const int row = first_column_ + threadIdx.x;
    if (first_token_ == 0 && threadIdx.x < kColumns && row < args_.product_columns()) {
      prefetch_to_l2(static_cast<const T*>(args_.gemm.weights) + std::int64_t{row} * args_.gemm.hidden + first,
                     2 * count);
    }
    __syncthreads();
  }

  __device__ __forceinline__ void load(const RouterMaps& maps) const {
    for (int step = 0; step < steps_.count(blockIdx.y); ++step) {
      const int stage = step % kStages;
      const int k = (steps_.first(blockIdx.y) + step) * kRouterDepth;
      const unsigned full = shared_address(ring_.full + stage);
      if (step >= kStages) mbarrier_wait(shared_address(ring_.free + stage), (step / kStages + 1) % 2);
      if (!elect_one()) continue;
      mbarrier_arrive_expecting(full, sizeof(typename Ring::Stage));
      load_box(shared_address(ring_.stages[stage].x), maps.x, {k, first_token_, 0}, full);
      load_box(shared_address(ring_.stages[stage].weights), maps.weights, {k, first_column_, 0}, full);
    }
  }

  __device__ __forceinline__ void multiply(int warp, float* products) const {
    float sums[kColumns / 2];
    const int steps = steps_.count(blockIdx.y);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      const int stage = step % kStages;
      const std::uint64_t x = swizzled_tile(shared_address(ring_.stages[stage].x[warp / 4 * 64]));
      const std::uint64_t weights = swizzled_tile(shared_address(ring_.stages[stage].weights));
      mbarrier_wait_briefly(shared_address(ring_.full + stage), step / kStages % 2);
      wgmma_fence();
#pragma unroll
      for (int k = 0; k < kRouterDepth; k += 16)
        wgmma<T, kColumns, false>(sums, x + k / 8, weights + k / 8, step > 0 || k > 0);
      wgmma_commit();
      wgmma_wait<1>();
      const unsigned previous = shared_address(ring_.free + (step + kStages - 1) % kStages);
      arrive_in_cluster(previous, step > 0 && lane_index() == 0);
    }
    wgmma_wait<0>();
    pin_registers(sums);
    store(sums, warp, products + std::int64_t{blockIdx.y} * args_.tokens * args_.product_pitch());
  }

 private:
  __device__ __forceinline__ void store(const float (&sums)[kColumns / 2], int warp, float* products) const {
    const int pitch = args_.product_pitch();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const std::int64_t token = first_token_ + warp * kRowsPerWarp + 8 * half + lane_index() / 4;
      float* to = products + token * pitch + first_column_ + lane_index() % 4 * 2;
#pragma unroll
      for (int column = 0; column < kColumns; column += 8) {
        const float* own = sums + column / 2 + 2 * half;
        if (token < args_.tokens && first_column_ + column < pitch)
          *reinterpret_cast<float2*>(to + column) = {own[0], own[1]};
      }
    }
  }

  const RouteArgs& args_;
  Ring& ring_;
  int first_token_;
  int first_column_;
  EvenSplit<int> steps_;
};

template <typename Block>
__global__ void __launch_bounds__(Block::kThreads, 1)
    wgmma_router_gemm(const __grid_constant__ RouteArgs args, const __grid_constant__ RouterMaps maps,
                      float* products) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) std::byte router_ring[];
  const Block block(args, *reinterpret_cast<typename Block::Ring*>(router_ring));
  const int warp = __shfl_sync(kAllLanes, static_cast<int>(threadIdx.x / kWarpSize), 0);
  allow_next_kernel();
  block.set_up(maps);
  wait_for_previous_kernel();
  warp < Block::kMathWarps ? block.multiply(warp, products) : block.load(maps);
#endif
}

template <int kTokens, int kColumns>
cudaError_t launch_tiles(RouteArgs& args, float* products, const Launch& launch) {
  constexpr RouterTile kTile{kTokens, kColumns};
  const RouterGemm& gemm = args.gemm;
  args.product_parts = kTile.parts(args, kRouterBlocks);
  RouterMaps maps{};
  cudaError_t error = describe_matrix(gemm.x, args.tokens, gemm.hidden, kTokens, &maps.x);
  if (error == cudaSuccess)
    error = describe_matrix(gemm.weights, args.product_columns(), gemm.hidden, kColumns, &maps.weights);
  if (error != cudaSuccess) return error;
  return with_16_bit_type(gemm.type, [&](auto zero) {
    using Block = WgmmaRouterBlock<decltype(zero), kTokens, kColumns>;
    const Grid grid{dim3(kTile.count(args), args.product_parts), Block::kThreads, sizeof(typename Block::Ring)};
    return launch_kernel(wgmma_router_gemm<Block>, grid, launch, args, maps, products);
  });
}

}  // namespace

// Large tiles read less, but then need more parts, which the router has to read.
cudaError_t launch_wgmma_router_gemm(RouteArgs& args, float* products, const Launch& launch) {
  const auto suits = [&](RouterTile tile, int most_parts) {
    return args.product_pitch() > tile.columns / 2 && tile.count(args) * most_parts > kRouterBlocks * 3 / 4;
  };
  if (suits(kLargestRouterTile, 2))
    return launch_tiles<kLargestRouterTile.tokens, kLargestRouterTile.columns>(args, products, launch);
  if (suits({128, 128}, args.gemm.hidden > 4096 ? 8 : 1)) return launch_tiles<128, 128>(args, products, launch);
  return launch_tiles<64, 64>(args, products, launch);
}

}  // namespace moebench::kernels
