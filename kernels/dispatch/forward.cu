// Forwarding, with which a token crosses the network once for each node (exchange.hpp). The source has all ranks'
// counts, so it still works out each row's final place, and the messages may lie in any order.
//
// The forwarding rank writes its peers' rows under the same flags as its own send does (protocol.cuh).
#include "kernels/dispatch/detail/forward.hpp"

#include "kernels/dispatch/detail/runs.cuh"

namespace moebench::kernels::exchange {
namespace {

// A thread to a token.
__global__ void __launch_bounds__(kThreads, 1)
    number_kernel(const __grid_constant__ Context view, const __grid_constant__ DispatchArgs args) {
  extern __shared__ int messages[];
  const int top_k = view.shape.top_k;
  for (int node = threadIdx.x; node < view.nodes; node += kThreads) messages[node] = 0;
  __syncthreads();
  wait_for_previous_kernel();
  const auto other_node = [&](int pair) {
    const int id = args.ids[pair];
    const int rank = id >= 0 && id < view.shape.experts ? view.experts.owner(id) : -1;
    return view.is_forwarded(rank) ? view.node_size.quotient(rank) : -1;
  };
  for (int token = threadIdx.x; token < usable_tokens(view.shape, args.tokens); token += kThreads) {
    for (int pair = token * top_k; pair < (token + 1) * top_k; ++pair) {
      const int node = other_node(pair);
      int leader = token * top_k;
      while (node >= 0 && other_node(leader) != node) ++leader;
      std::int32_t* numbers = view.choice_messages();
      numbers[pair] = node < 0 ? -1 : leader == pair ? 2 * atomicAdd(messages + node, 1) + 1 : numbers[leader] - 1;
    }
  }
  __syncthreads();
  std::int32_t* counts = view.all_counts + view.rank() * view.count_pitch + view.shape.bins();
  for (int node = threadIdx.x; node < view.nodes; node += kThreads) counts[node] = messages[node];
}

// A thread to a choice, which has an entry in each of its token's messages.
__global__ void __launch_bounds__(kThreads, 1)
    header_kernel(const __grid_constant__ Context view, const __grid_constant__ DispatchArgs args) {
  const ExchangeShape& shape = view.shape;
  const PairRoute* routes = view.own<PairRoute>(view.layout.routes);
  const int pair = blockIdx.x * kThreads + threadIdx.x;
  wait_for_previous_kernel();
  if (pair >= usable_tokens(shape, args.tokens) * shape.top_k) return;
  const int choice = view.top_k.remainder(pair);
  const PairRoute own = routes[pair];
  for (int other = pair - choice; other < pair - choice + shape.top_k; ++other) {
    const int rank = routes[other].rank;
    std::byte* message =
        view.is_forwarded(rank) ? node_message(view, view.outbox, other, rank, shape.forwarded_bytes()) : nullptr;
    if (message == nullptr) continue;
    if (other == pair)
      *reinterpret_cast<RowOrigin*>(message + shape.origin_offset()) = {view.rank(), view.top_k.quotient(pair)};
    const bool there = own.rank >= 0 && view.node_size.quotient(own.rank) == view.node_size.quotient(rank);
    auto* entry = reinterpret_cast<std::int32_t*>(message + shape.ids_offset()) + choice;
    entry[0] = there ? args.ids[pair] : -1;
    entry[shape.top_k] = __float_as_int(args.weights[pair]);
    entry[2 * shape.top_k] = own.position;
  }
}

// The messages that have come from each node, as the lengths of for_each_piece.
__device__ void count_received(const Context& view, int* ends) {
  const int own_node = view.node_size.quotient(view.rank());
  for (int node = threadIdx.x; node < view.nodes; node += kThreads) {
    const int source = node * view.peers.size + view.peers.rank;
    ends[node] = view.all_counts[source * view.count_pitch + view.shape.bins() + own_node];
  }
}

// A message's choices, one to a lane.
class ForwardedChoices {
 public:
  __device__ ForwardedChoices(const Context& view, const std::byte* message, int node, int number)
      : view_(view), message_(message) {
    const int top_k = view.shape.top_k;
    const auto* entry =
        reinterpret_cast<const std::int32_t*>(message + view.shape.ids_offset()) + min(lane_index(), top_k - 1);
    id_ = lane_index() < top_k && entry[0] < view.shape.experts ? entry[0] : -1;
    weight_bits_ = entry[top_k];
    int rank = id_ < 0 ? -1 : view.experts.owner(id_);
    const int position = entry[2 * top_k];
    // A source that has faulted may send anything.
    if (!view.is_peer(rank) || position < 0 || position >= view.shape.bin_rows()) rank = -1;
    const unsigned lower_lanes = (1U << lane_index()) - 1;
    const bool first = (__match_any_sync(kAllLanes, rank) & lower_lanes) == 0 && rank >= 0;
    leaders = __ballot_sync(kAllLanes, first);
    const int copy = __popc(leaders & lower_lanes);
    // The answers to this rank's own tokens come first in its return buffer.
    const int region = (node - view.node_size.quotient(view.rank()) + view.nodes) % view.nodes;
    route = {static_cast<std::int16_t>(rank),
             static_cast<std::int8_t>(copy),
             first,
             0,
             position,
             (region * view.shape.max_tokens + number) * view.copies + copy};
  }

