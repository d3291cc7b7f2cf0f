// A norm needs whole rows, so block b has the rows b, b + blocks, and so on, on every rank. It only ever needs block b
// of its peers.
//
// low_latency has the lanes and the invariant of the first hop in packets.cu.
//
// two_shot:  push each row to its owner; barrier; the owner sums it and pushes the sum to all; barrier; normalise.
// Invariant. A rank writes a peer's inbox only after all its blocks have passed the second barrier of the call before,
// which the peer's blocks reach after their reads of it. It writes a peer's sums only after the first barrier, which
// that peer reaches after it has ended the call before. So one copy of each is enough.
#include "kernels/collectives/allreduce_norm.hpp"

#include "kernels/collectives/detail/barrier.cuh"
#include "kernels/collectives/detail/pieces.cuh"
#include "kernels/quantize/detail/row_cast.cuh"

namespace moebench::kernels {
namespace collectives {
namespace {

constexpr int kNormThreads = 512;

struct NormCall : AddNormArgs {
  Peers peers;
  std::int64_t lanes_offset = 0;
  // The lanes of low_latency are [2 halves][source], with all rows. Those of two_shot are [source], with an owner's
  // rows, and the sums follow them.
  std::int64_t lane_words = 0;
  int words = 0;      // of a row
  QuantizeArgs cast;  // of the output in place; without rows for 16 bits

