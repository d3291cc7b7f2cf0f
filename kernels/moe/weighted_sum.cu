// A warp owns a run of one output row, and a lane 16 bytes of each 512 (one element where rows are not aligned). A lane
// starts eight loads before it adds the first, so that a single token costs one memory latency and many fill the bus.
// Those are of eight rows, or of four places in two rows where many tokens have few rows each.
#include "kernels/moe/weighted_sum.hpp"

#include <algorithm>

#include "kernels/common/arithmetic.hpp"
#include "kernels/common/detail/async_copy.cuh"
#include "kernels/common/detail/launch.cuh"
#include "kernels/common/detail/vector.cuh"

namespace moebench::kernels {
namespace {

constexpr int kSumWarps = 4;
constexpr int kLoadsInFlight = 8;

template <typename T>
struct VectorSum {
  using Piece = uint4;
  Floats<T> sum{};
  __device__ void add(const Piece& piece, float weight) { sum.add(piece, weight); }
  __device__ Piece result() const { return sum.pack(); }
};

template <typename T>
struct ElementSum {
  using Piece = T;
  float sum = 0;
  __device__ void add(const Piece& piece, float weight) { sum = fmaf(static_cast<float>(piece), weight, sum); }
  __device__ Piece result() const { return static_cast<T>(sum); }
};

// In pieces.
struct SumLayout {
  int row;
  int out_pitch;
  int addend_pitch;
  unsigned runs;  // of a row
};

// Drops a run of each of a token's rows from the L2, so that it is never written to HBM.
template <int kRunBytes>
__device__ void discard_runs(const WeightedSumArgs& args, int first_byte, int own_position) {
  constexpr int kLines = kRunBytes / kLineBytes;
  __syncwarp();
  for (int first = 0; first < args.top_k; first += kWarpSize / kLines) {
    const std::int64_t position = __shfl_sync(kAllLanes, own_position, first + lane_index() / kLines);
    const int byte = first_byte + lane_index() % kLines * kLineBytes;
    if (position < 0 || byte >= 2 * args.hidden) continue;
    discard_line(static_cast<const char*>(args.rows) + position * 2 * args.hidden + byte);
  }
}

// Lane j of each warp holds the position and the weight of the token's choice j.
template <typename Sum, int kPlaces, bool kAdds>
__global__ void __launch_bounds__(kSumWarps* kWarpSize)
    weighted_sum_kernel(const __grid_constant__ WeightedSumArgs args, const SumLayout layout) {
  using Piece = typename Sum::Piece;
  constexpr int kRows = kLoadsInFlight / kPlaces;
  const unsigned run = blockIdx.x * kSumWarps + threadIdx.x / kWarpSize;
  const std::int64_t token = run / layout.runs;
  const int lane = lane_index();
  const int first_piece = run % layout.runs * kPlaces * kWarpSize;
  allow_next_kernel();
  if (!args.chained) wait_for_previous_kernel();
  const bool valid = token < args.tokens && (args.valid_tokens == nullptr || token < __ldcg(args.valid_tokens));
  const bool holds_pair = valid && lane < args.top_k;
  const std::int64_t pair = token * args.top_k + lane;
  const int own_position = !holds_pair ? -1 : kAdds && args.slots == nullptr ? pair : __ldcg(args.slots + pair);
  const float own_weight = holds_pair && args.weights != nullptr ? __ldcg(args.weights + pair) : 1;
  const float addend_weight =
      kAdds && valid && args.addend_weights != nullptr ? __ldcg(args.addend_weights + token) : 1;
  if (args.chained) wait_for_previous_kernel();
  if (!valid) return;

  int places[kPlaces];  // those past the row's end repeat its last piece
  Piece addends[kPlaces];
#pragma unroll
  for (int i = 0; i < kPlaces; ++i) {
    places[i] = min(first_piece + i * kWarpSize + lane, layout.row - 1);
    if (kAdds) addends[i] = __ldcg(static_cast<const Piece*>(args.addend) + token * layout.addend_pitch + places[i]);
  }
  Sum sums[kPlaces];
  // With several places it leaves out the choices without a row, which are most under expert parallelism.
  const unsigned live = __ballot_sync(kAllLanes, own_position >= 0);
  for (unsigned left = live, first = 0; kPlaces == 1 ? first < args.top_k : left != 0; first += kRows) {
    int choices[kRows];
    std::int64_t positions[kRows];
    Piece loaded[kRows][kPlaces];
#pragma unroll
    for (int j = 0; j < kRows; ++j, left &= left - 1) {
      choices[j] = kPlaces == 1 ? first + j : __ffs(left) - 1;
      positions[j] = kPlaces == 1 || left != 0 ? __shfl_sync(kAllLanes, own_position, choices[j]) : -1;
      const Piece* row = static_cast<const Piece*>(args.rows) + positions[j] * layout.row;
#pragma unroll
      for (int i = 0; i < kPlaces; ++i) {
        if (positions[j] >= 0) loaded[j][i] = __ldcg(row + places[i]);
      }
    }
#pragma unroll
    for (int j = 0; j < kRows; ++j) {
      const float weight = __shfl_sync(kAllLanes, own_weight, choices[j]);
#pragma unroll
      for (int i = 0; i < kPlaces; ++i) {
        if (positions[j] >= 0) sums[i].add(loaded[j][i], weight);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kPlaces; ++i) {
    if (kAdds) sums[i].add(addends[i], addend_weight);
    if (first_piece + i * kWarpSize + lane >= layout.row) break;
    static_cast<Piece*>(args.out)[token * layout.out_pitch + places[i]] = sums[i].result();
  }
  if constexpr (sizeof(Piece) == kVectorBytes) {
    if (args.consumes_rows)
      discard_runs<kPlaces * kWarpSize * kVectorBytes>(args, first_piece * kVectorBytes, own_position);
  }
}

template <typename Sum, int kPlaces>
cudaError_t launch_sum(const WeightedSumArgs& args, const Launch& launch) {
  constexpr int kPerPiece = sizeof(typename Sum::Piece) / 2;
  const auto pieces = [&](int columns) { return std::max(columns, args.hidden) / kPerPiece; };
  const SumLayout layout{pieces(0), pieces(args.out_columns), pieces(args.addend_columns),
                         static_cast<unsigned>(ceil_div(pieces(0), kPlaces * kWarpSize))};
  if (args.tokens * layout.runs > INT32_MAX) return cudaErrorInvalidValue;
  const Grid grid{static_cast<unsigned>(ceil_div(args.tokens * layout.runs, kSumWarps)), kSumWarps * kWarpSize};
  auto* kernel =
      args.addend != nullptr ? weighted_sum_kernel<Sum, kPlaces, true> : weighted_sum_kernel<Sum, kPlaces, false>;
  return launch_kernel(kernel, grid, launch, args, layout);
}

// Few of many rows are still in the L2, and asking for all of them costs more than it saves.
bool discarding_pays(const WeightedSumArgs& args) {
  constexpr std::int64_t kMostBytes = std::int64_t{160} << 20;
  return args.tokens * args.top_k * 2 * args.hidden <= kMostBytes &&
         (reinterpret_cast<std::uintptr_t>(args.rows) | 2U * args.hidden) % kLineBytes == 0;
}

}  // namespace

cudaError_t weighted_sum(const WeightedSumArgs& given, const Launch& launch) {
  if (given.tokens < 0 || given.top_k < 1 || given.top_k > kWarpSize || given.hidden < 1) return cudaErrorInvalidValue;
  for (const int columns : {given.out_columns, given.addend_columns}) {
    if (columns != 0 && columns < given.hidden) return cudaErrorInvalidValue;
  }
  if (given.tokens == 0) return cudaSuccess;
  WeightedSumArgs args = given;
  args.consumes_rows = given.consumes_rows && discarding_pays(given);
  return with_16_bit_type(args.dtype, [&](auto zero) {
    using T = decltype(zero);
    constexpr int kPlaces = 4;
    constexpr int kRunElements = kPlaces * kWarpSize * kPerVector<T>;
    constexpr int kRunsToFillSm = 32;
    if ((args.hidden | args.out_columns | args.addend_columns) % kPerVector<T> != 0 ||
        !aligned_16(args.rows, args.out, args.addend)) {
      return launch_sum<ElementSum<T>, 1>(args, launch);
    }
    // Tokens that are counted on the device came by dispatch, and have most of their experts elsewhere.
    const bool few_rows = args.top_k <= kLoadsInFlight / 2 || args.valid_tokens != nullptr;
    const bool many = args.tokens * (args.hidden / kRunElements) >= std::int64_t{kRunsToFillSm} * launch.sms;
    return few_rows && many ? launch_sum<VectorSum<T>, kPlaces>(args, launch)
                            : launch_sum<VectorSum<T>, 1>(args, launch);
  });
}

}  // namespace moebench::kernels
