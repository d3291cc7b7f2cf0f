// Dispatch: every row is read once, cast if asked, and stored straight into its final place on each receiving rank.
//
// A block owns a run of tokens. All its warps first count ids and trade counts with the peers (plan.cuh), while their
// first pieces of x are already loading. Then each warp takes one piece of a token at a time, and stores it to all of
// the token's destinations. Trading counts costs one trip over the link, and saves the receiver a pass over all rows.
#include "kernels/dispatch/detail/forward.hpp"
#include "kernels/dispatch/detail/plan.cuh"

namespace moebench::kernels {
namespace exchange {
namespace {

struct SendArgs : DispatchArgs {
  QuickSplit block_tokens;
  Divisor pieces;  // of a row
  bool receive;    // the launch ends only when the peers' rows have arrived
};

// Where the parts of one message go.
struct Destination {
  const Context& view;
  PairRoute route;

  __device__ int row() const { return route.bin * static_cast<int>(view.shape.bin_rows()) + route.position; }
  __device__ std::byte* part(std::int64_t array, int bytes_per_row, int offset_in_message) const {
    if (view.is_peer(route.rank)) return view.at<std::byte>(route.rank, array) + std::int64_t{row()} * bytes_per_row;
    return staged_message(view, view.outbox, route.rank, route.slot, view.staged_bytes) + offset_in_message;
  }
  __device__ std::byte* payload() const { return part(view.layout.rows, view.row_pitch, 0); }
  __device__ RowOrigin* origin() const {
    return reinterpret_cast<RowOrigin*>(part(view.layout.origins, sizeof(RowOrigin), view.shape.origin_offset()));
  }
  __device__ std::int32_t* ids() const {
    return reinterpret_cast<std::int32_t*>(part(view.layout.ids, 4 * view.shape.top_k, view.shape.ids_offset()));
  }
  __device__ float* weights() const {
    const int bytes = 4 * view.shape.top_k;
    return reinterpret_cast<float*>(part(view.layout.weights, bytes, view.shape.ids_offset() + bytes));
  }
};

// Writes the origins of tokens [first, end), and their ids and weights, and notes where each payload goes.
// Thread i takes the i-th choice.
__device__ __forceinline__ void send_headers(const Context& view, const DispatchArgs& args, int first, int end,
                                             const PairRoute* routes, std::byte** payloads) {
  const int top_k = view.shape.top_k;
  const int pair = threadIdx.x;
  if (pair >= (end - first) * top_k) return;
  const int token = first + view.top_k.quotient(pair);
  const int choice = view.top_k.remainder(pair);
  const Destination own{view, routes[pair]};
  if (view.is_forwarded(own.route.rank)) {
    payloads[pair] =
        node_message(view, view.outbox, token * top_k + choice, own.route.rank, view.shape.forwarded_bytes());
  } else {
    payloads[pair] = own.route.first ? own.payload() : nullptr;
    if (own.route.first) *own.origin() = {view.rank(), token, own.route.slot, own.row()};
  }
  if (view.shape.low_latency()) return;

  const int local_id = args.ids[token * top_k + choice] - view.experts.first(own.route.rank);
  const float weight = args.weights[token * top_k + choice];
  for (int other = 0; other < top_k; ++other) {
    const Destination message{view, routes[pair - choice + other]};
    if (!message.route.first || view.is_forwarded(message.route.rank)) continue;
    const bool there = message.route.rank == own.route.rank;
    message.ids()[choice] = there ? local_id : -1;
    message.weights()[choice] = there ? weight : 0.0F;
  }
}

// Piece `unit` of the tokens [first, end).
template <typename Piece>
__device__ __forceinline__ void load_unit(Piece& piece, const SendArgs& args, int hidden, int first, int end,
                                          int unit) {
  const int token = first + args.pieces.quotient(unit);
  if (token >= end) return;
  piece.load(static_cast<const std::byte*>(args.x) + std::int64_t{2} * token * hidden, args.pieces.remainder(unit),
             hidden);
}

// `piece` holds this warp's first unit.
template <typename Piece>
__device__ __forceinline__ void send_payloads(const ExchangeShape& shape, const SendArgs& args, int first, int end,
                                              std::byte* const* payloads, Piece& piece) {
  for (int unit = warp_index(); unit < (end - first) * args.pieces.value(); unit += kWarps) {
    const auto encoded = piece.encode();
    load_unit(piece, args, shape.hidden, first, end, unit + kWarps);
    std::byte* const* targets = payloads + args.pieces.quotient(unit) * shape.top_k;
    const int index = args.pieces.remainder(unit);
#pragma unroll 1
    for (int choice = 0; choice < shape.top_k; ++choice) {
      if (std::byte* target = targets[choice]) encoded.store(target, index, shape.hidden);
    }
  }
}

__device__ __forceinline__ void write_received_counts(const Context& view, const BinCounts& counts) {
  const QuickSplit& split = view.bins;
#pragma unroll 1
  for (int bin = threadIdx.x; bin < split.count(view.rank()); bin += kThreads) {
    view.own<std::int32_t>(view.layout.counts)[bin] = counts.total[split.first(view.rank()) + bin];
  }
}

template <typename Piece>
__global__ void __launch_bounds__(kThreads, 1)
    send_kernel(const __grid_constant__ Context view, const __grid_constant__ SendArgs args) {
  extern __shared__ int bin_memory[];
  __shared__ PairRoute routes[kThreads];
  __shared__ std::byte* payloads[kThreads];
  __shared__ std::uint32_t epoch;
  const ExchangeShape& shape = view.shape;
  const Protocol protocol(view.peers, Direction::dispatch);
  const BinCounts counts(bin_memory, shape.bins());
  const ChoiceLane lane(view.top_k);
  const bool alone = view.peers.size == 1;
  wait_for_previous_kernel();
  if (alone) allow_next_kernel();

  protocol.release_earlier_kernels();
  const std::uint32_t started = threadIdx.x == 0 ? protocol.start_call() : 0;
  int first = args.block_tokens.first(blockIdx.x);
  const int end = first + args.block_tokens.count(blockIdx.x);
  const int round_tokens = kWarps * lane.group_tokens;
  int id = lane.load_id(args, shape.top_k, first + warp_index() * lane.group_tokens, end);
  const bool needs_totals = !view.staged() && static_cast<int>(blockIdx.x) < view.peers.size;
  count_messages(view, args, first, needs_totals ? usable_tokens(shape, args.tokens) : first, counts);
  if (threadIdx.x == 0) epoch = started;
  Piece piece{};
  load_unit(piece, args, shape.hidden, first, end, warp_index());
  __syncthreads();

  protocol.raise_entered(epoch);
  if (shape.ranks > 1 && !trade_counts(view, counts, epoch)) return;
  if (blockIdx.x == 0) write_received_counts(view, counts);

  int bad_id = -1;
  for (bool waited = false; !waited || first < end; waited = true) {
    const int round_end = min(end, first + round_tokens);
    if (id < -1 || id >= shape.experts) bad_id = id;
    route_tokens(view, lane, id, first, round_end, counts, routes);
    if (__syncthreads_and(waited || protocol.wait_entered(epoch)) == 0) return;
    send_headers(view, args, first, round_end, routes, payloads);
    __syncthreads();
    send_payloads(shape, args, first, round_end, payloads, piece);
    first = round_end;
    id = lane.load_id(args, shape.top_k, first + warp_index() * lane.group_tokens, end);
    load_unit(piece, args, shape.hidden, first, end, warp_index());
  }
  if (!view.forwards()) protocol.arrive(epoch);
  if (args.receive && blockIdx.x == 0) protocol.wait_arrived(epoch);

  // A fault makes waits give up, so bad input is reported last: by now the peers have all that they need.
  report_excess(view, args.tokens);
  if (bad_id != -1) report_fault(view.peers.bound, FaultKind::index_out_of_range, bad_id);
}

__global__ void receive_kernel(const __grid_constant__ Peers peers) {
  const Protocol protocol(peers, Direction::dispatch);
  wait_for_previous_kernel();
  protocol.wait_arrived(protocol.current_call());
}

__global__ void __launch_bounds__(kThreads, 1)
    count_kernel(const __grid_constant__ Context view, const __grid_constant__ DispatchArgs args) {
  extern __shared__ int bin_memory[];
  const int bins = view.shape.bins();
  const BinCounts counts(bin_memory, bins);
  wait_for_previous_kernel();
  count_messages(view, args, 0, usable_tokens(view.shape, args.tokens), counts);
  __syncthreads();
  for (int bin = threadIdx.x; bin < bins; bin += kThreads)
    view.all_counts[view.rank() * view.count_pitch + bin] = counts.total[bin];
}

cudaError_t launch_send(const ExchangeView& view, const DispatchArgs& args, bool receive, const Launch& launch) {
  if (!exchange_shape_valid(view.shape)) return cudaErrorInvalidValue;
  const bool aligned = view.shape.hidden % kVectorChannels == 0 && aligned_16(args.x);
  const auto cast = aligned ? send_kernel<CastPiece<true>> : send_kernel<CastPiece<false>>;
  const auto plain = aligned ? send_kernel<PlainPiece<true>> : send_kernel<PlainPiece<false>>;
  const auto kernel = view.shape.fp8 ? cast : plain;
  const std::size_t shared_bytes = BinCounts::bytes(view.shape);
  // The static arrays take half of the 48 KB that a block has without asking.
  if (shared_bytes > 16 * 1024) {
    const cudaError_t error =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(shared_bytes));
    if (error != cudaSuccess) return error;
  }
  const int tokens = usable_tokens(view.shape, args.tokens);
  const Grid grid = resident_grid(tokens, launch, shared_bytes);
  const SendArgs send{args, QuickSplit({tokens, static_cast<int>(grid.blocks.x)}),
                      Divisor(ceil_div(view.shape.hidden, kPieceChannels)), receive};
  return launch_kernel(kernel, grid, launch, Context(view), send);
}

}  // namespace
}  // namespace exchange

