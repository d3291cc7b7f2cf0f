// Combine's sum: y[t] = the weighted sum of t's returned rows, in top-k order, in fp32, rounded once.
//
// A row is read wherever it lies: in this rank's own input, in a peer's zero-copy input, in the return buffer that
// peers pushed to, or in the inbox. So a zero-copy combine moves each byte once. Blocks share the vectors of y evenly.
// Each first looks up its tokens' rows, then waits for the peers, and then every thread keeps eight 16-byte loads in
// flight, which covers the latency of a link with few multiprocessors.
#include "kernels/dispatch/detail/piece.cuh"
#include "kernels/dispatch/detail/protocol.cuh"

namespace moebench::kernels {
namespace exchange {
namespace {

constexpr int kLoadsInFlight = 8;

struct alignas(16) Addend {
  const std::byte* row;  // null for none
  float weight;
};

// A unit is one warp's step: so many channels of one token that each thread has kLoadsInFlight vectors to load.
struct SumArgs : CombineArgs {
  QuickSplit block_units;
  Divisor token_units;
  int addends;       // per token, padded to whole batches of rows
  int round_tokens;  // whose addends fit in shared memory
  bool send;         // this launch is the whole of a call that has nothing to push
};

__device__ __forceinline__ const std::byte* find_row(const Context& view, const CombineArgs& args, int pair,
                                                     const PairRoute& route, std::uint32_t epoch) {
  if (view.is_peer(route.rank)) return answer_of_peer(view, args, route, epoch);
  if (view.forwards()) return node_message(view, view.inbox, pair, route.rank, view.shape.returned_bytes());
  return staged_message(view, view.inbox, route.rank, route.slot, view.shape.returned_bytes());
}

// Fills `addends` for the tokens [first, end). `epoch` is read only after a barrier.
__device__ __forceinline__ void list_addends(const Context& view, const SumArgs& args, int first, int end,
                                             const std::uint32_t& epoch, Addend* addends) {
  const ExchangeShape& shape = view.shape;
  const int pair = threadIdx.x;
  PairRoute route{-1};
  float weight = 1;
  if (pair < (end - first) * shape.top_k) {
    route = view.own<PairRoute>(view.layout.routes)[first * shape.top_k + pair];
    if (shape.low_latency()) weight = args.weights[first * shape.top_k + pair];
  }
  addends[pair] = {nullptr, 0};
  __syncthreads();
  if (route.rank < 0 || !(shape.low_latency() || route.first)) return;
  const int place =
      view.top_k.quotient(pair) * args.addends + (shape.low_latency() ? view.top_k.remainder(pair) : route.copy);
  addends[place] = {find_row(view, args, first * shape.top_k + pair, route, epoch), weight};
}

MOEBENCH_HOST_DEVICE constexpr int unit_channels(int rows) {
  return kLoadsInFlight / rows * kWarpSize * kVectorChannels;
}

// One thread's part of a unit. With fewer than kLoadsInFlight rows, a single batch holds them all.
template <typename T, int kRows, bool kAligned>
__device__ __forceinline__ void sum_unit(const Addend* addends, int count, int channel, int hidden, std::byte* y) {
  constexpr int kVectors = kLoadsInFlight / kRows;
  constexpr int kStride = kWarpSize * kVectorChannels;
  if (channel >= hidden) return;
  Floats<T> sums[kVectors] = {};
#pragma unroll 1
  for (int base = 0; base < (kVectors == 1 ? count : kRows); base += kRows) {
    uint4 vectors[kRows][kVectors];
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const std::byte* row = addends[base + i].row;
#pragma unroll
      for (int v = 0; v < kVectors; ++v) {
        vectors[i][v] = row != nullptr ? load_channels<kAligned>(row, channel + v * kStride, hidden) : uint4{};
      }
    }
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) sums[v].add(vectors[i][v], addends[base + i].weight);
      if (kVectors > 1) store_channels<kAligned>(y, channel + v * kStride, hidden, sums[v].pack());
    }
  }
  if (kVectors == 1) store_channels<kAligned>(y, channel, hidden, sums[0].pack());
}

