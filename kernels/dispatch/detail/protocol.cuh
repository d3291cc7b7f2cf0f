// The flags by which peers pace dispatch and combine. A flag holds the epoch of its writer's latest call, and is only
// ever stored to, since PCIe peers have no atomics. Epochs come from a counter on the rank itself, to which the blocks
// of a launch add shares that sum to kEpochStep: each block learns the epoch from its own addition, whatever the grid.
//
// Invariants:
// - A rank writes a peer's rows, origins, ids and weights only after that peer has raised `entered` for this dispatch.
//   The peer does so at the start of its own send, so all its earlier readers of them have ended.
// - A rank's `arrived` is raised after all its blocks have read the count packets and written their rows. A dispatch
//   ends only when all peers have arrived, so no packet is overwritten before it is read.
//   A rank that forwards raises it only after it has also written the rows of other nodes.
// - Combine pushes into the half of the return buffer that its epoch names. It ends only when all peers have sent this
//   call, and so have ended the one before: the other half is free for the next call. So the kernels between two
//   combines may deliver the second one's answers there, and that call then only signals and sums.
// - A zero-copy input is free again once all peers have entered the next dispatch.
#pragma once

#include <algorithm>

#include "kernels/common/detail/launch.cuh"
#include "kernels/common/detail/signal.cuh"
#include "kernels/common/detail/vector.cuh"
#include "kernels/dispatch/detail/context.cuh"

namespace moebench::kernels::exchange {

constexpr int kThreads = 1024;
constexpr int kWarps = kThreads / kWarpSize;

struct Signals {
  alignas(128) std::uint32_t started;  // counters of this rank's own blocks
  alignas(128) std::uint32_t finished;
  alignas(128) std::uint32_t entered[kMaxDomainPeers];  // flags of each peer; dispatch only
  alignas(128) std::uint32_t arrived[kMaxDomainPeers];
};
static_assert(2 * sizeof(Signals) <= ExchangeLayout::kSignalBytes);

enum class Direction { dispatch, combine };

// One block's use of the signals of one direction. Without peers it does nothing.
class Protocol {
 public:
  __device__ Protocol(const Peers& peers, Direction direction) : peers_(peers), direction_(direction) {}

  // One thread of each block of a sending launch calls this once.
  __device__ std::uint32_t start_call() const {
    if (peers_.size == 1) return 0;
    return (atomicAdd(&of(peers_.rank).started, share()) & ~(kEpochStep - 1)) + kEpochStep;
  }
  // The epoch of the send that a receiving launch follows.
  __device__ std::uint32_t current_call() const { return peers_.size == 1 ? 0 : of(peers_.rank).started; }

  // A release of what this rank's earlier kernels did, in two steps, so that the slow fence need not wait for the
  // epoch. All threads call both.
  __device__ void release_earlier_kernels() const {
    if (is_other(peer_to_signal())) fence_system();
  }
  __device__ void raise_entered(std::uint32_t epoch) const {
    if (const int peer = peer_to_signal(); is_other(peer)) store_relaxed(&of(peer).entered[peers_.rank], epoch);
  }
  __device__ void raise_arrived(std::uint32_t epoch) const {
    if (const int peer = peer_to_signal(); is_other(peer)) store_relaxed(&of(peer).arrived[peers_.rank], epoch);
  }

  // All threads of all blocks call this after their last access to a peer. The last block releases for all of them.
  __device__ void arrive(std::uint32_t epoch) const {
    if (peers_.size == 1) return;
    __syncthreads();
    if (threadIdx.x != 0) return;
    __threadfence();
    if ((atomicAdd(&of(peers_.rank).finished, share()) + share()) % kEpochStep != 0) return;
    fence_system();
    for (int peer = 0; peer < peers_.size; ++peer) {
      if (is_other(peer)) store_relaxed(&of(peer).arrived[peers_.rank], epoch);
    }
  }

