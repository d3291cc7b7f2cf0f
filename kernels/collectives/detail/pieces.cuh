// What the protocols are built from: the call's epoch, access to slices by words of 16 bytes, and the sum.
#pragma once

#include <algorithm>

#include "kernels/collectives/detail/call.hpp"
#include "kernels/common/detail/launch.cuh"
#include "kernels/common/detail/vector.cuh"

namespace moebench::kernels::collectives {

// The number of this call, from 1. The blocks of a call add exactly kTicksPerCall between them, so one atomic both
// reads the count and advances it, whatever the grid. Split in two, so that loads can go out while it is under way.
__device__ __forceinline__ std::uint64_t request_epoch(const Peers& peers) {
  if (threadIdx.x != 0 || threadIdx.y != 0) return 0;
  const unsigned long long ticks = blockIdx.x == 0 ? kTicksPerCall - (gridDim.x - 1) : 1;
  return atomicAdd(peers.at<unsigned long long>(peers.rank), ticks);
}
__device__ __forceinline__ std::uint64_t share_epoch(std::uint64_t requested) {
  __shared__ std::uint64_t epoch;
  if (threadIdx.x == 0 && threadIdx.y == 0) epoch = requested / kTicksPerCall + 1;
  __syncthreads();
  return epoch;
}

// Where byte `offset` of a slice lies in the array; at or past `array.bytes` if the array does not have it.
__device__ __forceinline__ std::int64_t position_in(const Slicing& array, int slice, std::int64_t offset) {
  if (offset >= array.slice) return array.bytes;
  if (array.run == array.slice) return slice * array.run + offset;
  return (offset / array.run * array.ranks + slice) * array.run + offset % array.run;
}

__device__ __forceinline__ bool is_whole_word(const std::byte* data, const Slicing& array, std::int64_t first,
                                              std::int64_t last) {
  return last < array.bytes && last - first == sizeof(uint4) - 2 &&
         reinterpret_cast<std::uintptr_t>(data + first) % sizeof(uint4) == 0;
}

// The general path: any alignment, any length, any runs. Bytes that the array does not have read as zero.
inline __device__ __noinline__ uint4 load_any(const std::byte* data, Slicing array, int slice, std::int64_t offset) {
  const std::int64_t first = position_in(array, slice, offset);
  if (is_whole_word(data, array, first, position_in(array, slice, offset + sizeof(uint4) - 2))) {
    return *reinterpret_cast<const uint4*>(data + first);
  }
  uint4 word{};
#pragma unroll 1
  for (int i = 0; i < static_cast<int>(sizeof(uint4)) / 2; ++i) {
    const std::int64_t at = position_in(array, slice, offset + 2 * i);
    if (at < array.bytes) memcpy(reinterpret_cast<std::uint16_t*>(&word) + i, data + at, 2);
  }
  return word;
}

inline __device__ __noinline__ void store_any(std::byte* data, Slicing array, int slice, std::int64_t offset,
                                              uint4 word) {
  const std::int64_t first = position_in(array, slice, offset);
  if (is_whole_word(data, array, first, position_in(array, slice, offset + sizeof(uint4) - 2))) {
    *reinterpret_cast<uint4*>(data + first) = word;
    return;
  }
#pragma unroll 1
  for (int i = 0; i < static_cast<int>(sizeof(uint4)) / 2; ++i) {
    const std::int64_t at = position_in(array, slice, offset + 2 * i);
    if (at < array.bytes) memcpy(data + at, reinterpret_cast<const std::uint16_t*>(&word) + i, 2);
  }
}

// `offset` is a multiple of 16, and below `array.slice`. The arrays are marked as streaming data, since it is the
// workspace that is used again. A predicate, unlike a branch, lets the accesses of all peers follow each other closely.
template <bool kAligned>
__device__ __forceinline__ uint4 load_slice(const std::byte* data, const Slicing& array, int slice,
                                            std::int64_t offset) {
  if constexpr (!kAligned) return load_any(data, array, slice, offset);
  const std::int64_t at = slice * array.slice + offset;
  uint4 word{};
  asm volatile("{ .reg .pred p; setp.lt.s64 p, %5, %6; @p ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4]; }"
               : "+r"(word.x), "+r"(word.y), "+r"(word.z), "+r"(word.w)
               : "l"(data + at), "l"(at), "l"(array.bytes)
               : "memory");
  return word;
}

template <bool kAligned>
__device__ __forceinline__ void store_slice(std::byte* data, const Slicing& array, int slice, std::int64_t offset,
                                            const uint4& word) {
  if constexpr (kAligned) {
    const std::int64_t at = slice * array.slice + offset;
    if (at < array.bytes) __stcs(reinterpret_cast<uint4*>(data + at), word);
  } else {
    store_any(data, array, slice, offset, word);
  }
}

// The slice of the array that goes to `rank`.
__device__ __forceinline__ int slice_of(const Call& call, int rank) {
  return call.array.ranks == 1 ? 0 : rank;
}

template <typename T, int kPeers>
__device__ __forceinline__ uint4 sum_as(const uint4 (&words)[kPeers], int ranks, bool biased, const uint4& bias) {
  Floats<T> sum = Floats<T>::unpack(words[0]);
#pragma unroll
  for (int peer = 1; peer < kPeers; ++peer) {
    if (peer < ranks) sum.add(words[peer]);
  }
  if (biased) sum.add(bias);
  return sum.pack();
}

template <int kPeers>
__device__ __forceinline__ uint4 sum_words(const Call& call, const uint4 (&words)[kPeers], int ranks,
                                           const uint4& bias) {
  const bool biased = call.bias != nullptr;
  if (call.type == DType::bf16) return sum_as<bf16>(words, ranks, biased, bias);
  if (call.type == DType::fp16) return sum_as<fp16>(words, ranks, biased, bias);
  return sum_as<float>(words, ranks, biased, bias);
}

// The same sum, of more ranks than a thread can hold at once.
class RunningSum {
 public:
  __device__ explicit RunningSum(DType type = DType::bf16) : type_(type) {}

