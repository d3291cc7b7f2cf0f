// The summing GEMM's kernel. A block has a multiprocessor to itself.
//
//   8 warps        hold the chunk, multiply it by each slab and store the rows: detail/summing_math.cuh
//   4 or 8 warps   load the slabs: detail/summing_loaders.cuh
//   10 warps       add up the rows of the block's tokens: detail/summing_sums.cuh
//   2 warps        tell the other blocks of a stored band, and wait for theirs: detail/summing_bands.cuh
#include "kernels/common/detail/launch.cuh"
#include "kernels/moe/detail/summing_bands.cuh"
#include "kernels/moe/detail/summing_loaders.cuh"
#include "kernels/moe/detail/summing_math.cuh"
#include "kernels/moe/detail/summing_schedule.cuh"
#include "kernels/moe/detail/summing_sums.cuh"

namespace moebench::kernels {
namespace {

// `Weights` is the layer's type, e4m3, or a decoder.
template <typename T, typename Weights>
constexpr SlabKind kKindOf = std::is_same_v<Weights, T>      ? SlabKind::plain
                             : std::is_same_v<Weights, e4m3> ? SlabKind::fp8
                                                             : SlabKind::expanded;

constexpr int loading_warps(SlabKind kind) {
  return kind == SlabKind::expanded ? kExpandingWarps : kCopyingWarps;
}
constexpr int summing_threads(SlabKind kind) {
  return (kMathWarps + loading_warps(kind) + kAddingWarps + 2) * kWarpSize;
}

// Calls `function` with the number as a constant.
template <int kBoxes = 1, typename Function>
__device__ __forceinline__ void with_boxes(int boxes, Function&& function) {
  if constexpr (kBoxes < kMostBoxes) {
    if (boxes > kBoxes) return with_boxes<kBoxes + 1>(boxes, function);
  }
  function(std::integral_constant<int, kBoxes>{});
}

template <typename T, typename Weights>
__global__ void __launch_bounds__(summing_threads(kKindOf<T, Weights>), 1)
    summing_kernel(const __grid_constant__ SummingPlan plan) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  constexpr SlabKind kKind = kKindOf<T, Weights>;
  constexpr bool kFp8 = kKind == SlabKind::fp8;
  constexpr int kFirstAddingWarp = kMathWarps + loading_warps(kKind);
  constexpr int kAnnouncingWarp = kFirstAddingWarp + kAddingWarps;
  extern __shared__ __align__(1024) std::byte summing_memory[];
  const SummingBlock block{plan, summing_memory};
  const int warp = __shfl_sync(kAllLanes, static_cast<int>(threadIdx.x / kWarpSize), 0);
  if (threadIdx.x == 0) block.set_up_barriers(loading_warps(kKind) * kWarpSize);
  block.clear_slabs();
  wait_for_previous_kernel();
  const SummingSchedule schedule(block);
  schedule.load_offsets();
  __syncthreads();
  const TokenSums<T> sums(block);
  warp == 0 ? schedule.list_work() : sums.load_choices(threadIdx.x - kWarpSize, blockDim.x - kWarpSize);
  __syncthreads();

  // With fp8 the math warps need more registers than each thread starts with, and with 4 bits the loaders do.
  if (warp < kMathWarps) {
    if constexpr (kFp8) take_registers<104>();
    if constexpr (kKind == SlabKind::expanded) give_up_registers<64>();
    with_boxes(plan.layout.boxes, [&](auto boxes) { SummingMathWarp<T, kKind, boxes>(block, warp).run(); });
  } else if (warp < kFirstAddingWarp) {
    if constexpr (kFp8) give_up_registers<56>();
    if constexpr (kKind == SlabKind::expanded) take_registers<80>();
    with_boxes(plan.layout.boxes, [&](auto boxes) {
      using Slabs =
          std::conditional_t<kKind == SlabKind::expanded, PackedSlabs<Weights, boxes>, PlainSlabs<kFp8, boxes>>;
      load_slabs<Slabs>(block, threadIdx.x - kMathThreads);
    });
  } else {
    if constexpr (kFp8) give_up_registers<72>();
    if (warp < kAnnouncingWarp) {
      sums.run(warp - kFirstAddingWarp);
    } else if (lane_index() == 0) {
      warp == kAnnouncingWarp ? announce_bands(block) : await_bands(block);
    }
  }
#endif
}

}  // namespace

cudaError_t launch_summing_kernel(const SummingPlan& plan, const Launch& launch) {
  const WeightFormat& format = plan.gemm.shape.format;
  return with_16_bit_type(plan.gemm.type, [&](auto zero) {
    using T = decltype(zero);
    const auto run = [&](auto weights) {
      using Weights = typename decltype(weights)::Type;
      const Grid grid{static_cast<unsigned>(plan.layout.chunks.blocks), summing_threads(kKindOf<T, Weights>),
                      static_cast<std::size_t>(plan.layout.bytes), 1, true};
      return launch_kernel(summing_kernel<T, Weights>, grid, launch, plan);
    };
    if (format.four_bit()) return with_decoder<T>(format, run);
    return format.fp8() ? run(TypeTag<e4m3>{}) : run(TypeTag<T>{});
  });
}

}  // namespace moebench::kernels
