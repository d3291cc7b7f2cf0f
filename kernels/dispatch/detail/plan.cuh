// Gives each of a block's messages its final row on the receiving rank:
//
//   position in the bin = rows of lower ranks + rows of this rank's earlier blocks + earlier rows of this block
//
// Each block counts the ids before its own tokens itself. They are few beside the rows, and that saves a grid barrier.
// A warp looks at 32 / top_k whole tokens at a time, one choice per lane.
#pragma once

#include "kernels/dispatch/detail/piece.cuh"
#include "kernels/dispatch/detail/protocol.cuh"

namespace moebench::kernels::exchange {

// Two counters per bin, in shared memory.
struct BinCounts {
  int* next;   // the position of this block's next row
  int* total;  // this rank's rows; later all ranks' rows for its own bins, and message index - position for staged bins

  __device__ BinCounts(int* memory, int bins) : next(memory), total(memory + bins) {
#pragma unroll 1
    for (int i = threadIdx.x; i < 2 * bins; i += kThreads) memory[i] = 0;
    __syncthreads();
  }
  static std::size_t bytes(const ExchangeShape& shape) {
    return 2 * sizeof(int) * shape.bins();
  }
};

// This lane's place in its warp's group of tokens.
struct ChoiceLane {
  int group_tokens;
  int token;
  int choice;

  __device__ explicit ChoiceLane(const Divisor& top_k)
      : group_tokens(top_k.quotient(kWarpSize)),
        token(top_k.quotient(lane_index())),
        choice(top_k.remainder(lane_index())) {}

  // Of the group that starts at `first`; -1 from `end` on.
  __device__ int load_id(const DispatchArgs& args, int top_k, int first, int end) const {
    return token < group_tokens && first + token < end ? args.ids[first * top_k + lane_index()] : -1;
  }
};

struct Choice {
  int bin;     // -1 for none
  int leader;  // the lane of the token's first choice of this bin

