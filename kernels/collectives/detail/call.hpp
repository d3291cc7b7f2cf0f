// One collective call as its kernel sees it, and the layout of the workspace. Internal to this folder.
#pragma once

#include "kernels/collectives/collectives.hpp"

namespace moebench::kernels::collectives {

constexpr int kMaxBlocks = 256;
constexpr int kBarriersPerCall = 2;
constexpr int kMostPacketWords = 128;  // of a slice, in one block; larger slices take the channels

// Workspace: the call counter; flags [barrier][block][source], or each channel's count of trips; the channels' buffers,
// if it has any; then two halves, used by odd and even calls in turn, of equal lanes. What a lane holds is up to the
// protocol.
constexpr std::int64_t kFlagsOffset = 256;
constexpr std::int64_t kChannelsOffset = kFlagsOffset + std::int64_t{kBarriersPerCall} * kMaxBlocks * kMaxPeers * 8;

// More ranks than kMaxPeers have longer rows of flags, and no channels.
MOEBENCH_HOST_DEVICE constexpr int flags_in_row(int ranks) {
  return ranks > kMaxPeers ? ranks : kMaxPeers;
}

constexpr std::int64_t end_of_flags(int ranks) {
  return kFlagsOffset + std::int64_t{kBarriersPerCall} * kMaxBlocks * flags_in_row(ranks) * 8;
}

// Each of a channel's two halves: the side packets, then the data of each other rank.
constexpr int kSideBytes = kMaxPeers * 16;
constexpr int kChannelBytes = 512;
MOEBENCH_HOST_DEVICE constexpr int channel_half_bytes(int ranks) {
  return kSideBytes + (ranks - 1) * kChannelBytes;
}
constexpr int kFewPeers = 4;
// In a block. A thread holds a word of each rank, so with few ranks more threads fit, and are needed to hide a trip.
MOEBENCH_HOST_DEVICE constexpr int channel_threads(int ranks) {
  return ranks <= kFewPeers ? 1024 : 512;
}
constexpr int most_channels(int ranks) {
  return kMaxBlocks * channel_threads(ranks) / 32;
}
static_assert(kFlagsOffset + most_channels(1) * sizeof(unsigned) <= kChannelsOffset);

// An array of `bytes`, dealt to `ranks` slices in runs of `run` bytes.
struct Slicing {
  std::int64_t bytes = 0;
  std::int64_t slice = 0;
  std::int64_t run = 0;
  int ranks = 1;

  MOEBENCH_HOST_DEVICE static constexpr Slicing whole(std::int64_t bytes) { return {bytes, bytes, bytes, 1}; }
};

struct Call {
  Peers peers;
  std::int64_t lanes_offset = 0;
  std::int64_t lane_bytes = 0;
  int lanes = 0;  // in a half

  DType type = DType::bf16;
  Slicing array;  // Slicing::whole where every rank sums everything
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  const std::byte* bias = nullptr;
  const std::byte* peer_inputs[kMaxPeers] = {};  // null unless the input is symmetric

  bool reduce = true;
  bool gather = false;  // the slices, after they are reduced
  bool push = false;    // slices to their owners, instead of leaving them to be fetched
  // Every pointer and slice starts on 16 bytes, and a slice is one run. Ranks may differ in this, so neither the
  // protocol nor the grid may depend on it.
  bool aligned = false;

  bool trade = false;                       // the slices, as they are
  std::byte* peer_outputs[kMaxPeers] = {};  // null unless peers write the output
  std::ptrdiff_t input_stride = 0;          // as in Peers
  std::ptrdiff_t output_stride = 0;

  template <bool kWide = false>
  MOEBENCH_HOST_DEVICE std::byte* lane(int rank, std::uint64_t epoch, int index) const {
    std::byte* workspace = kWide ? peers.at<std::byte>(rank) : peers.base[rank];
    return workspace + lanes_offset + (static_cast<int>(epoch & 1U) * lanes + index) * lane_bytes;
  }
};

cudaError_t launch_staged(const Call& call, const Launch& launch);
cudaError_t launch_packets(const Call& call, const Launch& launch);  // passes larger calls on to the channels
cudaError_t launch_wide_packets(const Call& call, const Launch& launch);
cudaError_t launch_channels(const Call& call, const Launch& launch);

}  // namespace moebench::kernels::collectives
