// A thread owns 16 bytes of one output row (one element where rows are not aligned). It starts the loads of up to eight
// experts' rows before it adds the first, so that a single token costs one memory latency and many fill the bus.
#include "kernels/moe/weighted_sum.hpp"

#include <algorithm>

#include "kernels/common/arithmetic.hpp"
#include "kernels/common/detail/launch.cuh"
#include "kernels/common/detail/vector.cuh"

namespace moebench::kernels {
namespace {

constexpr int kSumThreads = 128;
constexpr int kRowsInFlight = 8;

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

// Lane j of each warp holds the position and the weight of the token's choice j.
template <typename Sum, bool kAdds>
__global__ void __launch_bounds__(kSumThreads)
    weighted_sum_kernel(const WeightedSumArgs args, int pieces_per_row, int out_pieces) {
  using Piece = typename Sum::Piece;
  const std::int64_t token = blockIdx.x / ceil_div(pieces_per_row, kSumThreads);
  const int column = blockIdx.x % ceil_div(pieces_per_row, kSumThreads) * kSumThreads + threadIdx.x;
  const int lane = threadIdx.x % kWarpSize;
  allow_next_kernel();
  if (!args.chained) wait_for_previous_kernel();
  const bool valid = args.valid_tokens == nullptr || token < __ldcg(args.valid_tokens);
  const bool holds_pair = valid && lane < args.top_k;
  const std::int64_t pair = token * args.top_k + lane;
  const int own_position = !holds_pair ? -1 : kAdds && args.slots == nullptr ? pair : __ldcg(args.slots + pair);
  const float own_weight = holds_pair && args.weights != nullptr ? __ldcg(args.weights + pair) : 1;
  const float addend_weight =
      kAdds && valid && args.addend_weights != nullptr ? __ldcg(args.addend_weights + token) : 1;
  if (args.chained) wait_for_previous_kernel();
  if (!valid) return;

  Sum sum;
  const Piece* pieces = static_cast<const Piece*>(args.rows) + min(column, pieces_per_row - 1);
  const std::int64_t own_piece = token * out_pieces + min(column, pieces_per_row - 1);
  const Piece addend = kAdds ? __ldcg(static_cast<const Piece*>(args.addend) + own_piece) : Piece{};
  for (int first = 0; first < args.top_k; first += kRowsInFlight) {
    std::int64_t positions[kRowsInFlight];
    Piece loaded[kRowsInFlight];
#pragma unroll
    for (int j = 0; j < kRowsInFlight; ++j) {
      positions[j] = __shfl_sync(kAllLanes, own_position, first + j);
      if (positions[j] >= 0) loaded[j] = __ldcg(pieces + positions[j] * pieces_per_row);
    }
#pragma unroll
    for (int j = 0; j < kRowsInFlight; ++j) {
      const float weight = __shfl_sync(kAllLanes, own_weight, first + j);
      if (positions[j] >= 0) sum.add(loaded[j], weight);
    }
  }
  if (column >= pieces_per_row) return;
  if constexpr (kAdds) sum.add(addend, addend_weight);
  static_cast<Piece*>(args.out)[own_piece] = sum.result();
}

template <typename Sum>
cudaError_t launch_sum(const WeightedSumArgs& args, const Launch& launch) {
  constexpr int kPerPiece = sizeof(typename Sum::Piece) / 2;
  const int pieces_per_row = args.hidden / kPerPiece;
  const std::int64_t blocks = args.tokens * ceil_div(pieces_per_row, kSumThreads);
  if (blocks > INT32_MAX) return cudaErrorInvalidValue;
  const Grid grid{static_cast<unsigned>(blocks), kSumThreads};
  return launch_kernel(args.addend != nullptr ? weighted_sum_kernel<Sum, true> : weighted_sum_kernel<Sum, false>, grid,
                       launch, args, pieces_per_row, std::max(args.out_columns, args.hidden) / kPerPiece);
}

}  // namespace

cudaError_t weighted_sum(const WeightedSumArgs& args, const Launch& launch) {
  if (args.tokens < 0 || args.top_k < 1 || args.top_k > kWarpSize || args.hidden < 1) return cudaErrorInvalidValue;
  if (args.out_columns != 0 && args.out_columns < args.hidden) return cudaErrorInvalidValue;
  if (args.tokens == 0) return cudaSuccess;
  return with_16_bit_type(args.dtype, [&](auto zero) {
    using T = decltype(zero);
    const bool wide =
        (args.hidden | args.out_columns) % kPerVector<T> == 0 && aligned_16(args.rows, args.out, args.addend);
    return wide ? launch_sum<VectorSum<T>>(args, launch) : launch_sum<ElementSum<T>>(args, launch);
  });
}

}  // namespace moebench::kernels
