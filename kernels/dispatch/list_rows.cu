// Lists the received rows of a low-latency dispatch, so that the experts' GEMMs need neither a sort nor a copy.
#include <limits>
#include <numeric>

#include "kernels/dispatch/detail/protocol.cuh"
#include "kernels/shuffling/detail/block_scan.cuh"

namespace moebench::kernels {
namespace exchange {
namespace {

// One block. After a dispatch that timed out, counts and origins may be any call's, but still lead nowhere else.
__global__ void __launch_bounds__(kThreads, 1)
    list_kernel(const __grid_constant__ Context view, const __grid_constant__ RowLists lists) {
  extern __shared__ int offsets[];
  __shared__ int warp_sums[kWarpSize];
  const ExchangeShape& shape = view.shape;
  const int bins = view.bins.count(view.rank());
  const int most_positions = static_cast<int>(shape.ranks * view.segment_rows);
  const int bin_rows = static_cast<int>(shape.bin_rows());
  wait_for_previous_kernel();
  allow_next_kernel();
  const std::uint32_t epoch = Protocol(view.peers, Direction::combine).current_call() + kEpochStep;

  for (int first = 0, before = 0; first <= bins; first += kThreads) {
    const int bin = first + threadIdx.x;
    const int count = bin < bins ? min(view.own<std::int32_t>(view.layout.counts)[bin], bin_rows) : 0;
    int lower[1] = {count};
    block_exclusive_sums(lower, warp_sums);
    if (bin <= bins) lists.offsets[bin] = offsets[bin] = min(before + lower[0], most_positions);
    before += __reduce_add_sync(kAllLanes, warp_sums[lane_index()]);
    __syncthreads();
  }

  for (int bin = threadIdx.x / kWarpSize; bin < bins; bin += kWarps) {
    for (int position = offsets[bin] + lane_index(); position < offsets[bin + 1]; position += kWarpSize) {
      const int row = bin * bin_rows + position - offsets[bin];
      lists.rows[position] = lists.answers[position] = row;
      if (!lists.delivers) continue;
      RowOrigin origin = view.own<RowOrigin>(view.layout.origins)[row];
      if (!view.is_peer(origin.rank) || origin.slot < 0) origin = {view.rank(), 0, 0, row};
      const std::ptrdiff_t distance = returned_row(view, origin.rank, epoch, origin.slot) - lists.base;
      lists.answers[position] = static_cast<std::int32_t>(distance / lists.unit);
    }
  }
}

}  // namespace
}  // namespace exchange

bool deliver_answers(const ExchangeView& view, RowLists* lists) {
  if (view.staged() || view.peers.size == 1) return false;
  const auto buffer = [&](int peer) { return view.peers.at<std::byte>(peer, view.layout.slots); };
  std::byte* lowest = buffer(0);
  std::byte* highest = buffer(0);
  std::int64_t unit = view.shape.returned_bytes();
  for (int peer = 1; peer < view.peers.size; ++peer) {
    lowest = std::min(lowest, buffer(peer));
    highest = std::max(highest, buffer(peer));
    unit = std::gcd(unit, buffer(peer) - buffer(0));
  }
  const std::int64_t span = highest - lowest + (view.layout.rows - view.layout.slots);
  if (span / unit > std::numeric_limits<std::int32_t>::max()) return false;
  lists->base = lowest;
  lists->unit = static_cast<int>(unit);
  lists->delivers = true;
  return true;
}

cudaError_t list_rows(const ExchangeView& view, const RowLists& lists, const Launch& launch) {
  using namespace exchange;
  if (!exchange_shape_valid(view.shape) || !view.shape.low_latency()) return cudaErrorInvalidValue;
  if (lists.delivers && (view.staged() || view.peers.size == 1 || lists.unit < 1)) return cudaErrorInvalidValue;
  return launch_kernel(list_kernel, resident_grid(1, launch, sizeof(int) * (view.shape.rank_bins() + 1)), launch,
                       Context(view), lists);
}

}  // namespace moebench::kernels
