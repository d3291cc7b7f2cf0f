// The low-latency collectives on large arrays. Each warp walks through the slices in rounds of 512 bytes,
// over a channel of its own (channel.cuh), so the buffers in use stay few and in the L2 whatever the array's size:
//
//   first trip    each rank gets its slice from all, and sums; for the one-hop allreduce, the whole array
//   second trip   two-shot only: all get the sums
#include "kernels/collectives/detail/channel.cuh"
#include "kernels/collectives/detail/pieces.cuh"

namespace moebench::kernels::collectives {
namespace {

// `words` holds those of the other ranks, and in its last place this rank's own.
template <int kPeers>
__device__ __forceinline__ uint4 sum_in_rank_order(const Call& call, const uint4 (&words)[kPeers], int ranks,
                                                   const uint4& bias) {
  uint4 by_rank[kPeers];
#pragma unroll
  for (int rank = 0; rank < kPeers; ++rank) {
    by_rank[rank] = words[kPeers - 1];
    if (rank < call.peers.rank) by_rank[rank] = words[rank];
    if (rank > 0 && rank > call.peers.rank) by_rank[rank] = words[rank - 1];
  }
  return sum_words(call, by_rank, ranks, bias);
}

template <int kPeers, bool kAligned>
__global__ void __launch_bounds__(channel_threads(kPeers), 1) channel_kernel(const __grid_constant__ Call call) {
  __builtin_assume(!call.peers.wide());
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  const int stride = gridDim.x * blockDim.x * kVectorBytes;
  const int own_slice = slice_of(call, call.peers.rank);
  const auto warp_has_work = [&](std::int64_t at) { return at - lane_index() * kVectorBytes < call.array.slice; };

  std::int64_t at = thread * kVectorBytes;
  wait_for_previous_kernel();
  if (!warp_has_work(at)) return;
  Channel<kPeers, kAligned> channel(call.peers, thread / kWarpSize);
  for (; warp_has_work(at); at += stride) {
    const bool live = at < call.array.slice;  // the other lanes send zeros
    const auto load = [&](const std::byte* data, int slice) {
      return load_slice<kAligned>(data, call.array, slice, at);
    };
    uint4 words[kPeers]{};
    uint4& own = words[kPeers - 1];
    uint4 bias{};
    if (live) {
      if (call.array.ranks > 1) {
        channel.for_each_other([&](int other, int rank) { words[other] = load(call.input, rank); });
      }
      own = load(call.input, own_slice);
      if (call.bias != nullptr) bias = load(call.bias, own_slice);
    }
    if (call.array.ranks == 1) channel.for_each_other([&](int other, int /*rank*/) { words[other] = own; });
    channel.template send<false>(words);
    if (!channel.receive(words)) return;
    allow_next_kernel();

    const uint4 sum = sum_in_rank_order(call, words, channel.ranks(), bias);
    if (call.gather) {
      channel.for_each_other([&](int other, int /*rank*/) { words[other] = sum; });
      channel.template send<true>(words);
    }
    if (live) store_own_result<kAligned>(call, at, sum);
    if (!call.gather) continue;
    if (!channel.receive(words)) return;
    if (!live) continue;
    channel.for_each_other(
        [&](int other, int rank) { store_slice<kAligned>(call.output, call.array, rank, at, words[other]); });
  }
  channel.save_count();
}

template <int kPeers, bool kAligned>
cudaError_t launch_for(const Call& call, const Launch& launch) {
  if constexpr (kAligned && kPeers > 1) {
    if (call.peers.size < kPeers) return launch_for<kPeers - 1, true>(call, launch);
  }
  const Grid grid = grid_for(ceil_div(call.array.slice, kVectorBytes), channel_threads(kPeers), launch);
  return launch_kernel(channel_kernel<kPeers, kAligned>, grid, launch, call);
}

}  // namespace

cudaError_t launch_channels(const Call& call, const Launch& launch) {
  if (call.aligned) return launch_for<kMaxPeers, true>(call, launch);
  return call.peers.size <= kFewPeers ? launch_for<kFewPeers, false>(call, launch)
                                      : launch_for<kMaxPeers, false>(call, launch);
}

}  // namespace moebench::kernels::collectives
