// What one block of the streaming kernel works on, and the layout of its stages.
#pragma once

#include "kernels/gemm/detail/streaming_shapes.hpp"
#include "kernels/shuffling/detail/block_scan.cuh"

namespace moebench::kernels::streaming {

constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kWarpSize;

// What all formats have in common. A warp takes kWarpRows weight rows, and one slice of a stage's depth.
template <typename T, typename Block, int kWarpRows>
struct BlockLayout {
  using Element = T;  // of A
  static constexpr bool kFp8 = std::is_same_v<T, e4m3>;
  static constexpr int kRows = Block::kRows;
  static constexpr int kTokens = Block::kTokens;
  static constexpr int kRowBytes = 2 * Block::kDepth;  // of A in a stage

  static constexpr int kRowWarps = kRows / kWarpRows;
  static constexpr int kSlices = kWarps / kRowWarps;
  static constexpr int kChunks = kRowBytes / kVectorBytes;
  static constexpr int kRowsPerPass = kThreads / kChunks;
  static constexpr int kTokenPasses = ceil_div(kTokens, kRowsPerPass);
  static constexpr int kBlocksPerSm = kTokens * kWarpRows > 512 ? 2 : 3;  // that the registers must leave room for
  static constexpr int kSumPitch = kRows + 4;  // floats; keeps the accumulators' stores off each other's banks
  static constexpr int kSumBytes = kSlices * kTokens * kSumPitch * sizeof(float);
  static_assert(kChunks % (4 * kSlices) == 0 && kChunks >= 8);

  // Where a chunk of a row lies in a stage, swizzled for ldmatrix.
  __device__ static unsigned place(int row, int chunk) { return (row * kChunks + (chunk ^ (row % 8))) * 16; }

  // The block's columns of C. They begin with a block of scales, so the first may lie below 0.
  __device__ static int tile_columns(const GemmShape& shape) { return shape.gated() ? kRows / 2 : kRows; }
  __device__ static int first_column(const GemmShape& shape) {
    return static_cast<int>(blockIdx.x) * tile_columns(shape) - (kFp8 ? shape.n_offset : 0);
  }

  __device__ static int row_warp() { return threadIdx.x / kWarpSize % kRowWarps; }
  __device__ static int slice() { return threadIdx.x / kWarpSize / kRowWarps; }
};

// Up to kTokens consecutive positions of one expert.
struct Tile {
  int expert;
  int first_position;
  int tokens;
};

// Writes the index-th tile, if there is one, to shared memory, and returns how many there are. Every block works this
// out from the offsets, which costs the one load that reading a table of tiles would.
template <int kTokens>
__device__ int find_tile(const GroupedGemmArgs& args, int index, Tile* tile) {
  __shared__ int warp_tiles[kWarpSize];
  const int lane = threadIdx.x % kWarpSize;
  const auto first_position = [&](int expert) {
    if (args.dense) return expert == 0 ? 0 : args.shape.rows;
    return __ldcg(args.offsets + min(expert, args.shape.experts) * args.offsets_per_expert);
  };
  int total = 0;
  for (int first = 0; first < args.shape.experts; first += kThreads) {
    const int expert = first + threadIdx.x;
    const int begin = first_position(expert);
    const int count = first_position(expert + 1) - begin;
    const int own = ceil_div(count, kTokens);
    int before[1] = {own};
    block_exclusive_sums(before, warp_tiles);
    const int within = index - total - before[0];
    if (within >= 0 && within < own) *tile = {expert, begin + within * kTokens, min(kTokens, count - within * kTokens)};
    total += __reduce_add_sync(kAllLanes, lane < kWarps ? warp_tiles[lane] : 0);
    __syncthreads();
  }
  return total;
}

__device__ __forceinline__ int row_of(const GroupedGemmArgs& args, RowOf kind, int position) {
  if (kind == RowOf::sorted) return position;
  const int pair = __ldcg(args.sorted_pairs + position);
  return kind == RowOf::pair ? pair : pair / args.top_k;
}

// Where a token's result goes, and the factor on its input.
struct Destination {
  int row;
  float scale;
};

__device__ __forceinline__ Destination destination_of(const GroupedGemmArgs& args, int position) {
  const float scale = args.pair_scales == nullptr ? 1 : __ldcg(args.pair_scales + row_of(args, RowOf::pair, position));
  return {row_of(args, args.c_rows, position), scale};
}

}  // namespace moebench::kernels::streaming
