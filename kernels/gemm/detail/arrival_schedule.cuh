// The schedule while A is being gathered. It goes over the experts in passes, each in the order of expert_schedule.cuh.
// A pass takes the row tiles that its set of shards allows and the previous pass's did not, and the first cluster to
// find no work left fixes the next set from what has arrived by then. A late shard thus holds up only the tiles that
// need it, whichever rank it comes from, and a quick all-gather leaves one long pass that reads the weights once.
//
// A cluster whose patience ends fixes a pass without any new shard. That ends the kernel for all clusters alike, and
// the set that they lacked tells the resuming kernel which tiles are left.
#pragma once

#include "kernels/common/detail/signal.cuh"
#include "kernels/gemm/detail/expert_schedule.cuh"

namespace moebench::kernels {

// The row tiles of one pass, as a selection for ExpertSchedule.
struct PassRows {
  static constexpr bool kSelects = true;
  std::uint64_t missing;  // a bit for each shard
  std::uint64_t missing_before;

  __device__ __forceinline__ int count(const GroupedGemmArgs& args, int expert) const {
    if (expert >= args.shape.experts) return 0;
    const int shards = args.arriving.shards;
    const std::int32_t* offsets = args.offsets + expert * shards;
    return row_tiles_needing(missing_before, offsets, shards) - row_tiles_needing(missing, offsets, shards);
  }

  // By the whole warp: which of the `tiles` that start at `first` in the table is the index-th of this pass. Past the
  // last, `tiles`.
  __device__ __forceinline__ int find(const GroupedGemmArgs& args, int first, int tiles, int index) const {
    for (int window = 0; window < tiles; window += kWarpSize) {
      const int own = window + lane_index();
      const RowTile& tile = args.arriving.tiles[first + min(own, tiles - 1)];
      const std::uint64_t needed = shards_between(tile.first_shard, tile.last_shard);
      const unsigned taken =
          __ballot_sync(kAllLanes, own < tiles && (needed & missing) == 0 && (needed & missing_before) != 0);
      if (index < __popc(taken)) return window + static_cast<int>(__fns(taken, 0, index + 1));
      index -= __popc(taken);
    }
    return tiles;
  }
};

struct Pass {
  int number;  // -1 before the first
  PassRows rows;

  __device__ __forceinline__ static Pass before_first(const GemmPlan& plan) {
    const ArrivingShards& from = plan.args.arriving;
    const std::uint64_t missing = from.resume ? __ldcg(&from.progress->missing) : shards_between(0, from.shards - 1);
    return {-1, {missing, missing}};
  }
};

// One warp. A cluster's first block draws the units, and its second follows.
class ArrivalSchedule {
 public:
  static constexpr int kNoUnit = -1;

  __device__ __forceinline__ ArrivalSchedule(const GemmPlan& plan, const Pass& pass)
      : plan_(plan), from_(plan.args.arriving), number_(pass.number), experts_(plan, pass.rows) {
    if (number_ >= 0) experts_.count_units(pass.rows.missing == 0);
  }

  __device__ __forceinline__ Pass pass() const { return {number_, experts_.selection}; }

  // Waits if it must. After a fault there is no more work. Not to be called again after kNoUnit.
  __device__ __forceinline__ int draw_unit() {
    do {
      if (number_ < 0) continue;
      unsigned unit = 0;
      if (lane_index() == 0) unit = atomicAdd(&plan_.workspace()->passes[number_].next_unit, 1);
      unit = __shfl_sync(kAllLanes, unit, 0);
      if (unit >= static_cast<unsigned>(experts_.all_units())) continue;
      if (number_ == 0) experts_.keep_in_step(&plan_.workspace()->passes[0].next_unit, unit, static_cast<int>(unit));
      return static_cast<int>(unit);
    } while (experts_.selection.missing != 0 && open_next_pass());
    leave();
    return kNoUnit;
  }