template <typename T, int kRows, bool kAligned>
__global__ void __launch_bounds__(kThreads, 1)
    sum_kernel(const __grid_constant__ Context view, const __grid_constant__ SumArgs args) {
  __shared__ Addend addends[kThreads];
  __shared__ std::uint32_t epoch;
  const int hidden = view.shape.hidden;
  const Protocol protocol(view.peers, Direction::combine);
  int unit = args.block_units.first(blockIdx.x);
  const int end_unit = unit + args.block_units.count(blockIdx.x);
  const int end = args.token_units.quotient(end_unit + args.token_units.value() - 1);
  int first = args.token_units.quotient(unit);
  unit += warp_index();
  wait_for_previous_kernel();

  if (args.send) protocol.release_earlier_kernels();
  if (threadIdx.x == kThreads / 2) epoch = args.send ? protocol.start_call() : protocol.current_call();
  report_excess(view, args.tokens);
  for (bool waited = false; !waited || first < end; waited = true) {
    const int round_end = min(end, first + args.round_tokens);
    if (waited) __syncthreads();
    list_addends(view, args, first, round_end, epoch, addends);
    if (!waited && args.send) protocol.raise_arrived(epoch);
    if (__syncthreads_and(waited || protocol.wait_arrived(epoch)) == 0) return;
    if (!waited) allow_next_kernel();

    for (; unit < min(end_unit, round_end * args.token_units.value()); unit += kWarps) {
      const int token = args.token_units.quotient(unit);
      const int channel = args.token_units.remainder(unit) * unit_channels(kRows) + lane_index() * kVectorChannels;
      sum_unit<T, kRows, kAligned>(addends + (token - first) * args.addends, args.addends, channel, hidden,
                                   static_cast<std::byte*>(args.y) + std::int64_t{2} * token * hidden);
    }
    first = round_end;
  }
}

cudaError_t launch_sum(const ExchangeView& view, const CombineArgs& args, bool send, const Launch& launch) {
  const ExchangeShape& shape = view.shape;
  if (!exchange_shape_valid(shape)) return cudaErrorInvalidValue;
  constexpr int kFewRows = 2;
  constexpr int kLeastBlockUnits = 4;
  const bool aligned =
      shape.hidden % kVectorChannels == 0 && args.pitch % kVectorBytes == 0 && aligned_16(args.input, args.y);
  const int most_rows = shape.low_latency() ? shape.top_k : shape.copies();
  const int rows = aligned && most_rows <= kFewRows ? kFewRows : kLoadsInFlight;
  const int addends = round_up(most_rows, rows);
  const int token_units = ceil_div(shape.hidden, unit_channels(rows));
  const int units = usable_tokens(shape, args.tokens) * token_units;
  const Grid grid = resident_grid(ceil_div(units, kLeastBlockUnits), launch);
  const SumArgs sum{args,
                    QuickSplit({units, static_cast<int>(grid.blocks.x)}),
                    Divisor(token_units),
                    addends,
                    kThreads / std::max(addends, shape.top_k),
                    send};
  return with_16_bit_type(shape.type, [&](auto element) {
    using T = decltype(element);
    const auto wide = aligned ? sum_kernel<T, kLoadsInFlight, true> : sum_kernel<T, kLoadsInFlight, false>;
    return launch_kernel(rows == kFewRows ? sum_kernel<T, kFewRows, true> : wide, grid, launch, Context(view), sum);
  });
}

}  // namespace
}  // namespace exchange

cudaError_t combine(const ExchangeView& view, const CombineArgs& args, const Launch& launch) {
  if (view.staged()) return cudaErrorInvalidValue;
  if (args.delivered && view.peers.size == 1) return cudaErrorInvalidValue;
  if (args.zero_copy || args.delivered || view.peers.size == 1) return exchange::launch_sum(view, args, true, launch);
  const cudaError_t error = combine_send(view, args, launch);
  return error != cudaSuccess ? error : combine_receive(view, args, launch);
}

cudaError_t combine_receive(const ExchangeView& view, const CombineArgs& args, const Launch& launch) {
  return exchange::launch_sum(view, args, false, launch);
}

}  // namespace moebench::kernels
