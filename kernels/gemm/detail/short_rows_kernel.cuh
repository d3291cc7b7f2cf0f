// How the kernels for short weight rows deal tiles and columns to blocks. `Rows` does one block's work.
#pragma once

#include <algorithm>

#include "kernels/common/detail/launch.cuh"
#include "kernels/gemm/detail/streaming_tile.cuh"

namespace moebench::kernels::streaming {

// The grid has blocks for the most tiles that there can be. Neighbouring blocks share a tile's columns.
template <typename Rows>
__global__ void __launch_bounds__(kThreads, Rows::kBlocksPerSm)
    short_rows_kernel(const __grid_constant__ GroupedGemmArgs args, int block_columns, bool chained) {
  __shared__ Tile tile;
  __shared__ typename Rows::Memory memory;
  if (!chained && !args.beside) wait_for_previous_kernel();
  allow_next_kernel();
  const unsigned column_tiles = ceil_div(args.shape.n, block_columns);
  const int index = blockIdx.x / column_tiles;
  const int first_column = blockIdx.x % column_tiles * block_columns;
  if (index < find_tile<kShortRowTokens>(args, index, &tile)) {
    Rows(args, Tile{tile}, first_column, min(first_column + block_columns, args.shape.n), memory).run();
  }
  if (blockIdx.x == 0) wait_for_previous_kernel();  // this kernel must not end before that one
}

template <typename Rows>
cudaError_t launch_with_short_rows(const GroupedGemmArgs& args, int block_columns, std::size_t shared_bytes,
                                   bool chained, const Launch& launch) {
  const GemmShape& shape = args.shape;
  const int experts = std::min(shape.experts, shape.rows);
  const std::int64_t blocks =
      std::int64_t{experts + (shape.rows - experts) / kShortRowTokens} * ceil_div(shape.n, block_columns);
  if (blocks > INT32_MAX) return cudaErrorInvalidValue;
  return launch_kernel(short_rows_kernel<Rows>, {static_cast<unsigned>(blocks), kThreads, shared_bytes}, launch, args,
                       block_columns, chained);
}

}  // namespace moebench::kernels::streaming
