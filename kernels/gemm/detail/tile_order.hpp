// The arithmetic of the tile schedule. A unit is the work of one cluster: one tile for each of its blocks.
// This header needs no CUDA.
#pragma once

#include "kernels/common/arithmetic.hpp"

namespace moebench::kernels {

struct TilePlace {
  int row_tile;  // may lie past the expert's last, for a block whose partner has no neighbour
  int column_tile;
  bool shares_weights;
};

// The order of one expert's tiles. Row tiles go in bands; inside a band the row tile changes fastest, so that blocks
// that start together read the same weights. A cluster of two takes two row tiles of one column. An odd row tile is
// paired with itself in the next column instead, so that clusters add no padding. Each band reads all of the expert's
// weights from HBM, which a few row tiles are not worth: up to half a band at the end joins the band before it.
struct TileOrder {
  int column_tiles;
  int cluster;
  int band;  // a multiple of `cluster`

  MOEBENCH_HOST_DEVICE constexpr int units(int row_tiles) const {
    return cluster == 1 ? row_tiles * column_tiles : (row_tiles * column_tiles + 1) / 2;
  }

  MOEBENCH_HOST_DEVICE constexpr TilePlace place(int row_tiles, int unit, int block) const {
    const int last = row_tiles < band ? 0 : (row_tiles - band / 2 - 1) / band;
    const int before = unit / units(band) < last ? unit / units(band) : last;
    const int first = before * band;
    const int height = before == last ? row_tiles - first : band;
    const int sweep = (unit - before * units(band)) / height;
    const int index = (unit - before * units(band)) % height;
    if (cluster == 1) return {first + index, sweep, false};
    const int pairs = height / 2;
    if (2 * sweep + 1 == column_tiles || index < pairs) return {first + 2 * index + block, 2 * sweep, true};
    if (index < 2 * pairs) return {first + 2 * (index - pairs) + block, 2 * sweep + 1, true};
    return {first + height - 1, 2 * sweep + block, false};
  }
};

// Into how many pieces to cut each of the `tail` units that do not fill a last wave of `workers`. `room` is how many
// partial results of a unit the workspace holds.
MOEBENCH_HOST_DEVICE constexpr int pieces_for_tail(int tail, int workers, int steps, int most, int room) {
  constexpr int kStepsToWrite = 3;  // a partial result takes about as long as so many steps
  constexpr int kStepsToRead = 2;
  int best = 1;
  int best_steps = steps;
  for (int pieces = 2; pieces <= most && pieces <= steps && tail * (pieces - 1) <= room; ++pieces) {
    const int waves = ceil_div(tail * pieces, workers);
    const int total = waves * (ceil_div(steps, pieces) + kStepsToWrite) + (pieces - 1) * kStepsToRead;
    if (total < best_steps) {
      best = pieces;
      best_steps = total;
    }
  }
  return best;
}

}  // namespace moebench::kernels
