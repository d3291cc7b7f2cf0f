// A small kernel for each step of the protocol in shard_flags.hpp. They follow copies and joined streams, so they are
// launched plainly, without dependent launch.
#include <cuda.h>

#include <algorithm>

#include "kernels/common/detail/driver.hpp"
#include "kernels/common/detail/signal.cuh"
#include "kernels/gemm/shard_flags.hpp"

namespace moebench::kernels {
namespace {

constexpr int kThreads = round_up(kMaxDomainPeers, 32);
constexpr int kPushThreads = 1024;

__global__ void open_buffers(const __grid_constant__ ShardFlags flags) {
  const Peers& peers = flags.peers;
  const int peer = static_cast<int>(threadIdx.x);
  const ShardEpochs* own = flags.epochs(peers.rank);
  if (peer == 0) store_relaxed(flags.arrived(peers.rank) + flags.own_shard, 1);
  if (peer < peers.size) wait_for_epoch(peers.bound, peer, &own->released[peer], own->calls);
}

// A block serves one peer at a time, starting with the next one.
template <typename Word>
__global__ void __launch_bounds__(kPushThreads)
    push_shard(const __grid_constant__ ShardFlags flags, const Word* __restrict__ shard, std::size_t offset,
               int words) {
  constexpr int kInFlight = 4;
  const Peers& peers = flags.peers;
  const ShardEpochs* own = flags.epochs(peers.rank);
  for (int step = blockIdx.x + 1; step <= peers.size; step += gridDim.x) {
    const int peer = (peers.rank + step) % peers.size;
    const bool released = threadIdx.x != 0 || wait_for_epoch(peers.bound, peer, &own->released[peer], own->calls);
    if (__syncthreads_and(released) == 0) return;
    for (int first = threadIdx.x; first < words; first += kInFlight * kPushThreads) {
      Word loaded[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) loaded[i] = shard[min(first + i * kPushThreads, words - 1)];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        if (first + i * kPushThreads < words) peers.at<Word>(peer, offset)[first + i * kPushThreads] = loaded[i];
      }
    }
    __syncthreads();
    if (threadIdx.x == 0) store_release(flags.arrived(peer) + flags.own_shard, 1);
  }
}

__global__ void await_shards(const __grid_constant__ ShardFlags flags, bool close) {
  const Peers& peers = flags.peers;
  const int lane = static_cast<int>(threadIdx.x);
  for (int shard = lane; shard < flags.shards; shard += kThreads) {
    std::uint32_t* flag = flags.arrived(peers.rank) + shard;
    wait_until(peers.bound, FaultKind::peer_timeout, shard % peers.size, [&] { return load_acquire(flag) != 0; });
    if (close) store_relaxed(flag, 0);
  }
  if (!close) return;
  const std::uint32_t calls = flags.epochs(peers.rank)->calls + 1;
  __syncthreads();
  if (lane == 0) flags.epochs(peers.rank)->calls = calls;
  if (lane < peers.size) store_release(&flags.epochs(lane)->released[peers.rank], calls);
}

}  // namespace

cudaError_t open_gather(const ShardFlags& flags, const Launch& launch) {
  open_buffers<<<1, kThreads, 0, launch.stream>>>(flags);
  return cudaGetLastError();
}

cudaError_t push_own_shard(const ShardFlags& flags, const void* shard, std::size_t offset, int bytes,
                           const Launch& launch) {
  const auto push = [&](auto word) {
    using Word = decltype(word);
    push_shard<<<std::min(flags.peers.size, launch.sms), kPushThreads, 0, launch.stream>>>(
        flags, static_cast<const Word*>(shard), offset, bytes / static_cast<int>(sizeof(Word)));
    return cudaGetLastError();
  };
  return aligned_16(shard) && (offset | bytes) % sizeof(uint4) == 0 ? push(uint4{}) : push(std::uint16_t{});
}

cudaError_t announce_shard(const ShardFlags& flags, int peer, int shard, cudaStream_t stream) {
  static auto* const write_value = driver_function<decltype(cuStreamWriteValue32)>("cuStreamWriteValue32");
  if (write_value == nullptr) return cudaErrorNotSupported;
  // By default the write follows a system-wide fence.
  const auto flag = reinterpret_cast<CUdeviceptr>(flags.arrived(peer) + shard);
  return static_cast<cudaError_t>(write_value(stream, flag, 1, CU_STREAM_WRITE_VALUE_DEFAULT));
}

cudaError_t wait_for_shards(const ShardFlags& flags, const Launch& launch) {
  await_shards<<<1, kThreads, 0, launch.stream>>>(flags, false);
  return cudaGetLastError();
}

cudaError_t close_gather(const ShardFlags& flags, const Launch& launch) {
  await_shards<<<1, kThreads, 0, launch.stream>>>(flags, true);
  return cudaGetLastError();
}

}  // namespace moebench::kernels