cudaError_t dispatch(const ExchangeView& view, const DispatchArgs& args, const Launch& launch) {
  return view.staged() ? cudaErrorInvalidValue : exchange::launch_send(view, args, true, launch);
}

cudaError_t count_bins(const ExchangeView& view, const DispatchArgs& args, const Launch& launch) {
  if (!exchange_shape_valid(view.shape)) return cudaErrorInvalidValue;
  const Grid grid = exchange::resident_grid(1, launch, exchange::BinCounts::bytes(view.shape));
  const cudaError_t error = launch_kernel(exchange::count_kernel, grid, launch, exchange::Context(view), args);
  return error == cudaSuccess && view.forwards() ? exchange::number_node_messages(view, args, launch) : error;
}

cudaError_t dispatch_send(const ExchangeView& view, const DispatchArgs& args, const Launch& launch) {
  const cudaError_t error = exchange::launch_send(view, args, false, launch);
  return error == cudaSuccess && view.forwards() ? exchange::write_node_headers(view, args, launch) : error;
}

cudaError_t dispatch_receive(const ExchangeView& view, const Launch& launch) {
  return launch_kernel(exchange::receive_kernel, {1, dim3(round_up(view.peers.size, kWarpSize))}, launch, view.peers);
}

}  // namespace moebench::kernels
