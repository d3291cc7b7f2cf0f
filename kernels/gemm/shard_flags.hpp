// The flags of an all-gather in which copy engines push each shard into the gathered A of every rank of a node.
//
// Invariant. `arrived[s]` of a rank is set to 1 by whoever delivers shard s there, after the data. Only its own rank
// clears it, after it has seen it set and has finished reading A; that rank then raises its epoch in every peer's
// `released`. A rank starts the pushes of call n only when all peers have released call n - 1. So no push meets a
// reader, and a flag that is set always belongs to the current call. Flags are constants, which suits a replayed graph.
//
// Progress. These kernels wait with few threads, and a rank must enqueue them before or after its own pushes, never
// beside them. They then wait only for work that needs nothing more of this rank. A GEMM that does wait beside the
// pushes stops when its patience ends (tile_table.hpp).
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/common/launch.hpp"
#include "kernels/common/peers.hpp"

namespace moebench::kernels {

// The start of each rank's symmetric memory. The flags `arrived` follow, and then A.
struct alignas(256) ShardEpochs {
  std::uint32_t calls;
  std::uint32_t released[kMaxDomainPeers];
};

struct ShardFlags {
  Peers peers;
  int shards = 1;
  int own_shard = 0;

  MOEBENCH_HOST_DEVICE ShardEpochs* epochs(int peer) const { return peers.at<ShardEpochs>(peer); }
  MOEBENCH_HOST_DEVICE std::uint32_t* arrived(int peer) const {
    return peers.at<std::uint32_t>(peer, sizeof(ShardEpochs));
  }
  static constexpr std::size_t bytes(int shards) {
    return sizeof(ShardEpochs) + round_up(shards * sizeof(std::uint32_t), alignof(ShardEpochs));
  }
};

// Marks the rank's own shard, which the stream has copied by then, and waits until it may push.
cudaError_t open_gather(const ShardFlags& flags, const Launch& launch);
// In place of the copy of the rank's own shard, open_gather, and a copy and an announce_shard for each peer: one kernel
// that does it all, which is faster for a small shard. `offset` is the shard's in the symmetric memory; all three
// numbers are even.
cudaError_t push_own_shard(const ShardFlags& flags, const void* shard, std::size_t offset, int bytes,
                           const Launch& launch);
// Sets the flag from `stream` without a kernel, after the stream's earlier copies and those that it has waited for.
cudaError_t announce_shard(const ShardFlags& flags, int peer, int shard, cudaStream_t stream);
cudaError_t wait_for_shards(const ShardFlags& flags, const Launch& launch);
// Waits for shards that nothing needed, clears the flags and releases the buffer.
cudaError_t close_gather(const ShardFlags& flags, const Launch& launch);

}  // namespace moebench::kernels