  // Whoever fixed the pass has seen its shards' flags; this block acquires them too, for its own reads of A.
  __device__ __forceinline__ void enter(const PassRows& rows) {
    const std::uint64_t news = experts_.selection.missing & ~rows.missing;
    if (news == 0) return;
    for (int shard = lane_index(); shard < from_.shards && from_.arrived != nullptr; shard += kWarpSize) {
      if ((news >> shard & 1U) == 0) continue;
      wait_until(from_.bound, FaultKind::peer_timeout, shard % from_.peers,
                 [&] { return load_acquire(from_.arrived + shard) != 0; });
    }
    __syncwarp();
    experts_.selection = rows;
    experts_.count_units(rows.missing == 0);
  }

  __device__ __forceinline__ Tile tile_of(int unit) { return unit == kNoUnit ? Tile{} : experts_.tile_of(unit); }

 private:
  enum class Wait { arrived, out_of_patience, fault };

  __device__ __forceinline__ bool open_next_pass() {
    const std::uint64_t before = experts_.selection.missing;
    const bool may_stop = from_.progress != nullptr && !from_.resume && number_ >= 0;
    std::uint64_t missing;
    while ((missing = still_missing(before)) == before) {
      const Wait outcome = wait_for_any_shard(before, may_stop);
      if (outcome == Wait::fault) return false;
      if (outcome == Wait::out_of_patience) break;
    }
    ++number_;
    unsigned long long present = 0;
    if (lane_index() == 0) present = atomicCAS(&plan_.workspace()->passes[number_].present, 0, ~missing);
    present = __shfl_sync(kAllLanes, present, 0);
    if (present != 0) missing = ~present;
    enter({missing, before});
    return missing != before;
  }

  __device__ __forceinline__ std::uint64_t still_missing(std::uint64_t missing) const {
    if (from_.arrived == nullptr) return 0;
    for (int first = 0; first < from_.shards; first += kWarpSize) {
      const int shard = first + lane_index();
      const bool here = shard < from_.shards && load_relaxed(from_.arrived + shard) != 0;
      missing &= ~(static_cast<std::uint64_t>(__ballot_sync(kAllLanes, here)) << first);
    }
    return missing;
  }

  __device__ __forceinline__ Wait wait_for_any_shard(std::uint64_t missing, bool may_stop) const {
    Wait outcome = Wait::arrived;
    if (lane_index() == 0) {
      const std::uint64_t start = clock_ns();
      const auto lowest = [](std::uint64_t mask) { return __ffsll(static_cast<long long>(mask)) - 1; };
      const bool ended = wait_until(from_.bound, FaultKind::peer_timeout, lowest(missing) % from_.peers, [&] {
        for (std::uint64_t left = missing; left != 0; left &= left - 1) {
          if (load_relaxed(from_.arrived + lowest(left)) != 0) return true;
        }
        if (may_stop && clock_ns() - start >= from_.patience_ns) outcome = Wait::out_of_patience;
        return outcome == Wait::out_of_patience;
      });
      if (!ended) outcome = Wait::fault;
    }
    return static_cast<Wait>(__shfl_sync(kAllLanes, static_cast<int>(outcome), 0));
  }

  // The last cluster to leave clears the passes, and notes what is left to do.
  __device__ __forceinline__ void leave() const {
    if (lane_index() != 0) return;
    GemmWorkspace& workspace = *plan_.workspace();
    const unsigned others = experts_.workers() - 1;
    __threadfence();
    if (atomicInc(&workspace.finished_clusters, others) != others) return;
    __threadfence();
    for (int pass = 0; pass < from_.shards; ++pass) workspace.passes[pass] = {};
    if (from_.progress == nullptr || from_.resume) return;
    from_.progress->missing = experts_.selection.missing;
    if (experts_.selection.missing != 0) ++from_.progress->stops;
  }

  const GemmPlan& plan_;
  const ArrivingShards& from_;
  int number_;
  ExpertSchedule<PassRows> experts_;
};

}  // namespace moebench::kernels
