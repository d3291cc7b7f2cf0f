// The math warps of the summing GEMM. Two warpgroups take turns with tiles of 64 rows by one band.
//
// Such a tile is small, and a warp does one thing at a time. So the kernel's speed hangs on few instructions a tile.
#pragma once

#include "kernels/gemm/detail/fp8_scales.cuh"
#include "kernels/moe/detail/summing_block.cuh"

namespace moebench::kernels {

enum class SlabKind : std::uint8_t { plain, fp8, expanded };

template <typename T, SlabKind kKind, int kBoxes>
class SummingMathWarp {
 public:
  __device__ __forceinline__ SummingMathWarp(const SummingBlock& block, int warp)
      : block_(block), plan_(block.plan), own_row_(warp % 4 * 16 + lane_index() / 4), turn_(warp / 4) {}

  __device__ __forceinline__ void run() {
    SummingControl& control = block_.control();
    for (int index = 0; index < control.works; ++index) {
      const ChunkWork work = block_.works()[index];
      const bool kept = index == control.works - 1;
      const auto end_of = [&](int expert) { return min(block_.ends()[expert], work.end_row) - work.first_row; };
      const int first_end = end_of(work.first_expert);
      load_chunk(work);
      for (int band = work.first_band; band < work.end_band; ++band) {
        if (kept && band >= plan_.lag) wait_for_band(control.band_summed, band - plan_.lag);
        char* lines = plan_.band(band) + (work.first_row * kLineBytes + lane_index() % 4 * kVectorBytes);
        for (int expert = work.first_expert, first = 0, end = first_end; expert < work.end_expert; ++expert) {
          const int next_end = end_of(expert + 1);  // early, since wgmma makes shared memory slow
          multiply_slab(lines, first, end);
          first = end;
          end = next_end;
        }
        __syncwarp();
        if (kept && lane_index() == 0) arrive_for_band(control.band_stored, band);
      }
    }
  }

 private:
  static constexpr bool kFp8 = kKind == SlabKind::fp8;
  static constexpr int kTileRows = 64;
  // sums[16p + 4r + 2h + c] is of row 8h + lane / 4 of the warp's 16, and of column 32p + 8 (lane % 4) + 4c + r.
  static constexpr int kSums = kSummingBand / 2;
  using BoxScales = Elements<float, kMostBoxes>;

  __device__ __forceinline__ static void meet() { asm volatile("bar.sync 1, %0;" ::"n"(kMathThreads) : "memory"); }

  __device__ __forceinline__ int capacity() const { return plan_.layout.chunks.capacity; }
  __device__ __forceinline__ float* row_scales() const { return block_.at<float>(plan_.layout.row_scales_at); }

  // The places before and after a row's values get zeros.
  __device__ __forceinline__ void load_chunk(const ChunkWork& work) const {
    const GroupedGemmArgs& gemm = plan_.gemm;
    const int vector = threadIdx.x % kVectorsOfBox;
    meet();
#pragma unroll 1
    for (int row = threadIdx.x / kVectorsOfBox; row < work.end_row - work.first_row;
         row += kMathThreads / kVectorsOfBox) {
      const char* values = static_cast<const char*>(gemm.a) + std::int64_t{work.first_row + row} * gemm.a_pitch;
#pragma unroll
      for (int box = 0; box < kBoxes; ++box) {
        const auto byte = static_cast<unsigned>(box * kBoxBytes + vector * kVectorBytes - plan_.layout.lead);
        const bool inside = byte < static_cast<unsigned>((kFp8 ? 1 : 2) * gemm.shape.k);
        cp_async_16(shared_address(block_.memory) + box * capacity() * kBoxBytes + swizzled(row, vector),
                    values + (inside ? byte : 0), inside ? kVectorBytes : 0);
      }
      if (kFp8 && vector < kBoxes) {
        cp_async_4(shared_address(row_scales() + vector * capacity() + row),
                   row_scales_of(gemm, work.first_row + row) + (scales_by_block(gemm.shape) ? vector : 0));
      }
    }
    cp_async_commit();
    cp_async_wait<0>();
    fence_async_shared();
    meet();
  }

