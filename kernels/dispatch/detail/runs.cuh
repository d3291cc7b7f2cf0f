// Rows that lie in runs whose lengths only the device knows. Each block adds the lengths up, and then all warps of the
// grid share the pieces of all rows evenly.
#pragma once

#include "kernels/dispatch/detail/piece.cuh"
#include "kernels/dispatch/detail/protocol.cuh"
#include "kernels/dispatch/detail/row_order.hpp"

namespace moebench::kernels::exchange {

// Calls `move(run, row in the run, piece)` in one warp for each piece. `ends` holds the lengths of the runs.
template <typename Move>
__device__ __forceinline__ void for_each_piece(int* ends, int runs, int pieces, int rank, Move&& move) {
  __syncthreads();
  if (warp_index() == 0) {
    for (int base = 0, carry = 0; base < runs; base += kWarpSize) {
      const int run = base + lane_index();
      const int end = sum_up_to_lane(run < runs ? ends[run] : 0, lane_index());
      if (run < runs) ends[run] = carry + end;
      carry += __shfl_sync(kAllLanes, end, kWarpSize - 1);
    }
  }
  __syncthreads();

  if (runs == 0) return;
  const int units = ends[runs - 1] * pieces;
  const RowOrder order(ends[runs - 1], rank);
  for (int unit = blockIdx.x * kWarps + warp_index(); unit < units; unit += gridDim.x * kWarps) {
    const int turn = unit / pieces;
    const int row = order.row(turn);
    int run = 0;
    for (int last = runs - 1; run < last;) {
      const int middle = (run + last) / 2;
      if (ends[middle] > row) {
        last = middle;
      } else {
        run = middle + 1;
      }
    }
    move(run, run == 0 ? row : row - ends[run - 1], unit - turn * pieces);
  }
}

}  // namespace moebench::kernels::exchange