  __device__ bool sends() const { return bin >= 0 && leader == lane_index(); }
};

__device__ __forceinline__ Choice classify(const Context& view, const ChoiceLane& lane, int id) {
  const bool valid = id >= 0 && id < view.shape.experts;
  Choice choice{valid ? id : -1, lane_index()};
  if (valid && !view.shape.low_latency()) choice.bin = view.experts.owner(id);
#pragma unroll 1
  for (int distance = 1; distance < view.shape.top_k; ++distance) {
    const int earlier = __shfl_up_sync(kAllLanes, choice.bin, distance);
    if (distance <= lane.choice && earlier == choice.bin) choice.leader = lane_index() - distance;
  }
  return choice;
}

// Counts the messages of tokens [0, end) in `total`, and those of tokens before `own_first` in `next` too.
__device__ __forceinline__ void count_messages(const Context& view, const DispatchArgs& args, int own_first, int end,
                                               const BinCounts& counts) {
  const int top_k = view.shape.top_k;
  const ChoiceLane lane(view.top_k);
  const int stride = kWarps * lane.group_tokens;
  int first = warp_index() * lane.group_tokens;
  for (int id = lane.load_id(args, top_k, first, end); first < end; first += stride) {
    const int next_id = lane.load_id(args, top_k, first + stride, end);
    const Choice choice = classify(view, lane, id);
    if (choice.sends()) {
      atomicAdd(&counts.total[choice.bin], 1);
      if (first + lane.token < own_first) atomicAdd(&counts.next[choice.bin], 1);
    }
    id = next_id;
  }
}

// The first blocks each send `total` to one peer. Packets carry their own flag, so this takes one trip over the link.
__device__ __forceinline__ void publish_counts(const Context& view, const BinCounts& counts, std::uint32_t epoch) {
  const int bins = view.shape.bins();
  const int packets = ceil_div(bins, 2);
  for (int peer = blockIdx.x; peer < view.peers.size; peer += gridDim.x) {
    if (peer == view.peers.rank) continue;
    Packet* to = view.peers.at<Packet>(peer, view.layout.packets) + view.peers.rank * packets;
#pragma unroll 1
    for (int i = threadIdx.x; i < packets; i += kThreads) {
      const unsigned second = 2 * i + 1 < bins ? counts.total[2 * i + 1] : 0;
      store_packet(to + i, {static_cast<unsigned>(counts.total[2 * i]), second}, epoch);
    }
  }
}

// Adds the lower peers' counts to `next`, and in block 0 all peers' counts to `total`.
__device__ __forceinline__ bool collect_counts(const Context& view, const BinCounts& counts, std::uint32_t epoch) {
  const int bins = view.shape.bins();
  const int packets = ceil_div(bins, 2);
  const int sources = blockIdx.x == 0 ? view.peers.size : view.peers.rank;
  const int shift = view.peers.wide() ? 3 : 7;  // so many threads to a peer, as a power of two
  static_assert(kMaxDomainPeers << 3 <= kThreads && kMaxPeers << 7 <= kThreads);
  const int peer = static_cast<int>(threadIdx.x >> shift);
  if (peer >= sources || peer == view.peers.rank) return true;
  for (int i = threadIdx.x - (peer << shift); i < packets; i += 1 << shift) {
    Packet packet;
    const auto ready = [&] {
      packet = load_packet(view.own<Packet>(view.layout.packets) + peer * packets + i);
      return packet.carries(epoch);
    };
    if (!wait_until(view.peers.bound, FaultKind::peer_timeout, peer, ready)) return false;
    const auto add = [&](int bin, int rows) {
      if (rows == 0) return;
      if (peer < view.peers.rank) atomicAdd(&counts.next[bin], rows);
      if (blockIdx.x == 0) atomicAdd(&counts.total[bin], rows);
    };
    add(2 * i, static_cast<int>(packet.data().x));
    add(2 * i + 1, static_cast<int>(packet.data().y));
  }
  return true;
}

// The same from counts that a library has gathered. A staged rank's messages are packed in the order of their bins.
__device__ __forceinline__ void read_gathered_counts(const Context& view, const BinCounts& counts) {
  const int bins = view.shape.bins();
  const QuickSplit& split = view.bins;
  for (int bin = threadIdx.x; bin < bins; bin += kThreads) {
    int lower = 0;
    int all = 0;
#pragma unroll 4
    for (int source = 0; source < view.shape.ranks; ++source) {
      if (source == view.rank()) lower = all;
      all += view.all_counts[source * view.count_pitch + bin];
    }
    counts.next[bin] += lower;
    const int owner = split.owner(bin);
    if (!view.is_peer(owner)) {
      all = -lower;
#pragma unroll 4
      for (int earlier = split.first(owner); earlier < bin; ++earlier) {
        all += view.all_counts[view.rank() * view.count_pitch + earlier];
      }
    }
    counts.total[bin] = all;
  }
}

// Completes `counts` with those of the other ranks. All threads get the same result.
__device__ __forceinline__ bool trade_counts(const Context& view, const BinCounts& counts, std::uint32_t epoch) {
  bool ready = true;
  if (view.staged()) {
    read_gathered_counts(view, counts);
  } else {
    publish_counts(view, counts, epoch);
    __syncthreads();
    ready = collect_counts(view, counts, epoch);
  }
  return __syncthreads_and(ready) != 0;
}

// Routes the tokens [first, end), at most one group per warp, into `routes` and the handle. `id` is this lane's.
// Warps take positions in turn, which keeps every bin in token order.
__device__ __forceinline__ void route_tokens(const Context& view, const ChoiceLane& lane, int id, int first, int end,
                                             const BinCounts& counts, PairRoute* routes) {
  const ExchangeShape& shape = view.shape;
  const bool busy = first + warp_index() * lane.group_tokens < end;
  const Choice choice = busy ? classify(view, lane, id) : Choice{-1, 0};
  const unsigned same_bin = busy ? __match_any_sync(kAllLanes, choice.sends() ? choice.bin : -1) : 0;
  const unsigned lower_lanes = (1U << lane_index()) - 1;
  int position = __popc(same_bin & lower_lanes);
#pragma unroll 1
  for (int turn = 0; first + turn * lane.group_tokens < end; ++turn) {
    if (turn > 0) __syncthreads();
    if (turn != warp_index()) continue;
    if (choice.sends()) position += counts.next[choice.bin];
    __syncwarp();
    if (choice.sends() && same_bin >> lane_index() == 1) counts.next[choice.bin] = position + 1;
  }
  if (!busy) return;

  position = __shfl_sync(kAllLanes, position, choice.leader);
  const unsigned senders = __ballot_sync(kAllLanes, choice.sends());
  const int token = first + warp_index() * lane.group_tokens + lane.token;
  if (lane.token >= lane.group_tokens || token >= end) return;
  PairRoute route{-1, 0, false, 0, 0, 0};
  if (choice.bin >= 0) {
    const int copy = __popc((senders & ((1U << choice.leader) - 1)) >> (lane_index() - lane.choice));
    const int owner = view.bins.owner(choice.bin);
    route = {static_cast<std::int16_t>(owner),
             static_cast<std::int8_t>(copy),
             choice.sends(),
             choice.bin - view.bins.first(owner),
             position,
             view.is_peer(owner) ? token * view.copies + copy : position + counts.total[choice.bin]};
  }
  routes[(token - first) * shape.top_k + lane.choice] = route;
  view.own<PairRoute>(view.layout.routes)[token * shape.top_k + lane.choice] = route;
}

}  // namespace moebench::kernels::exchange
