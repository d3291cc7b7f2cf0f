// The two plain copies of an exchange: combine's send, from the experts' rows back to where their sources expect them,
// and the unpacking of an inbox.
#include "kernels/dispatch/detail/forward.hpp"
#include "kernels/dispatch/detail/runs.cuh"

namespace moebench::kernels {
namespace exchange {
namespace {

template <bool kAligned>
__global__ void __launch_bounds__(kThreads, 1)
    return_kernel(const __grid_constant__ Context view, const __grid_constant__ CombineArgs args) {
  extern __shared__ int ends[];
  __shared__ std::uint32_t epoch;
  const ExchangeShape& shape = view.shape;
  const Protocol protocol(view.peers, Direction::combine);
  wait_for_previous_kernel();
  if (threadIdx.x == kThreads - 1) epoch = protocol.start_call();
  const bool has_work = (view.staged() && !view.forwards()) || (view.peers.size > 1 && !args.zero_copy);
  const int bins = has_work ? view.bins.count(view.rank()) : 0;
  for (int bin = threadIdx.x; bin < bins; bin += kThreads) ends[bin] = view.own<std::int32_t>(view.layout.counts)[bin];

  for_each_piece(
      ends, bins, ceil_div(shape.hidden, kPieceChannels), view.rank(), [&](int bin, int position, int index) {
        RowOrigin origin = view.own<RowOrigin>(view.layout.origins)[bin * shape.bin_rows() + position];
        if (origin.rank < 0 || origin.rank >= shape.ranks || origin.slot < 0) return;  // a dispatch timed out before it
        if (view.forwards()) origin.rank = view.first_peer + view.node_size.remainder(origin.rank);
        const bool peer = view.is_peer(origin.rank);
        if (origin.rank == view.rank() || (peer && args.zero_copy)) return;
        if (!peer && !view.staged()) return;  // left over from a dispatch that timed out
        PlainPiece<kAligned> piece;
        piece.load(static_cast<const std::byte*>(args.input) + (bin * args.bin_rows + position) * args.pitch, index,
                   shape.hidden);
        piece.store(peer ? returned_row(view, origin.rank, epoch, origin.slot)
                         : staged_message(view, view.outbox, origin.rank, origin.slot, shape.returned_bytes()),
                    index, shape.hidden);
      });
  protocol.arrive(epoch);
}

template <bool kAligned>
__global__ void __launch_bounds__(kThreads, 1) unpack_kernel(const __grid_constant__ Context view) {
  extern __shared__ int ends[];
  const ExchangeShape& shape = view.shape;
  wait_for_previous_kernel();
  const std::int32_t* own_bins = view.all_counts + view.bins.first(view.rank());
  for (int source = warp_index(); source < shape.ranks; source += kWarps) {
    const int bins = view.is_peer(source) ? 0 : view.bins.count(view.rank());
    int rows = 0;
    for (int bin = lane_index(); bin < bins; bin += kWarpSize) rows += own_bins[source * shape.bins() + bin];
    rows = __reduce_add_sync(kAllLanes, rows);
    if (lane_index() == 0) ends[source] = rows;
  }

  const int words = shape.payload_bytes() / 2;  // an fp8 payload moves as 16-bit words too
  for_each_piece(
      ends, shape.ranks, ceil_div(words, kPieceChannels), view.rank(), [&](int source, int number, int index) {
        const std::byte* message = staged_message(view, view.inbox, source, number, view.staged_bytes);
        const RowOrigin origin = *reinterpret_cast<const RowOrigin*>(message + shape.origin_offset());
        const std::int64_t row = origin.row;
        PlainPiece<kAligned> piece;
        piece.load(message, index, words);
        piece.store(view.own<std::byte>(view.layout.rows) + row * view.row_pitch, index, words);
        if (index != 0) return;
        if (lane_index() == 0) view.own<RowOrigin>(view.layout.origins)[row] = origin;
        if (shape.low_latency() || lane_index() >= shape.top_k) return;
        const auto* choice = reinterpret_cast<const std::int32_t*>(message + shape.ids_offset()) + lane_index();
        view.own<std::int32_t>(view.layout.ids)[row * shape.top_k + lane_index()] = choice[0];
        view.own<std::int32_t>(view.layout.weights)[row * shape.top_k + lane_index()] = choice[shape.top_k];
      });
}

}  // namespace
}  // namespace exchange

cudaError_t dispatch_unpack(const ExchangeView& view, const Launch& launch) {
  using namespace exchange;
  if (!exchange_shape_valid(view.shape) || !view.staged()) return cudaErrorInvalidValue;
  if (view.forwards()) return forward_rows(view, launch);
  const auto kernel = view.shape.payload_bytes() % kVectorBytes == 0 ? unpack_kernel<true> : unpack_kernel<false>;
  return launch_kernel(kernel, resident_grid(launch.sms, launch, sizeof(int) * view.shape.ranks), launch,
                       Context(view));
}

cudaError_t combine_send(const ExchangeView& view, const CombineArgs& args, const Launch& launch) {
  using namespace exchange;
  if (!exchange_shape_valid(view.shape) || args.delivered) return cudaErrorInvalidValue;
  const bool aligned =
      view.shape.hidden % kVectorChannels == 0 && args.pitch % kVectorBytes == 0 && aligned_16(args.input);
  const bool only_signals = (!view.staged() || view.forwards()) && (args.zero_copy || view.peers.size == 1);
  const Grid grid = resident_grid(only_signals ? 1 : launch.sms, launch, sizeof(int) * view.shape.rank_bins());
  const cudaError_t error =
      launch_kernel(aligned ? return_kernel<true> : return_kernel<false>, grid, launch, Context(view), args);
  return error == cudaSuccess && view.forwards() ? merge_answers(view, args, aligned, launch) : error;
}

}  // namespace moebench::kernels