  // With the chunk's rows from `first` to `end`. A tile begins with a group of the swizzle, and may take in rows of
  // other experts or beyond the chunk. Their sums are not stored.
  __device__ __forceinline__ void multiply_slab(char* lines, int first, int end) {
    SummingControl& control = block_.control();
    const SlabScales& scales = control.scales[place_.index];
    mbarrier_wait_briefly(shared_address(control.slab_full + place_.index), place_.parity);
    fence_async_shared();  // the loaders write as ordinary stores do
    const BoxScales of_boxes =
        by_channel_ ? BoxScales{{1, 1, 1, 1}} : *reinterpret_cast<const BoxScales*>(scales.boxes);
    const int start = first & ~7;
#pragma unroll 1
    for (int tile = start + turn_ * kTileRows; tile < end; tile += 2 * kTileRows) {
      const int row = tile + own_row_;
      float sums[kSums];
      multiply(sums, tile, row, of_boxes);
      if (by_channel_ || has_bias_) scale_columns(sums, scales);
      store(sums, lines, row, first, end);
      store(sums + 2, lines, row + 8, first, end);
    }
    turn_ ^= (end - start + kTileRows - 1) / kTileRows & 1;
    __syncwarp();
    if (lane_index() == 0) mbarrier_arrive(shared_address(control.slab_free + place_.index));
    place_.advance(plan_.layout.slabs);
  }

  // The reduction's result lies in a uniform register, where wgmma needs its descriptors.
  __device__ __forceinline__ static std::uint64_t descriptor(unsigned shared) {
    return swizzled_tile(__reduce_max_sync(kAllLanes, shared));
  }

  __device__ __forceinline__ void issue(float (&sums)[kSums], std::uint64_t rows, std::uint64_t slab, int box,
                                        bool accumulates) const {
    constexpr int kBytesPerWgmma = 32;
#pragma unroll
    for (int byte = 0; byte < kBoxBytes; byte += kBytesPerWgmma) {
      const std::uint64_t a = rows + static_cast<unsigned>(box * capacity() * (kBoxBytes / 16) + byte / 16);
      const std::uint64_t b = slab + (box * kSlabBoxBytes + byte) / 16;
      if constexpr (kFp8) {
        wgmma_e4m3(sums, a, b, accumulates || byte > 0);
      } else {
        wgmma<T, kSummingBand, false>(sums, a, b, accumulates || byte > 0);
      }
    }
  }

  __device__ __forceinline__ void multiply(float (&sums)[kSums], int tile, int row, const BoxScales& of_boxes) const {
    const std::uint64_t rows = descriptor(shared_address(block_.memory) + tile * kBoxBytes);
    const std::uint64_t slab = descriptor(block_.slab(place_.index));
    if constexpr (kFp8) {
      multiply_fp8(sums, rows, slab, row, of_boxes);
    } else {
      wgmma_fence();
#pragma unroll
      for (int box = 0; box < kBoxes; ++box) issue(sums, rows, slab, box, box > 0);
      wgmma_commit();
      wgmma_wait<0>();
      pin_registers(sums);
    }
    if constexpr (kKind == SlabKind::expanded) {
#pragma unroll
      for (float& sum : sums) sum *= of_boxes.at[0];
    }
  }

