// What the warps of a summing GEMM's block share: its memory and its barriers.
#pragma once

#include "kernels/gemm/detail/wgmma_pipeline.cuh"
#include "kernels/moe/detail/summing_plan.hpp"

namespace moebench::kernels {

constexpr int kMathThreads = kMathWarps * kWarpSize;
constexpr int kAddingWarps = 10;
constexpr int kVectorsOfBox = kBoxBytes / kVectorBytes;

// From the start of a box, to a vector of one of its rows.
__device__ __forceinline__ unsigned swizzled(unsigned row, unsigned vector) {
  return row * kBoxBytes + (vector ^ (row % kVectorsOfBox)) * kVectorBytes;
}

// Most warps wait most of the time, and their tries would take turns from the math warps. It traps after some seconds.
__device__ __forceinline__ void mbarrier_wait_asleep(unsigned barrier, unsigned parity) {
  constexpr unsigned kNapNs = 64;
  constexpr unsigned kMostTries = 1U << 25;
  for (unsigned tries = 0; !mbarrier_try_wait(barrier, parity); ++tries) {
    if (tries == kMostTries) __trap();
    __nanosleep(kNapNs);
  }
}

// Of a ring of kBandRing barriers, each of which completes once for each of its bands.
__device__ __forceinline__ void wait_for_band(const std::uint64_t* ring, unsigned band) {
  mbarrier_wait_asleep(shared_address(ring + band % kBandRing), band / kBandRing % 2);
}
__device__ __forceinline__ void arrive_for_band(const std::uint64_t* ring, unsigned band) {
  mbarrier_arrive(shared_address(ring + band % kBandRing));
}

struct SummingBlock {
  const SummingPlan& plan;
  std::byte* memory;

  template <typename T>
  __device__ __forceinline__ T* at(int offset) const {
    return reinterpret_cast<T*>(memory + offset);
  }
  __device__ __forceinline__ SummingControl& control() const { return *at<SummingControl>(plan.layout.control_at); }
  __device__ __forceinline__ int* ends() const { return at<int>(plan.layout.ends_at); }
  __device__ __forceinline__ int* experts() const { return at<int>(plan.layout.experts_at); }
  __device__ __forceinline__ ChunkWork* works() const { return at<ChunkWork>(plan.layout.works_at); }
  __device__ __forceinline__ unsigned slab(int index) const {
    return shared_address(memory) + plan.layout.slabs_at + index * plan.layout.boxes * kSlabBoxBytes;
  }

  // One thread.
  __device__ __forceinline__ void set_up_barriers(int loader_threads) const {
    SummingControl& shared = control();
    for (int i = 0; i < kMostSlabs; ++i) {
      mbarrier_init(shared_address(shared.slab_full + i), 2 * loader_threads);  // for their stores, and their copies
      mbarrier_init(shared_address(shared.slab_free + i), kMathWarps);
    }
    for (int i = 0; i < kBandRing; ++i) {
      mbarrier_init(shared_address(shared.band_stored + i), kMathWarps);
      mbarrier_init(shared_address(shared.band_ready + i), 1);
      mbarrier_init(shared_address(shared.band_summed + i), kAddingWarps);
    }
  }

  // All threads.
  __device__ __forceinline__ void clear_slabs() const {
    const int vectors = plan.layout.slabs * plan.layout.boxes * kSlabBoxBytes / kVectorBytes;
    for (int i = threadIdx.x; i < vectors; i += blockDim.x) at<uint4>(plan.layout.slabs_at)[i] = {};
  }
};

}  // namespace moebench::kernels
