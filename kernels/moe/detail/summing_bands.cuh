// How the summing GEMM's blocks tell each other that a band is stored.
//
// A band has a counter in global memory. One thread of each block raises it, with a release, after the block's math
// warps have arrived at band_stored. Another acquires it once all blocks have, and arrives at band_ready. The rows that
// are computed first are stored before a block's band 0, so that counter covers them.
//
// A block stores a band only after it has summed the one `lag` before. That bounds the rows in the L2. And since the
// lag is at most kBandRing, no barrier of a ring can complete twice before its waiters have seen it once.
#pragma once

#include <cuda/atomic>

#include "kernels/gemm/detail/plan.hpp"
#include "kernels/moe/detail/summing_block.cuh"

namespace moebench::kernels {

using BlockCounter = cuda::atomic_ref<unsigned, cuda::thread_scope_device>;

__device__ __forceinline__ unsigned& band_counter(const SummingPlan& plan, int band) {
  return static_cast<GemmWorkspace*>(plan.gemm.workspace)->split_k[band][0].tickets;
}

// One thread.
__device__ __forceinline__ void announce_bands(const SummingBlock& block) {
#pragma unroll 1
  for (int band = 0; band < block.plan.bands; ++band) {
    wait_for_band(block.control().band_stored, band);
    BlockCounter(band_counter(block.plan, band)).fetch_add(1, cuda::memory_order_release);
  }
}

// One thread. The last block to have seen all counters sets them back to zero.
__device__ __forceinline__ void await_bands(const SummingBlock& block) {
  constexpr unsigned kMostPolls = 1U << 24;  // some seconds
  const SummingPlan& plan = block.plan;
  SummingControl& control = block.control();
  for (int band = 0; band < plan.bands; ++band) {
    const BlockCounter counter(band_counter(plan, band));
    for (unsigned polls = 0; counter.load(cuda::memory_order_acquire) < gridDim.x; ++polls) {
      if (polls == kMostPolls) __trap();
    }
    arrive_for_band(control.band_ready, band);
  }
  unsigned& finished = static_cast<GemmWorkspace*>(plan.gemm.workspace)->finished_clusters;
  if (BlockCounter(finished).fetch_add(1, cuda::memory_order_acq_rel) + 1 < gridDim.x) return;
  finished = 0;
#pragma unroll 1
  for (int band = 0; band < plan.bands; ++band) band_counter(plan, band) = 0;
}

}  // namespace moebench::kernels
