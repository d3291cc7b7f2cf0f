// Turns a Collective and its arguments into the Call that one of the protocols runs.
#include <algorithm>

#include "kernels/collectives/detail/call.hpp"

namespace moebench::kernels {
namespace {

using collectives::Call;
using collectives::Slicing;

constexpr bool sums_everything(Collective collective) {
  return collective == Collective::allreduce_one_shot || collective == Collective::allreduce_low_latency;
}

constexpr bool is_two_shot(Collective collective) {
  return collective == Collective::allreduce_two_shot || collective == Collective::allreduce_low_latency_two_shot;
}

std::int64_t largest_slice(Collective collective, std::int64_t max_bytes, int ranks) {
  return round_up(sums_everything(collective) ? max_bytes : ceil_div(max_bytes, ranks), 256);
}

std::int64_t lane_bytes(Collective collective, std::int64_t max_bytes, int ranks) {
  constexpr std::int64_t kLargestPacketSlice =
      std::int64_t{collectives::kMaxBlocks} * collectives::kMostPacketWords * 16;
  const std::int64_t slice = largest_slice(collective, max_bytes, ranks);
  return uses_packets(collective) && ranks <= kMaxPeers ? std::min(slice, kLargestPacketSlice) : slice;
}

std::int64_t lanes_offset(Collective collective, std::int64_t max_bytes, int ranks) {
  if (ranks > kMaxPeers || !uses_packets(collective)) return collectives::end_of_flags(ranks);
  const std::int64_t channels =
      std::min<std::int64_t>(ceil_div(largest_slice(collective, max_bytes, ranks), collectives::kChannelBytes),
                             collectives::most_channels(ranks));
  return collectives::kChannelsOffset + channels * 2 * collectives::channel_half_bytes(ranks);
}

int lanes_per_half(Collective collective, int ranks) {
  if (uses_packets(collective)) return is_two_shot(collective) ? 2 * ranks : ranks;
  return sums_everything(collective) ? 1 : ranks;
}

Slicing slice_array(Collective collective, const CollectiveArgs& args, int ranks) {
  const std::int64_t size = size_of(args.type);
  const std::int64_t bytes = args.elements * size;
  if (sums_everything(collective)) return Slicing::whole(bytes);
  std::int64_t run = (args.run_elements != 0 ? args.run_elements : ceil_div(args.elements, ranks)) * size;
  if (is_two_shot(collective)) run = round_up(ceil_div(bytes, ranks), 16);
  return {bytes, ceil_div(bytes, run * ranks) * run, run, ranks};
}

// Where `own` lies on each of the first ranks. Returns the stride for the others.
template <typename Byte>
std::ptrdiff_t find_on_peers(Byte* own, const Peers& memory, Byte* (&on_peers)[kMaxPeers]) {
  const std::ptrdiff_t offset = own - memory.at<std::byte>(memory.rank);
  for (int peer = 0; peer < std::min(memory.size, kMaxPeers); ++peer) on_peers[peer] = memory.base[peer] + offset;
  return memory.stride;
}

}  // namespace

std::int64_t collective_workspace_bytes(Collective collective, std::int64_t max_bytes, int ranks) {
  return lanes_offset(collective, max_bytes, ranks) +
         lane_bytes(collective, max_bytes, ranks) * lanes_per_half(collective, ranks) * 2;
}

cudaError_t run_collective(const CollectiveWorkspace& workspace, const CollectiveArgs& args, const Launch& launch) {
  const Collective collective = workspace.collective;
  const Peers& peers = workspace.peers;
  const bool floating = args.type == DType::bf16 || args.type == DType::fp16 || args.type == DType::fp32;
  if (!floating || args.elements < 0 || args.run_elements < 0 || launch.sms < 1) return cudaErrorInvalidValue;
  if (peers.size > kMaxDomainPeers || (peers.wide() && peers.stride == 0)) return cudaErrorInvalidValue;
  const bool trade = collective == Collective::all_to_all;
  if (trade && (args.elements % peers.size != 0 || args.run_elements != 0)) return cudaErrorInvalidValue;
  if (args.elements == 0) return cudaSuccess;

  Call call;
  call.peers = peers;
  call.lanes_offset = lanes_offset(collective, workspace.max_bytes, peers.size);
  call.lane_bytes = lane_bytes(collective, workspace.max_bytes, peers.size);
  call.lanes = lanes_per_half(collective, peers.size);
  call.type = args.type;
  call.array = slice_array(collective, args, peers.size);
  if (call.array.slice > largest_slice(collective, workspace.max_bytes, peers.size)) return cudaErrorInvalidValue;
  call.input = static_cast<const std::byte*>(args.input);
  call.output = static_cast<std::byte*>(args.output);
  call.bias = static_cast<const std::byte*>(args.bias);
  call.trade = trade;
  call.reduce = collective != Collective::all_gather && !trade;
  call.gather = is_two_shot(collective) || collective == Collective::all_gather;
  call.push = collective == Collective::allreduce_two_shot || collective == Collective::reduce_scatter_push || trade;
  call.aligned = aligned_16(call.input, call.output, call.bias) && call.array.bytes % 16 == 0 &&
                 call.array.run % 16 == 0 && call.array.run == call.array.slice;
  if (uses_packets(collective))
    return (peers.wide() ? collectives::launch_wide_packets : collectives::launch_packets)(call, launch);

  if (args.symmetric_input != nullptr && collective != Collective::all_gather) {
    call.input_stride = find_on_peers(call.input, *args.symmetric_input, call.peer_inputs);
  }
  // All ranks must agree on this, so it must not depend on where a rank's bias lies.
  const bool direct = args.symmetric_input != nullptr && args.symmetric_output != nullptr &&
                      collective == Collective::allreduce_two_shot && aligned_16(call.input, call.output) &&
                      call.array.bytes % 16 == 0;
  if (direct && !call.aligned) return cudaErrorInvalidValue;
  if (direct) {
    call.output_stride = find_on_peers(call.output, *args.symmetric_output, call.peer_outputs);
  }
  return collectives::launch_staged(call, launch);
}

}  // namespace moebench::kernels