  // The tensor cores keep only about 14 bits of an fp8 sum, so each box of it is scaled and added in fp32. The first
  // two are multiplied at once.
  __device__ __forceinline__ void multiply_fp8(float (&sums)[kSums], std::uint64_t rows, std::uint64_t slab, int row,
                                               const BoxScales& of_boxes) const {
    const auto factors = [&](int box) {
      const unsigned own = shared_address(row_scales() + box * capacity() + row);
      return Elements<float, 2>{
          {load_shared_float(own) * of_boxes.at[box], load_shared_float(own + 8 * sizeof(float)) * of_boxes.at[box]}};
    };
    const auto of_first = factors(0);
    float part[kSums];
#pragma unroll
    for (int box = std::min(kBoxes - 1, 1); box < kBoxes; ++box) {
      const auto of_part = factors(box);
      wgmma_fence();
      if (box <= 1) issue(sums, rows, slab, 0, false);
      if (box > 0) issue(part, rows, slab, box, false);
      wgmma_commit();
      wgmma_wait<0>();
      pin_registers(sums);
      if (box > 0) pin_registers(part);
#pragma unroll
      for (int i = 0; i < kSums; ++i) {
        if (box <= 1) sums[i] = __fmul_rn(sums[i], of_first.at[i / 2 % 2]);
        if (box > 0) sums[i] = fmaf(part[i], of_part.at[i / 2 % 2], sums[i]);
      }
    }
  }

  // Of sums[i], among the lane's eight of a half of the band.
  __device__ __forceinline__ static constexpr int own_column(int i) {
    return i % 2 * 4 + i / 4 % 4;
  }

  // And adds the bias.
  __device__ __forceinline__ void scale_columns(float (&sums)[kSums], const SlabScales& scales) const {
    const int first = lane_index() % 4 * 8;
    if (by_channel_) {
      const auto* factors = reinterpret_cast<const Elements<float, 4>*>(scales.columns + first);
      const Elements<float, 4> own[4] = {factors[0], factors[1], factors[8], factors[9]};
#pragma unroll
      for (int i = 0; i < kSums; ++i) sums[i] *= own[i / 16 * 2 + own_column(i) / 4].at[own_column(i) % 4];
    }
    if (!has_bias_) return;
    const auto* vectors = reinterpret_cast<const uint4*>(scales.bias + first);
    const Floats<T> bias[2] = {Floats<T>::unpack(vectors[0]), Floats<T>::unpack(vectors[4])};
#pragma unroll
    for (int i = 0; i < kSums; ++i) sums[i] += bias[i / 16].at[own_column(i)];
  }

  __device__ __forceinline__ static uint4 pack(const float* own) {
    return {pack_pair<T>(own[0], own[4]), pack_pair<T>(own[8], own[12]), pack_pair<T>(own[1], own[5]),
            pack_pair<T>(own[9], own[13])};
  }

  // Word by word: a choice between whole vectors would go through local memory.
  __device__ __forceinline__ static uint4 pick(bool first, uint4 a, uint4 b) {
    return {first ? a.x : b.x, first ? a.y : b.y, first ? a.z : b.z, first ? a.w : b.w};
  }

  // One of the lane's two rows. The L2 takes whole lines a little faster than halves, so the lanes of two neighbouring
  // rows swap a half, unless the tensor cores leave no time for that.
  __device__ __forceinline__ static void store(const float* own, char* lines, int row, int first, int end) {
    const auto put = [&](int to, bool high, const uint4& vector) {
      store_16(row_address(lines, to, kLineBytes) + (high ? kLineBytes / 2 : 0), vector, to >= first && to < end);
    };
    const uint4 low = pack(own);
    const uint4 high = pack(own + kSums / 2);
    if constexpr (kBoxes < kMostBoxes) {
      const bool odd = row % 2 != 0;
      const uint4 given = pick(odd, low, high);
      const auto swap = [](unsigned word) { return __shfl_xor_sync(kAllLanes, word, 4); };
      const uint4 taken{swap(given.x), swap(given.y), swap(given.z), swap(given.w)};
      put(row & ~1, odd, pick(odd, taken, low));
      put(row | 1, odd, pick(odd, high, taken));
    } else {
      put(row, false, low);
      put(row, true, high);
    }
  }

  const SummingBlock& block_;
  const SummingPlan& plan_;
  int own_row_;  // the first, in a tile
  int turn_;     // 0 if the warpgroup has the next tile
  bool by_channel_ = kFp8 && scales_by_channel(plan_.gemm.shape);
  bool has_bias_ = plan_.gemm.bias != nullptr;
  RingPlace place_;
};

}  // namespace moebench::kernels
