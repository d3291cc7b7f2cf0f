// Which chunks and bands a block of the summing GEMM computes. It works that out in the memory of its chunk.
#pragma once

#include <cub/thread/thread_search.cuh>

#include "kernels/moe/detail/summing_block.cuh"

namespace moebench::kernels {

class SummingSchedule : SummingBlock {
 public:
  __device__ __forceinline__ explicit SummingSchedule(const SummingBlock& block) : SummingBlock(block) {}

  // All threads. The block must then meet at a barrier, and again after `list_work`.
  __device__ __forceinline__ void load_offsets() const {
    for (int i = threadIdx.x; i <= plan.gemm.shape.experts; i += blockDim.x)
      at<int>(0)[i] = __ldcg(plan.gemm.offsets + i);
  }

  // One warp. Every block cuts the same chunks. Block b keeps chunk b, and the bands of the further chunks are dealt to
  // all blocks by their cost.
  __device__ __forceinline__ void list_work() const {
    const int active = list_experts();
    int* cuts = at<int>(0) + plan.gemm.shape.experts + 1;
    const int chunks = cut_rows(active, cuts);
    const int block = blockIdx.x;
    const int kept = min(chunks, plan.layout.chunks.blocks);
    const auto work = [&](int chunk, int first_band, int end_band) {
      const auto expert_of = [&](int row) { return cub::UpperBound(ends(), active, row); };
      return ChunkWork{cuts[chunk], cuts[chunk + 1],        first_band,
                       end_band,    expert_of(cuts[chunk]), expert_of(cuts[chunk + 1] - 1) + 1};
    };
    const int2 own = deal_bands(chunks - kept, cuts + chunks + 1, [&](int chunk) {
      const ChunkWork whole = work(kept + chunk, 0, 0);
      return whole.end_row - whole.first_row + (whole.end_expert - whole.first_expert) * plan.layout.chunks.weight_cost;
    });
    const int early_works = own.y > own.x ? ceil_div(own.y, plan.bands) - own.x / plan.bands : 0;
    for (int i = lane_index(); i < early_works; i += kWarpSize) {
      const int chunk = own.x / plan.bands + i;
      works()[i] = work(kept + chunk, max(own.x - chunk * plan.bands, 0), min(own.y - chunk * plan.bands, plan.bands));
    }
    if (lane_index() != 0) return;
    works()[early_works] = block < kept ? work(block, 0, plan.bands) : ChunkWork{0, 0, 0, plan.bands, 0, 0};
    control().works = early_works + 1;
  }

 private:
  // Where the block's share begins and ends, among the bands of so many chunks. `costs` is scratch memory.
  template <typename Cost>
  __device__ __forceinline__ int2 deal_bands(int chunks, int* costs, Cost cost_of) const {
    if (chunks == 0) return {0, 0};
    int total = 0;
    for (int first = 0; first < chunks; first += kWarpSize) {
      const int chunk = first + lane_index();
      const int so_far = total + sum_up_to_lane(chunk < chunks ? cost_of(chunk) : 0, lane_index());
      if (chunk < chunks) costs[chunk] = so_far;
      total = __shfl_sync(kAllLanes, so_far, kWarpSize - 1);
    }
    __syncwarp();
    const auto start_of = [&](int block) {
      const int cost = EvenSplit<int>{total, plan.layout.chunks.blocks}.first(block);
      const int chunk = cub::UpperBound(costs, chunks, cost);
      const int before = chunk > 0 ? costs[chunk - 1] : 0;
      return chunk * plan.bands + (chunk < chunks ? (cost - before) * plan.bands / (costs[chunk] - before) : 0);
    };
    return {start_of(blockIdx.x), start_of(blockIdx.x + 1)};
  }

  // Chunk i is [cuts[i], cuts[i + 1]). A lane cuts one run, into the memory after those. Returns the number of chunks.
  __device__ __forceinline__ int cut_rows(int active, int* cuts) const {
    const RowChunks& chunks = plan.layout.chunks;
    const int lane = lane_index();
    const RowChunks::Run run = lane < RowChunks::kRuns ? RowChunks::run(ends(), active, lane) : RowChunks::Run{};
    const int pace = chunks.pace([&](auto of_run) { return __reduce_add_sync(kAllLanes, of_run(run)); });
    const int most = chunks.most(run, pace);
    int* own = cuts + 1 + __reduce_add_sync(kAllLanes, most) + sum_up_to_lane(most, lane) - most;
    const int count = chunks.cut(run, pace, own);
    const int before = sum_up_to_lane(count, lane) - count;
    if (lane == 0) cuts[0] = 0;
    for (int i = 0; i < count; ++i) cuts[1 + before + i] = own[i];
    __syncwarp();
    return __reduce_add_sync(kAllLanes, count);
  }

  // Those that have rows. Returns their number.
  __device__ __forceinline__ int list_experts() const {
    const int* offsets = at<int>(0);
    int count = 0;
    for (int first = 0; first < plan.gemm.shape.experts; first += kWarpSize) {
      const int expert = first + lane_index();
      const bool has_rows = expert < plan.gemm.shape.experts && offsets[expert + 1] > offsets[expert];
      const unsigned active = __ballot_sync(kAllLanes, has_rows);
      const int place = count + __popc(active & ((1U << lane_index()) - 1));
      if (has_rows) {
        ends()[place] = offsets[expert + 1];
        experts()[place] = expert;
      }
      count += __popc(active);
    }
    __syncwarp();
    return count;
  }
};

}  // namespace moebench::kernels