  __device__ __forceinline__ void add(const uint4& word) {
    if (type_ == DType::bf16) return as<bf16>().add(word);
    type_ == DType::fp16 ? as<fp16>().add(word) : as<float>().add(word);
  }
  __device__ __forceinline__ uint4 pack() {
    return type_ == DType::bf16 ? as<bf16>().pack() : type_ == DType::fp16 ? as<fp16>().pack() : as<float>().pack();
  }

 private:
  template <typename T>
  __device__ __forceinline__ Floats<T>& as() {
    return reinterpret_cast<Floats<T>&>(sums_);
  }

  DType type_;
  float sums_[8] = {-0.0F, -0.0F, -0.0F, -0.0F, -0.0F, -0.0F, -0.0F, -0.0F};  // which leaves every first term as it is
};

// The rank `step` places to the right. Each rank starts with its neighbour, so that no link is everyone's first.
__device__ __forceinline__ int peer_after(const Peers& peers, int step) {
  return peers.rank + step < peers.size ? peers.rank + step : peers.rank + step - peers.size;
}

// Writes this rank's sum where the call wants it: into the whole array, or as the slice on its own.
template <bool kAligned>
__device__ __forceinline__ void store_own_result(const Call& call, std::int64_t offset, const uint4& word) {
  store_slice<kAligned>(call.output, call.gather ? call.array : Slicing::whole(call.array.slice),
                        call.gather ? call.peers.rank : 0, offset, word);
}

// Spreads `words` over as many multiprocessors as can each have a few warps; at most one block on each, so that all
// blocks are resident while they wait.
inline Grid grid_for(std::int64_t words, int most_threads, const Launch& launch) {
  const std::int64_t most_blocks = std::min(launch.sms, kMaxBlocks);
  const std::int64_t threads =
      std::clamp<std::int64_t>(round_up(ceil_div(words, most_blocks), kWarpSize), 2 * kWarpSize, most_threads);
  return {static_cast<unsigned>(std::min(most_blocks, ceil_div(words, threads))), static_cast<unsigned>(threads)};
}

}  // namespace moebench::kernels::collectives
