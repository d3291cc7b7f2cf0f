// How a math warp gets rid of its 16 rows of a tile. Warps never wait for each other here.
#pragma once

#include "kernels/gemm/detail/activation.cuh"
#include "kernels/gemm/detail/wgmma_pipeline.cuh"

namespace moebench::kernels {

// Rounded results stay in registers, and leave while the next tile's wgmmas run, in one phase after each of its first
// steps. A phase turns 64 columns through shared memory, so that eight lanes hold 128 consecutive bytes of a row of C,
// and stores those that the previous phase turned. It never waits for its own loads: shared memory answers slowly
// beside wgmma, and the tensor cores would run dry.
template <typename T, int kWidth>
class PendingRows {
  static constexpr int kChunkColumns = kSwizzleBytes / 2;
  static constexpr int kChunks = ceil_div(kWidth, kChunkColumns);
  static constexpr int kRowsPerStore = 4;
  static constexpr int kStores = kRowsPerWarp / kRowsPerStore;  // for a chunk

 public:
  static constexpr int kPhases = kChunks + 1;

  __device__ __forceinline__ PendingRows(Pipeline& pipeline, const GemmPlan& plan, int warp)
      : plan_(plan), staging_(shared_address(pipeline.staging[warp])) {}

  // Nothing may be pending. Without `keep` the sums are dropped.
  __device__ __forceinline__ void take(float (&sums)[kWidth / 2], const TileRows& rows, int warp, bool keep) {
    const int first_row = warp * kRowsPerWarp + lane_ / 8;
    const T* to = static_cast<T*>(plan_.args.c) + (rows.tile.first_column + own_column());
#pragma unroll
    for (int i = 0; i < kStores; ++i) {
      targets_[i] = row_address(to, rows.c[first_row + i * kRowsPerStore], plan_.args.c_pitch);
    }
    live_rows_ = rows.tile.rows - first_row;
    columns_ = keep ? min(plan_.tile_columns, plan_.args.shape.n - rows.tile.first_column) : 0;
    activate_rows<true>(plan_.args, rows, warp * kRowsPerWarp, sums);
    const auto word = [&](int index) { return pack_pair<T>(sums[2 * index], sums[2 * index + 1]); };
#pragma unroll
    for (int i = 0; i < kWidth / 16; ++i)
      vectors_[i] = {word(4 * i), word(4 * i + 1), word(4 * i + 2), word(4 * i + 3)};
  }

  // `phase` must be a constant once loops are unrolled, since it names registers.
  __device__ __forceinline__ void advance(int phase) {
    if (phase < kChunks && phase * kChunkColumns < columns_) turn_chunk(phase);
    if (phase > 0 && (phase - 1) * kChunkColumns < columns_) store_chunk(phase - 1);
    if (phase + 1 == kPhases) columns_ = 0;
  }

  __device__ __forceinline__ void store_all() {
#pragma unroll
    for (int phase = 0; phase < kPhases; ++phase) advance(phase);
  }

 private:
  __device__ __forceinline__ unsigned address(int row, int vector) const {
    return staging_ + row * kSwizzleBytes + (vector ^ (row & 7)) * kVectorBytes;
  }
  __device__ __forceinline__ int own_column() const {
    return lane_ % 8 * kPerVector<T>;
  }

  __device__ __forceinline__ void turn_chunk(int chunk) {
    uint4* own = vectors_ + chunk * kStores;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kStores; ++i) {
      if (chunk * kChunkColumns + 16 * i < kWidth) store_matrices(address(lane_ % 16, 2 * i + lane_ / 16), own[i]);
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kStores; ++i) {
      own[i] = load_shared_16(address(i % 2 * kRowsPerStore + lane_ / 8, lane_ % 8) + i / 2 * 8 * kSwizzleBytes);
    }
  }

  __device__ __forceinline__ void store_chunk(int chunk) const {
#pragma unroll
    for (int i = 0; i < kStores; ++i) {
      store_16(targets_[i] + chunk * kSwizzleBytes, vectors_[chunk * kStores + i],
               i * kRowsPerStore < live_rows_ && chunk * kChunkColumns + own_column() < columns_);
    }
  }

  const GemmPlan& plan_;
  unsigned staging_;
  unsigned lane_ = kept_in_register(lane_index());
  uint4 vectors_[kChunks * kStores] = {};
  std::uint64_t targets_[kStores] = {};  // in C, for this lane's stores of the first chunk
  int live_rows_ = 0;                    // from this lane's first
  int columns_ = 0;
};

// atomicInc by lane 0, for the whole warp.
__device__ __forceinline__ unsigned count_up(unsigned* counter, unsigned last) {
  unsigned before = 0;
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %3, 0; @p atom.relaxed.gpu.global.inc.u32 %0, [%1], %2; }"
               : "+r"(before)
               : "l"(counter), "r"(last), "r"(lane_index())
               : "memory");
  return __reduce_max_sync(kAllLanes, before);
}

__device__ __forceinline__ unsigned acquire_on_gpu(const unsigned* counter) {
  unsigned value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}

// Adds up the split-K pieces of a tile. Each warp draws a ticket. All but the last leave their sums in the
// workspace; the last adds them to its own and returns true. It waits only for warps that hold a ticket and so are
// running, which needs no block to be resident. Only the first `live` sums count, a multiple of 4.
// The lanes never part here: if they might, ptxas would keep the main loop's counters out of uniform registers.
template <int kSums>
__device__ __forceinline__ bool reduce_split_k(const GemmPlan& plan, const Tile& tile, int warp, float (&sums)[kSums],
                                               int live = kSums) {
  GemmWorkspace& workspace = *plan.workspace();
  GemmWorkspace::SplitKCounters& counters = workspace.split_k[tile.split_index][warp];
  const unsigned others = __reduce_max_sync(kAllLanes, tile.pieces - 1);
  const auto partial = [&](unsigned ticket) {
    return reinterpret_cast<float4*>(workspace.partials[tile.split_index * others + ticket][warp]) + lane_index();
  };
  const unsigned ticket = count_up(&counters.tickets, others);

  if (ticket < others) {
    float4* to = partial(ticket);
#pragma unroll
    for (int i = 0; i < kSums; i += 4) {
      if (i < live) __stcg(to + i / 4 * kWarpSize, {sums[i], sums[i + 1], sums[i + 2], sums[i + 3]});
    }
    __threadfence();
    __syncwarp();
    count_up(&counters.written, others);
    return false;
  }

  constexpr unsigned kMostPolls = 1U << 24;  // several seconds
  for (unsigned polls = 0; __any_sync(kAllLanes, acquire_on_gpu(&counters.written) != others); ++polls) {
    if (polls == kMostPolls) __trap();
  }
  count_up(&counters.written, others);  // back to zero
#pragma unroll 1
  for (unsigned other = 0; other < others; ++other) {
    const float4* from = partial(other);
#pragma unroll
    for (int i = 0; i < kSums; i += 4) {
      const float4 values = i < live ? __ldcg(from + i / 4 * kWarpSize) : float4{};
      sums[i] += values.x;
      sums[i + 1] += values.y;
      sums[i + 2] += values.z;
      sums[i + 3] += values.w;
    }
  }
  return true;
}

}  // namespace moebench::kernels
