// The order of tiles: expert after expert, worked out from the sort's offsets by one warp, so that no
// kernel has to run between the sort and the GEMM. A cluster starts with the unit of its own number and draws further
// ones from a counter, since tiles with few rows end early.
#pragma once

#include "kernels/gemm/detail/tile.cuh"
#include "kernels/gemm/detail/tile_order.hpp"

namespace moebench::kernels {

// A selection names the row tiles to schedule; arrival_schedule.cuh has the other one.
struct AllRows {
  static constexpr bool kSelects = false;
};

template <typename Selection = AllRows>
class ExpertSchedule {
 public:
  __device__ __forceinline__ ExpertSchedule(const GemmPlan& plan, const Selection& rows)
      : selection(rows), plan_(plan), order_{plan.column_tiles, plan.tactic.cluster, plan.tactic.band} {}
  __device__ __forceinline__ explicit ExpertSchedule(const GemmPlan& plan) : ExpertSchedule(plan, {}) {
    count_units(true);
  }

  // Must follow each change of `selection`. Only a GEMM's last wave uses split-K.
  __device__ __forceinline__ void count_units(bool has_last_wave) {
    int units = 0;
#pragma unroll(Selection::kSelects ? 1 : 4)
    for (int expert = lane_index(); expert < plan_.args.shape.experts; expert += kWarpSize) {
      units += order_.units(selected_tiles(expert, first_position(expert + 1) - first_position(expert)));
    }
    units = __reduce_add_sync(kAllLanes, units);
    tail_ = has_last_wave ? units % workers() : 0;
    whole_ = units - tail_;
    pieces_ = pieces_for_tail(tail_, workers(), plan_.steps, plan_.tactic.splits, kPartialTiles / order_.cluster);
    look_at(0, 0, 0);
  }

  __device__ __forceinline__ int workers() const {
    return static_cast<int>(gridDim.x) / order_.cluster;
  }
  __device__ __forceinline__ int all_units() const {
    return whole_ + tail_ * pieces_;
  }
  __device__ __forceinline__ int first_unit() const {
    return static_cast<int>(blockIdx.x) / order_.cluster;
  }

  // To be called once after each unit. The last call of the grid wraps the counter to zero.
  __device__ __forceinline__ int draw_unit() const {
    if (!plan_.args.persistent) return all_units();
    unsigned drawn = 0;
    if (lane_index() == 0) drawn = atomicInc(&plan_.workspace()->next_unit, all_units() - 1);
    drawn = __shfl_sync(kAllLanes, drawn, 0);
    keep_in_step(&plan_.workspace()->next_unit, drawn, workers() + static_cast<int>(drawn));
    return workers() + static_cast<int>(drawn);
  }

  // Tiles that share operands find them in the L2 only while they are at about the same k. Where k is long, a cluster
  // that is early after a short tile therefore waits until half of its wave has been drawn, or for as long as a tile
  // takes. In the last wave, an early start is worth more. The counter falls only at the end of the kernel.
  __device__ __forceinline__ void keep_in_step(const unsigned* counter, unsigned drawn, int unit) const {
    constexpr int kCyclesPerStep = 1024;
    if (!plan_.in_step || unit < workers() || unit >= whole_ - workers()) return;
    const unsigned enough = drawn - drawn % workers() + workers() / 2;
    const long long start = clock64();
    for (unsigned now = drawn + 1; drawn < now && now < enough;) {
      if (__any_sync(kAllLanes, clock64() - start > std::int64_t{plan_.steps} * kCyclesPerStep)) return;
      __nanosleep(200);
      now = __shfl_sync(kAllLanes, *static_cast<const volatile unsigned*>(counter), 0);
    }
  }

  __device__ __forceinline__ Tile tile_of(int unit) {
    if (unit >= all_units()) return {};
    const int block = static_cast<int>(blockIdx.x) % order_.cluster;
    const bool cut = unit >= whole_;
    const int piece = cut ? (unit - whole_) / tail_ : 0;
    Tile tile = locate(unit - piece * tail_, block);
    tile.pieces = cut ? pieces_ : 1;
    tile.split_index = (unit - piece * tail_ - whole_) * order_.cluster + block;
    const EvenSplit<int> steps{plan_.steps, tile.pieces};
    tile.first_step = steps.first(piece);
    tile.steps = steps.count(piece);
    return tile;
  }

  Selection selection;

 private:
  __device__ __forceinline__ int first_position(int expert) const {
    if (!Selection::kSelects && plan_.args.dense) return expert == 0 ? 0 : plan_.args.shape.rows;
    return plan_.args.offsets[min(expert, plan_.args.shape.experts) * plan_.args.offsets_per_expert];
  }
  __device__ __forceinline__ int selected_tiles(int expert, int rows) const {
    if constexpr (Selection::kSelects) {
      return selection.count(plan_.args, expert);
    } else {
      return ceil_div(rows, kGemmTileRows);
    }
  }

  // Each lane takes one of 32 experts.
  __device__ __forceinline__ void look_at(int first_expert, int units_before, int tiles_before) {
    expert_ = first_expert + lane_index();
    position_ = first_position(expert_);
    rows_ = first_position(expert_ + 1) - position_;
    tiles_ = selected_tiles(expert_, rows_);
    end_unit_ = units_before + sum_up_to_lane(order_.units(tiles_), lane_index());
    if constexpr (Selection::kSelects) {
      end_tile_ = tiles_before + sum_up_to_lane(ceil_div(rows_, kGemmTileRows), lane_index());
    }
  }

  __device__ __forceinline__ Tile locate(int unit, int block) {
    const auto of_lane = [](int lane, int value) { return __shfl_sync(kAllLanes, value, lane); };
    if (unit < of_lane(0, end_unit_ - order_.units(tiles_))) look_at(0, 0, 0);
    unsigned beyond;
    while ((beyond = __ballot_sync(kAllLanes, unit < end_unit_)) == 0) {
      look_at(expert_ - lane_index() + kWarpSize, of_lane(kWarpSize - 1, end_unit_), of_lane(kWarpSize - 1, end_tile_));
    }
    const int owner = __ffs(static_cast<int>(beyond)) - 1;
    const int rows = of_lane(owner, rows_);
    const int tiles = of_lane(owner, tiles_);
    TilePlace place = order_.place(tiles, unit - (of_lane(owner, end_unit_) - order_.units(tiles)), block);
    if constexpr (Selection::kSelects) {
      const int all_tiles = ceil_div(rows, kGemmTileRows);
      place.row_tile = selection.find(plan_.args, of_lane(owner, end_tile_) - all_tiles, all_tiles, place.row_tile);
    }
    Tile tile{};
    tile.expert = of_lane(owner, expert_);
    const bool even = !Selection::kSelects && plan_.even_tiles;
    const int height = even ? round_up(ceil_div(rows, tiles), kPackedRowGranule) : kGemmTileRows;
    tile.first_position = of_lane(owner, position_) + place.row_tile * height;
    tile.rows = max(0, min(height, rows - place.row_tile * height));
    tile.first_column = place.column_tile * plan_.strip * plan_.tile_columns + plan_.first_column;
    tile.shares_weights = place.shares_weights;
    return tile;
  }

  const GemmPlan& plan_;
  TileOrder order_;
  int whole_;   // units in full waves
  int tail_;    // the others,
  int pieces_;  // each cut into so many
  int expert_;
  int position_;
  int rows_;
  int tiles_;  // that are selected
  int end_unit_;
  int end_tile_ = 0;  // in the tile table
};

}  // namespace moebench::kernels
