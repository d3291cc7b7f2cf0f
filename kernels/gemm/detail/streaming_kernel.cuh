// A grouped GEMM for experts that have few rows, whose time is that of reading their weights once.
//
// A block takes up to kTokens rows of one expert and kRows rows of its weights. The weights are the 16-row operand of
// mma.sync and the tokens the 8-column one, so an expert with one token wastes little. All eight warps copy, through a
// ring of cp.async stages, and all multiply: each takes some weight rows and one slice of the stage's depth, and the
// slices are added at the end. Blocks are small and several share a multiprocessor, so the hardware's scheduler
// balances them and one block's start is hidden behind the others' loads.
//
// The format's part is in streaming_plain.cuh and streaming_4_bit.cu.
#pragma once

#include <algorithm>

#include "kernels/common/detail/async_copy.cuh"
#include "kernels/common/detail/launch.cuh"
#include "kernels/gemm/detail/streaming_epilogue.cuh"

namespace moebench::kernels::streaming {

// Waits until at most `pending` groups of copies are under way.
__device__ __forceinline__ void wait_for_copies(int pending) {
  static_assert(kMostStages == 6);
  if (pending == 1) return cp_async_wait<1>();
  if (pending == 2) return cp_async_wait<2>();
  if (pending == 3) return cp_async_wait<3>();
  if (pending == 4) return cp_async_wait<4>();
  cp_async_wait<0>();
}

template <typename S>
__device__ void compute_tile(const GroupedGemmArgs& args, const Tile& tile, int stages, int parity, std::byte* ring) {
  const auto stage_at = [base = shared_address(ring)](int stage) { return base + stage * S::kStageBytes; };
  static_assert(S::kSumBytes <= 2 * S::kStageBytes);
  typename S::Loader loader(args, tile);
  const int steps = loader.steps();

  loader.ask_for_tokens(args, tile);
  // The weights do not depend on the previous kernel, so they are on their way while it ends.
  for (int step = 0; step < min(stages - 1, steps); ++step) loader.copy_weights(stage_at(step), step);
  loader.find_tokens(args, tile);
  if (!args.beside) wait_for_previous_kernel();
  for (int step = 0; step < stages - 1; ++step) {
    if (step < steps) loader.copy_tokens(stage_at(step), step);
    cp_async_commit();
  }
  const Epilogue<S> epilogue(args, tile);

  typename S::Accumulator accumulator(args.shape);
  for (int step = 0, full = 0, free = stages - 1; step < steps; ++step) {
    wait_for_copies(stages - 2);
    __syncthreads();
    if (const int ahead = step + stages - 1; ahead < steps) {
      loader.copy_weights(stage_at(free), ahead);
      loader.copy_tokens(stage_at(free), ahead);
    }
    cp_async_commit();
    accumulator.multiply(ring + full * S::kStageBytes, tile.tokens);
    free = full;
    full = full + 1 == stages ? 0 : full + 1;
  }
  __syncthreads();
  accumulator.store(reinterpret_cast<float*>(ring));
  __syncthreads();
  epilogue.run(reinterpret_cast<float*>(ring), parity);
}

// Blocks along x share the output's columns and blocks along y the tiles.
template <typename S>
__global__ void __launch_bounds__(kThreads, S::kBlocksPerSm)
    streaming_gemm_kernel(const __grid_constant__ GroupedGemmArgs args, int stages, bool chained) {
  extern __shared__ __align__(128) std::byte ring[];
  __shared__ Tile tile;
  // The next kernel starts only once the groups are written, which is what `chained` and `beside` rely on.
  if (!chained && !args.beside) wait_for_previous_kernel();
  allow_next_kernel();
  int index = blockIdx.y;
  for (int tiles = index + 1, parity = 0; index < tiles; index += gridDim.y, parity ^= 1) {
    tiles = find_tile<S::kTokens>(args, index, &tile);
    if (index < tiles) compute_tile<S>(args, Tile{tile}, stages, parity, ring);
  }
  if (blockIdx.x == 0 && blockIdx.y == 0) wait_for_previous_kernel();  // this kernel must not end before that one
}

// The sums take the ring's place at the end.
inline Grid grid_for(const GroupedGemmArgs& args, const StreamingTactic& tactic, std::size_t sum_bytes) {
  constexpr int kMostBlocksInY = 65535;
  const GemmShape& shape = args.shape;
  const int cluster = args.casts_c && shape.c_row().by_block() ? blocks_per_scale(shape, tactic) : 1;
  const int column_tiles = ceil_div(shape.n + shape.n_offset, tactic.rows / shape.matrices());
  // A block for the first tile of every expert that can have one; they also take the tiles beyond those.
  const int tiles = std::max(std::min(shape.experts, shape.rows), ceil_div(shape.rows, tactic.tokens));
  const dim3 blocks(round_up(column_tiles, cluster), std::min(tiles, kMostBlocksInY));
  return {blocks, kThreads, std::max(used_ring_bytes(shape, tactic), sum_bytes), static_cast<unsigned>(cluster)};
}

template <template <typename, typename> typename Shape, typename T, typename Blocks>
cudaError_t launch_as(const GroupedGemmArgs& args, const StreamingTactic& tactic, bool chained, const Launch& launch) {
  cudaError_t error = cudaErrorInvalidValue;
  Blocks::visit(tactic, [&](auto block) {
    using S = Shape<T, decltype(block)>;
    error = launch_kernel(streaming_gemm_kernel<S>, grid_for(args, tactic, S::kSumBytes), launch, args, tactic.stages,
                          chained);
  });
  return error;
}

}  // namespace moebench::kernels::streaming