  // One thread waits for each peer; a barrier must then pass the result on to the block.
  __device__ bool wait_entered(std::uint32_t epoch) const { return wait(of(peers_.rank).entered, epoch); }
  __device__ bool wait_arrived(std::uint32_t epoch) const { return wait(of(peers_.rank).arrived, epoch); }

 private:
  __device__ Signals& of(int peer) const { return peers_.at<Signals>(peer)[static_cast<int>(direction_)]; }
  __device__ bool is_other(int peer) const { return peer < peers_.size && peer != peers_.rank; }
  __device__ static std::uint32_t share() { return blockIdx.x == 0 ? kEpochStep - (gridDim.x - 1) : 1; }
  // The peer that this thread signals, if any. The last threads of the last block have the least else to do.
  __device__ static int peer_to_signal() {
    return blockIdx.x == gridDim.x - 1 ? blockDim.x - 1 - threadIdx.x : kMaxDomainPeers;
  }
  __device__ bool wait(const std::uint32_t* flags, std::uint32_t epoch) const {
    const int peer = blockDim.x - 1 - threadIdx.x;
    return !is_other(peer) || wait_for_epoch(peers_.bound, peer, &flags[peer], epoch);
  }

  const Peers& peers_;
  Direction direction_;
};

// Row `index` of those that peers push to `rank` in the call `epoch`.
__device__ __forceinline__ std::byte* returned_row(const Context& view, int rank, std::uint32_t epoch, int index) {
  const std::int64_t half = std::int64_t{view.shape.max_tokens} * view.copies * view.nodes;
  return view.at<std::byte>(rank, view.layout.slots) +
         (epoch / kEpochStep % 2 * half + index) * view.shape.returned_bytes();
}

// Message `index` of `rank`'s segment in the outbox or the inbox.
__device__ __forceinline__ std::byte* staged_message(const Context& view, std::byte* box, int rank, int index,
                                                     int bytes) {
  return box + (rank * view.segment_rows + index) * bytes;
}

// The message that a first choice of another node has there, or else null.
__device__ __forceinline__ std::byte* node_message(const Context& view, std::byte* box, int pair, int rank, int bytes) {
  const int message = view.choice_messages()[pair];
  return message % 2 == 1 ? staged_message(view, box, view.node_size.quotient(rank), message / 2, bytes) : nullptr;
}

// Where the answer to a message that went to a peer lies.
__device__ __forceinline__ const std::byte* answer_of_peer(const Context& view, const CombineArgs& args,
                                                           const PairRoute& route, std::uint32_t epoch) {
  if (args.delivered) return returned_row(view, view.rank(), epoch, route.slot);
  const std::byte* here =
      static_cast<const std::byte*>(args.input) + (route.bin * args.bin_rows + route.position) * args.pitch;
  if (route.rank == view.rank()) return here;
  if (args.zero_copy) return view.at<std::byte>(route.rank, here - view.own<std::byte>(0));
  return returned_row(view, view.rank(), epoch, route.slot);
}

// A rank with too many tokens takes part with none, so that its peers finish.
MOEBENCH_HOST_DEVICE inline int usable_tokens(const ExchangeShape& shape, int tokens) {
  return tokens >= 0 && tokens <= shape.max_tokens ? tokens : 0;
}

__device__ __forceinline__ void report_excess(const Context& view, int tokens) {
  if (threadIdx.x == 0 && usable_tokens(view.shape, tokens) != tokens) {
    report_fault(view.peers.bound, FaultKind::too_many_tokens, tokens);
  }
}

// At most one block per multiprocessor, so that all are resident while they wait.
inline Grid resident_grid(std::int64_t wanted_blocks, const Launch& launch, std::size_t shared_bytes = 0) {
  const std::int64_t most = std::min<std::int64_t>(launch.sms, kEpochStep);
  return {static_cast<unsigned>(std::max<std::int64_t>(1, std::min(wanted_blocks, most))), kThreads, shared_bytes};
}

}  // namespace moebench::kernels::exchange
