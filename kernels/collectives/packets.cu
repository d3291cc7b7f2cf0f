// The low-latency collectives on small arrays. Ranks push packets that are their own flag (signal.cuh), so a hop costs
// one one-way trip and no fence, and each byte crosses the wire once:
//
//   first hop    each rank gets its slice from all, and sums; for the one-hop allreduce, the whole array
//   second hop   two-shot only: all get the sums
//
// Invariant. Between calls every packet of the lanes is empty. Call n uses half n % 2, where rank s fills lane
// [hop][s] of each peer, and the peer empties each packet after reading it. Rank s writes that half again in call
// n + 2, after it has received from every peer in call n + 1; each peer had by then ended call n, and with it its
// emptying. Only these kernels' calls are counted, and only the count's parity is used, so nothing can wrap.
//
// Beyond PTX's memory model, this takes a kernel's stores to its own GPU's memory to be complete once it has ended.
#include "kernels/collectives/detail/pieces.cuh"
#include "kernels/common/detail/signal.cuh"

namespace moebench::kernels::collectives {
namespace {

template <bool kWide>
__device__ __forceinline__ FloatPacket* packet_at(const Call& call, std::uint64_t epoch, int receiver, int hop,
                                                  int sender, std::int64_t at) {
  return reinterpret_cast<FloatPacket*>(call.lane<kWide>(receiver, epoch, hop * call.peers.size + sender) + at);
}

template <bool kWide>
__device__ __forceinline__ void send_word(const Call& call, std::uint64_t epoch, int hop, int peer, std::int64_t at,
                                          const uint4& word) {
  store_packet(packet_at<kWide>(call, epoch, peer, hop, call.peers.rank, at), FloatPacket::of(word));
}

// Returns whether it came.
template <bool kWide>
__device__ __forceinline__ bool receive_word(const Call& call, std::uint64_t epoch, int hop, int peer, std::int64_t at,
                                             uint4& word) {
  FloatPacket* from = packet_at<kWide>(call, epoch, call.peers.rank, hop, peer, at);
  FloatPacket packet;
  const bool came = wait_until(call.peers.bound, FaultKind::peer_timeout, peer, [&] {
    packet = load_packet(from);
    return packet.arrived();
  });
  store_packet(from, {});
  word = packet.data();
  return came;
}

template <typename T>
__device__ __forceinline__ uint4 sum_column_as(const Call& call, const uint4 (*words)[kWarpSize], const uint4& bias) {
  Floats<T> sum = Floats<T>::unpack(words[0][threadIdx.x]);
#pragma unroll 8
  for (int source = 1; source < call.peers.size; ++source) sum.add(words[source][threadIdx.x]);
  if (call.bias != nullptr) sum.add(bias);
  return sum.pack();
}

// The sum over all ranks of this lane's words.
__device__ __forceinline__ uint4 sum_column(const Call& call, const uint4 (*words)[kWarpSize], const uint4& bias) {
  if (call.type == DType::bf16) return sum_column_as<bf16>(call, words, bias);
  return call.type == DType::fp16 ? sum_column_as<fp16>(call, words, bias) : sum_column_as<float>(call, words, bias);
}

// A small call takes as long as one thread's chain of instructions. So a thread serves only peer threadIdx.y, and
// the words are collected in shared memory. With kWide a block is one warp wide, and serves up to 32 ranks.
template <bool kAligned, bool kWide>
__global__ void __launch_bounds__(kWide ? kWarpSize* kWarpSize : kMostPacketWords* kMaxPeers, 1)
    packet_kernel(const __grid_constant__ Call call) {
  __shared__ uint4 received[kWide ? kWarpSize : kMaxPeers][kWide ? kWarpSize : kMostPacketWords];
  const int rank = call.peers.rank;
  const int peer = threadIdx.y;
  const int at = (blockIdx.x * blockDim.x + threadIdx.x) * kVectorBytes;
  const bool live = at < call.array.slice;

  wait_for_previous_kernel();
  const std::uint64_t requested = request_epoch(call.peers);
  uint4 word{};
  uint4 bias{};
  if (live) word = load_slice<kAligned>(call.input, call.array, slice_of(call, peer), at);
  if (live && call.bias != nullptr) bias = load_slice<kAligned>(call.bias, call.array, slice_of(call, rank), at);
  const std::uint64_t epoch = share_epoch(requested);

  const auto trade_word = [&](int hop) {
    send_word<kWide>(call, epoch, hop, peer, at, word);
    return receive_word<kWide>(call, epoch, hop, peer, at, word);
  };
  const bool came = !live || peer == rank || trade_word(0);
  received[peer][threadIdx.x] = word;
  if (__syncthreads_and(came) == 0) return;
  allow_next_kernel();
  if (!live || (peer != rank && !call.gather)) return;

  if constexpr (kWide) {
    word = sum_column(call, received, bias);
  } else {
    uint4 words[kMaxPeers];
#pragma unroll
    for (int source = 0; source < kMaxPeers; ++source) {
      if (source < call.peers.size) words[source] = received[source][threadIdx.x];
    }
    word = sum_words(call, words, call.peers.size, bias);
  }
  if (peer == rank) {
    store_own_result<kAligned>(call, at, word);
  } else if (trade_word(1)) {
    store_slice<kAligned>(call.output, call.array, peer, at, word);
  }
}

// For more than kMaxPeers ranks, and slices of any size. A warp serves every blockDim.y-th peer, and a block every
// gridDim.x-th run of 32 words. Each hop sends all its words before it waits for the first.
template <bool kAligned>
__global__ void __launch_bounds__(kWarpSize* kWarpSize, 1) wide_packet_kernel(const __grid_constant__ Call call) {
  __shared__ uint4 received[kMaxDomainPeers][kWarpSize];
  const int rank = call.peers.rank;
  const auto for_each_run = [&](auto&& visit) {
    constexpr int kRunBytes = kWarpSize * kVectorBytes;
    for (std::int64_t start = blockIdx.x * kRunBytes; start < call.array.slice; start += gridDim.x * kRunBytes) {
      if (!visit(start + threadIdx.x * kVectorBytes)) return false;
    }
    return true;
  };
  // Stops at the first that returns false.
  const auto for_own_peers = [&](std::int64_t at, auto&& visit) {
    for (int step = threadIdx.y + 1; step < call.peers.size && at < call.array.slice; step += blockDim.y) {
      if (!visit(peer_after(call.peers, step))) return false;
    }
    return true;
  };
  const auto load = [&](const std::byte* data, int of, std::int64_t at) {
    return load_slice<kAligned>(data, call.array, slice_of(call, of), at);
  };

  wait_for_previous_kernel();
  const std::uint64_t epoch = share_epoch(request_epoch(call.peers));
  for_each_run([&](std::int64_t at) {
    return for_own_peers(at, [&](int peer) {
      send_word<true>(call, epoch, 0, peer, at, load(call.input, peer, at));
      return true;
    });
  });
  const bool summed = for_each_run([&](std::int64_t at) {
    const bool live = at < call.array.slice;
    if (live && threadIdx.y == 0) received[rank][threadIdx.x] = load(call.input, rank, at);
    const bool came = for_own_peers(
        at, [&](int peer) { return receive_word<true>(call, epoch, 0, peer, at, received[peer][threadIdx.x]); });
    if (__syncthreads_and(came) == 0) return false;
    allow_next_kernel();
    if (live && threadIdx.y == 0) {
      const uint4 bias = call.bias == nullptr ? uint4{} : load(call.bias, rank, at);
      received[rank][threadIdx.x] = sum_column(call, received, bias);
      store_own_result<kAligned>(call, at, received[rank][threadIdx.x]);
    }
    __syncthreads();
    if (!call.gather) return true;
    const uint4 sum = received[rank][threadIdx.x];
    for_own_peers(at, [&](int peer) {
      send_word<true>(call, epoch, 1, peer, at, sum);
      return true;
    });
    __syncthreads();
    return true;
  });
  if (!summed || !call.gather) return;
  for_each_run([&](std::int64_t at) {
    return for_own_peers(at, [&](int peer) {
      uint4 sum;
      if (!receive_word<true>(call, epoch, 1, peer, at, sum)) return false;
      store_slice<kAligned>(call.output, call.array, peer, at, sum);
      return true;
    });
  });
}

}  // namespace

cudaError_t launch_wide_packets(const Call& call, const Launch& launch) {
  const std::int64_t runs = ceil_div(call.array.slice, kWarpSize * kVectorBytes);
  const auto blocks = static_cast<unsigned>(std::min<std::int64_t>(runs, std::min(launch.sms, kMaxBlocks)));
  if (runs == blocks && call.peers.size <= kWarpSize) {
    return launch_kernel(call.aligned ? packet_kernel<true, true> : packet_kernel<false, true>,
                         {blocks, dim3(kWarpSize, call.peers.size)}, launch, call);
  }
  const Grid grid{blocks, dim3(kWarpSize, std::min(call.peers.size - 1, kWarpSize))};
  return launch_kernel(call.aligned ? wide_packet_kernel<true> : wide_packet_kernel<false>, grid, launch, call);
}

cudaError_t launch_packets(const Call& call, const Launch& launch) {
  const std::int64_t words = ceil_div(call.array.slice, kVectorBytes);
  const std::int64_t width = round_up(ceil_div(words, std::min(launch.sms, kMaxBlocks)), kWarpSize);
  if (width > kMostPacketWords) return launch_channels(call, launch);
  const Grid grid{static_cast<unsigned>(ceil_div(words, width)), dim3(width, call.peers.size)};
  return launch_kernel(call.aligned ? packet_kernel<true, false> : packet_kernel<false, false>, grid, launch, call);
}

}  // namespace moebench::kernels::collectives