  __device__ __forceinline__ uint4* lane(int rank, int index) const {
    return peers.at<uint4>(rank, lanes_offset) + index * lane_words;
  }
  __device__ __forceinline__ std::int64_t word_at(int row, int word) const { return std::int64_t{row} * words + word; }
  __device__ __forceinline__ uint4 load(const void* array, int row, int word) const {
    return __ldcg(static_cast<const uint4*>(array) + word_at(row, word));
  }
};

// By the whole block. `summed(word)` gives a word of the row's new residual.
template <typename T, typename Summed>
__device__ __forceinline__ void finish_row(const NormCall& call, int row, Summed&& summed) {
  extern __shared__ float cast_scratch[];
  __shared__ float of_warps[kNormThreads / kWarpSize];
  uint4* new_residual = static_cast<uint4*>(call.new_residual) + call.word_at(row, 0);
  float squares = 0;
  for (int word = threadIdx.x; word < call.words; word += blockDim.x) {
    const uint4 sum = summed(word);
    new_residual[word] = sum;
#pragma unroll
    for (const float value : Floats<T>::unpack(sum).at) squares = fmaf(value, value, squares);
  }
  of_warps[threadIdx.x / kWarpSize] = sum_of_warp(squares);
  __syncthreads();
  squares = sum_of_warp(lane_index() < blockDim.x / kWarpSize ? of_warps[lane_index()] : 0);
  const float factor = rsqrtf(squares / call.hidden + call.epsilon);
  auto* output = reinterpret_cast<uint4*>(static_cast<char*>(call.output) + std::int64_t{row} * call.output_pitch());
  for (int word = threadIdx.x; word < call.words; word += blockDim.x) {
    const Floats<T> weights = Floats<T>::unpack(static_cast<const uint4*>(call.weights)[word]);
    Floats<T> values = Floats<T>::unpack(new_residual[word]);
#pragma unroll
    for (int i = 0; i < kPerVector<T>; ++i) values.at[i] = values.at[i] * factor * weights.at[i];
    output[word] = values.pack();
  }
  __syncthreads();
  if (call.cast.rows > 0) RowCast(call.cast, row, cast_scratch).run();
}

// `fetch(first, words)` gets the words of up to kMaxPeers ranks from `first` on.
template <typename T, typename Fetch>
__device__ __forceinline__ uint4 sum_over_ranks(const NormCall& call, int row, int word, Fetch&& fetch) {
  const uint4 residual = call.load(call.residual, row, word);
  Floats<T> sum{};
#pragma unroll 1
  for (int first = 0; first < call.peers.size; first += kMaxPeers) {
    uint4 words[kMaxPeers];
    fetch(first, words);
#pragma unroll
    for (int i = 0; i < kMaxPeers; ++i) {
      if (first + i < call.peers.size) sum.add(words[i]);
    }
  }
  sum.add(residual);
  return sum.pack();
}

template <typename T>
__global__ void __launch_bounds__(kNormThreads) add_norm_kernel(const __grid_constant__ NormCall call) {
  allow_next_kernel();
  wait_for_previous_kernel();
  finish_row<T>(call, blockIdx.x, [&](int word) {
    Floats<T> sum = Floats<T>::unpack(call.load(call.input, blockIdx.x, word));
    sum.add(call.load(call.residual, blockIdx.x, word));
    return sum.pack();
  });
}

// Takes the packets of one word from the ranks `first` and on, and empties them. Returns whether they came.
__device__ __forceinline__ bool receive_words(const NormCall& call, int half, int row, int word, int first,
                                              uint4 (&words)[kMaxPeers]) {
  const Peers& peers = call.peers;
  const auto packet_of = [&](int i) {
    return reinterpret_cast<FloatPacket*>(call.lane(peers.rank, half * peers.size + first + i)) +
           call.word_at(row, word);
  };
  const auto is_other = [&](int i) { return first + i < peers.size && first + i != peers.rank; };
  const uint4 own = call.load(call.input, row, word);
  FloatPacket packets[kMaxPeers] = {};
  int late = 0;
  const bool came = wait_until(peers.bound, FaultKind::peer_timeout, late, [&] {
#pragma unroll
    for (int i = 0; i < kMaxPeers; ++i) {
      if (is_other(i)) packets[i] = load_packet(packet_of(i));
    }
    late = -1;
#pragma unroll
    for (int i = kMaxPeers - 1; i >= 0; --i) {
      if (is_other(i) && !packets[i].arrived()) late = first + i;
    }
    return late < 0;
  });
#pragma unroll
  for (int i = 0; i < kMaxPeers; ++i) {
    if (is_other(i)) store_packet(packet_of(i), {});
    words[i] = is_other(i) ? packets[i].data() : own;
  }
  return came;
}

template <typename T>
__global__ void __launch_bounds__(kNormThreads, 1) low_latency_kernel(const __grid_constant__ NormCall call) {
  const Peers& peers = call.peers;
  wait_for_previous_kernel();
  const int half = static_cast<int>(share_epoch(request_epoch(peers)) % 2);
  for (int row = blockIdx.x; row < call.tokens; row += gridDim.x) {
    for (int word = threadIdx.x; word < call.words; word += blockDim.x) {
      const FloatPacket packet = FloatPacket::of(call.load(call.input, row, word));
      for (int step = 1; step < peers.size; ++step) {
        uint4* lane = call.lane(peer_after(peers, step), half * peers.size + peers.rank);
        store_packet(reinterpret_cast<FloatPacket*>(lane) + call.word_at(row, word), packet);
      }
    }
  }
  bool came = true;
  for (int row = blockIdx.x; row < call.tokens; row += gridDim.x) {
    finish_row<T>(call, row, [&](int word) {
      return sum_over_ranks<T>(call, row, word, [&](int first, uint4(&words)[kMaxPeers]) {
        came = came && receive_words(call, half, row, word, first, words);
      });
    });
    if (__syncthreads_and(came) == 0) return;
    allow_next_kernel();
  }
}

template <typename T>
__global__ void __launch_bounds__(kNormThreads, 1) two_shot_kernel(const __grid_constant__ NormCall call) {
  const Peers& peers = call.peers;
  // Each run of `size` rows has all owners, and so have `size` rows of one block if the blocks are a multiple of that.
  const int span = round_up(static_cast<int>(gridDim.x), peers.size);
  const auto owner_of = [&](int row) { return (row + row / span) % peers.size; };
  wait_for_previous_kernel();
  const std::uint64_t epoch = share_epoch(request_epoch(peers));

  for (int row = blockIdx.x; row < call.tokens; row += gridDim.x) {
    uint4* inbox = call.lane(owner_of(row), peers.rank) + call.word_at(row / peers.size, 0);
#pragma unroll 2
    for (int word = threadIdx.x; word < call.words; word += blockDim.x) inbox[word] = call.load(call.input, row, word);
  }
  if (!block_barrier(peers, 0, epoch)) return;

  for (int row = blockIdx.x; row < call.tokens; row += gridDim.x) {
    if (owner_of(row) != peers.rank) continue;
    for (int word = threadIdx.x; word < call.words; word += blockDim.x) {
      const uint4 sum = sum_over_ranks<T>(call, row, word, [&](int first, uint4(&words)[kMaxPeers]) {
#pragma unroll
        for (int i = 0; i < kMaxPeers; ++i) {
          if (first + i < peers.size) words[i] = call.load(call.lane(peers.rank, first + i), row / peers.size, word);
        }
      });
      for (int step = 1; step <= peers.size; ++step) {
        call.lane(peer_after(peers, step), peers.size)[call.word_at(row, word)] = sum;
      }
    }
  }
  if (!block_barrier(peers, 1, epoch)) return;
  allow_next_kernel();

  for (int row = blockIdx.x; row < call.tokens; row += gridDim.x) {
    finish_row<T>(call, row, [&](int word) { return call.load(call.lane(peers.rank, peers.size), row, word); });
  }
}

std::int64_t lane_words(NormProtocol protocol, int max_tokens, int hidden, int ranks) {
  return std::int64_t{protocol == NormProtocol::two_shot ? ceil_div(max_tokens, ranks) : max_tokens} * hidden / 8;
}

// Whether the arguments are valid.
bool describe(const AddNormArgs& args, NormCall* call) {
  static_cast<AddNormArgs&>(*call) = args;
  call->words = args.hidden / 8;
  if (args.format.fp8()) {
    const int pitch = args.output_pitch();
    call->cast = {args.type,   args.fp8_row(), args.scaling, args.tokens, nullptr,
                  args.output, pitch,          args.output,  pitch};
  }
  return args.tokens >= 0 && args.hidden > 0 && args.hidden % 8 == 0 && (!args.format.fp8() || call->cast.valid()) &&
         aligned_16(args.input, args.residual, args.weights, args.new_residual, args.output);
}

Grid grid_of(const NormCall& call, int blocks) {
  const int threads = std::min(round_up(std::max(call.words, call.peers.size), kWarpSize), kNormThreads);
  return {static_cast<unsigned>(blocks), static_cast<unsigned>(threads),
          call.format.fp8() ? RowCast::shared_bytes(call.fp8_row()) : 0};
}

}  // namespace
}  // namespace collectives

cudaError_t add_norm(const AddNormArgs& args, const Launch& launch) {
  using namespace collectives;
  NormCall call;
  if (!describe(args, &call)) return cudaErrorInvalidValue;
  if (args.tokens == 0) return cudaSuccess;
  return with_16_bit_type(args.type, [&](auto zero) {
    return launch_kernel(add_norm_kernel<decltype(zero)>, grid_of(call, args.tokens), launch, call);
  });
}

std::int64_t norm_workspace_bytes(NormProtocol protocol, int max_tokens, int hidden, int ranks) {
  return collectives::end_of_flags(ranks) +
         2 * ranks * collectives::lane_words(protocol, max_tokens, hidden, ranks) * kVectorBytes;
}

cudaError_t allreduce_norm(const NormWorkspace& workspace, const AddNormArgs& args, const Launch& launch) {
  using namespace collectives;
  const Peers& peers = workspace.peers;
  NormCall call;
  if (!describe(args, &call) || args.tokens > workspace.max_tokens || args.hidden != workspace.hidden ||
      launch.sms < 1 || peers.size > kMaxDomainPeers || (peers.wide() && peers.stride == 0)) {
    return cudaErrorInvalidValue;
  }
  if (args.tokens == 0 || peers.size == 1) return add_norm(args, launch);
  call.peers = peers;
  call.lanes_offset = end_of_flags(peers.size);
  call.lane_words = lane_words(workspace.protocol, workspace.max_tokens, workspace.hidden, peers.size);
  const bool two_shot = workspace.protocol == NormProtocol::two_shot;
  int blocks = std::min(launch.sms, kMaxBlocks);
  if (two_shot && blocks > peers.size) blocks -= blocks % peers.size;
  return with_16_bit_type(args.type, [&](auto zero) {
    using T = decltype(zero);
    return launch_kernel(two_shot ? two_shot_kernel<T> : low_latency_kernel<T>,
                         grid_of(call, std::min(blocks, args.tokens)), launch, call);
  });
}

}  // namespace moebench::kernels