  // Writes the origin, the ids and the weights of the row that lane `leader` sends.
  __device__ void send_header(int leader, int rank, std::int64_t row) const {
    const int top_k = view_.shape.top_k;
    if (lane_index() == leader) {
      const RowOrigin source = *reinterpret_cast<const RowOrigin*>(message_ + view_.shape.origin_offset());
      view_.at<RowOrigin>(rank, view_.layout.origins)[row] = {source.rank, source.token, route.slot, route.position};
    }
    if (lane_index() >= top_k) return;
    const bool there = route.rank == rank;
    view_.at<std::int32_t>(rank, view_.layout.ids)[row * top_k + lane_index()] =
        there ? id_ - view_.experts.first(rank) : -1;
    view_.at<std::int32_t>(rank, view_.layout.weights)[row * top_k + lane_index()] = there ? weight_bits_ : 0;
  }

  PairRoute route;
  unsigned leaders;  // the lanes with the first choice of a rank

 private:
  const Context& view_;
  const std::byte* message_;
  int id_;
  int weight_bits_;
};

template <bool kAligned>
__global__ void __launch_bounds__(kThreads, 1) forward_kernel(const __grid_constant__ Context view) {
  extern __shared__ int ends[];
  const ExchangeShape& shape = view.shape;
  const Protocol protocol(view.peers, Direction::dispatch);
  wait_for_previous_kernel();
  const std::uint32_t epoch = protocol.current_call();
  count_received(view, ends);
  // The send has seen this too, unless it gave up.
  if (__syncthreads_and(protocol.wait_entered(epoch)) == 0) return;
  const int words = shape.payload_bytes() / 2;  // an fp8 payload moves as 16-bit words too
  for_each_piece(ends, view.nodes, ceil_div(words, kPieceChannels), view.rank(), [&](int node, int number, int index) {
    const std::byte* message = staged_message(view, view.inbox, node, number, shape.forwarded_bytes());
    PlainPiece<kAligned> piece;
    piece.load(message, index, words);
    const ForwardedChoices choices(view, message, node, number);
    if (index == 0 && lane_index() < shape.top_k) view.forwarded_routes(node, number)[lane_index()] = choices.route;
    for (unsigned left = choices.leaders; left != 0; left &= left - 1) {
      const int leader = __ffs(left) - 1;
      const int rank = __shfl_sync(kAllLanes, static_cast<int>(choices.route.rank), leader);
      const std::int64_t row = __shfl_sync(kAllLanes, choices.route.position, leader);
      piece.store(view.at<std::byte>(rank, view.layout.rows) + row * view.row_pitch, index, words);
      if (index == 0) choices.send_header(leader, rank, row);
    }
  });
  protocol.arrive(epoch);
}

// Adds in the order of the choices, in fp32, and rounds once.
template <typename T, bool kAligned>
__global__ void __launch_bounds__(kThreads, 1)
    merge_kernel(const __grid_constant__ Context view, const __grid_constant__ CombineArgs args) {
  extern __shared__ int ends[];
  const ExchangeShape& shape = view.shape;
  const Protocol protocol(view.peers, Direction::combine);
  wait_for_previous_kernel();
  const std::uint32_t epoch = protocol.current_call();
  count_received(view, ends);
  if (__syncthreads_and(protocol.wait_arrived(epoch)) == 0) return;
  for_each_piece(
      ends, view.nodes, ceil_div(shape.hidden, kPieceChannels), view.rank(), [&](int node, int number, int index) {
        Floats<T> sums[kPieceVectors] = {};
        PlainPiece<kAligned> piece;
        for (int choice = 0; choice < shape.top_k; ++choice) {
          const PairRoute route = view.forwarded_routes(node, number)[choice];
          if (!route.first) continue;
          piece.load(answer_of_peer(view, args, route, epoch), index, shape.hidden);
#pragma unroll
          for (int i = 0; i < kPieceVectors; ++i) sums[i].add(piece.vectors[i]);
        }
#pragma unroll
        for (int i = 0; i < kPieceVectors; ++i) piece.vectors[i] = sums[i].pack();
        piece.store(staged_message(view, view.outbox, node, number, shape.returned_bytes()), index, shape.hidden);
      });
}

Grid grid_with_node_counts(const ExchangeView& view, int blocks, const Launch& launch) {
  return resident_grid(blocks, launch, sizeof(int) * view.shape.ranks / view.peers.size);
}

}  // namespace

cudaError_t number_node_messages(const ExchangeView& view, const DispatchArgs& args, const Launch& launch) {
  if (!can_forward(view.shape, view.peers.size)) return cudaErrorInvalidValue;
  return launch_kernel(number_kernel, grid_with_node_counts(view, 1, launch), launch, Context(view), args);
}

cudaError_t write_node_headers(const ExchangeView& view, const DispatchArgs& args, const Launch& launch) {
  const int pairs = usable_tokens(view.shape, args.tokens) * view.shape.top_k;
  if (pairs == 0) return cudaSuccess;
  return launch_kernel(header_kernel, {dim3(ceil_div(pairs, kThreads)), kThreads}, launch, Context(view), args);
}

cudaError_t forward_rows(const ExchangeView& view, const Launch& launch) {
  const auto kernel = view.shape.payload_bytes() % kVectorBytes == 0 ? forward_kernel<true> : forward_kernel<false>;
  return launch_kernel(kernel, grid_with_node_counts(view, launch.sms, launch), launch, Context(view));
}

cudaError_t merge_answers(const ExchangeView& view, const CombineArgs& args, bool aligned, const Launch& launch) {
  return with_16_bit_type(view.shape.type, [&](auto zero) {
    using T = decltype(zero);
    return launch_kernel(aligned ? merge_kernel<T, true> : merge_kernel<T, false>,
                         grid_with_node_counts(view, launch.sms, launch), launch, Context(view), args);
  });
}

}  // namespace moebench::kernels::exchange
