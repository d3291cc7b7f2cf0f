// The flags of the collectives that move plain data. Flag [barrier][b][s] of a rank is written only by block b of rank
// s, and holds the 64-bit number of s's latest call to reach that barrier; it never wraps.
#pragma once

#include "kernels/collectives/detail/call.hpp"
#include "kernels/common/detail/signal.cuh"

namespace moebench::kernels::collectives {

// A barrier among the blocks of this number on all ranks. Returns false when a peer did not come.
__device__ __forceinline__ bool block_barrier(const Peers& peers, int barrier, std::uint64_t epoch,
                                              bool release = true) {
  __syncthreads();
  const int peer = threadIdx.x;
  bool passed = true;
  if (peer < peers.size && peer != peers.rank) {
    const int row = (barrier * kMaxBlocks + blockIdx.x) * flags_in_row(peers.size);
    std::uint64_t* own_flag = peers.at<std::uint64_t>(peer, kFlagsOffset) + row + peers.rank;
    release ? store_release(own_flag, epoch) : store_relaxed(own_flag, epoch);
    const std::uint64_t* flag = peers.at<std::uint64_t>(peers.rank, kFlagsOffset) + row + peer;
    passed = wait_until(peers.bound, FaultKind::peer_timeout, peer, [&] { return load_acquire(flag) >= epoch; });
  }
  return __syncthreads_and(passed) != 0;
}

}  // namespace moebench::kernels::collectives
