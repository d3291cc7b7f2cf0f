#include "layer/gpu/baseline_kernels.hpp"

#include <algorithm>

#include "kernels/common/detail/launch.cuh"
#include "kernels/gemm/detail/activation.cuh"
#include "kernels/quantize/detail/scale.cuh"

namespace moebench {
namespace {

using kernels::kWarpSize;

constexpr int kMostThreads = 256;
constexpr int kRun = 8;  // consecutive values of one thread

// A warp takes several rows at once if they are short, since finding a row costs as much as decoding some words.
template <typename T>
__global__ void __launch_bounds__(kMostThreads) expand_kernel(const __grid_constant__ ExpandArgs args) {
  const Checkpoint& layout = args.layout;
  const std::int64_t row = blockIdx.x * blockDim.y + threadIdx.y;
  kernels::wait_for_previous_kernel();
  if (row >= layout.rows()) return;
  const int expert = args.experts == nullptr ? blockIdx.y : args.experts[blockIdx.y];
  const CheckpointRow from = layout.row(args.checkpoint, expert * layout.rows() + row);
  const int offset = layout.slice.column_offset();
  const int columns = static_cast<int>(layout.slice.columns);
  const int words = layout.row_words();
  T* to = static_cast<T*>(args.out) + (blockIdx.y * layout.rows() + row) * columns;
  const bool aligned = offset % kRun == 0 && columns % kRun == 0;
#pragma unroll 4
  for (int word = offset / kRun + threadIdx.x; word < words; word += blockDim.x) {
    kernels::Floats<T> weights;
    from.decode(word, weights.at);
    const int first = word * kRun - offset;
    if (aligned) {
      *reinterpret_cast<uint4*>(to + first) = weights.pack();
      continue;
    }
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (first + i >= 0 && first + i < columns) to[first + i] = static_cast<T>(weights.at[i]);
    }
  }
}

__device__ float& scale_of(const PaddedFp8Rows& rows, const PaddedPlace& place, int index) {
  return rows.scales[std::int64_t{place.first_row} * rows.source.scales() + std::int64_t{index} * place.rows +
                     place.row - place.first_row];
}

// A block to a position.
__global__ void __launch_bounds__(kMostThreads)
    gather_fp8_kernel(const char* x, int x_pitch, const SortedOrder order, const PaddedFp8Rows into) {
  kernels::wait_for_previous_kernel();
  const PaddedPlace place = into.places[blockIdx.x];
  const char* from = x + (order.tokens == nullptr ? blockIdx.x : std::int64_t{order.tokens[blockIdx.x]}) * x_pitch;
  std::uint8_t* to = into.values + std::int64_t{place.row} * into.pitch;
  const auto run_at = [&](int column) {
    const int own = column - into.source.offset;
    return own >= 0 && own < into.source.columns ? *reinterpret_cast<const uint2*>(from + own) : uint2{};
  };
  for (int column = threadIdx.x * sizeof(uint4); column < into.pitch; column += blockDim.x * sizeof(uint4)) {
    const int own = column - into.source.offset;
    if (own % sizeof(uint4) == 0 && own >= 0 && own + kRun < into.source.columns) {
      *reinterpret_cast<uint4*>(to + column) = *reinterpret_cast<const uint4*>(from + own);
      continue;
    }
    const uint2 low = run_at(column);
    const uint2 high = run_at(column + kRun);
    *reinterpret_cast<uint4*>(to + column) = {low.x, low.y, high.x, high.y};
  }
  const auto* scales = reinterpret_cast<const float*>(from + into.source.scales_at());
  for (int i = threadIdx.x; i < into.source.scales(); i += blockDim.x) scale_of(into, place, i) = scales[i];
  if (threadIdx.x == 0 && order.positions != nullptr) order.positions[order.pairs[blockIdx.x]] = place.row;
}

// The activated values of one position, by their columns in the padded row.
template <typename T>
class ActivatedRow {
 public:
  __device__ ActivatedRow(const CastActivationArgs& args, const PaddedPlace& place, int offset)
      : shape_(args.activation.shape),
        sums_(static_cast<const T*>(args.activation.sums) + std::int64_t{place.row} * shape_.weight_columns()),
        offset_(offset) {
    const ActivationArgs& own = args.activation;
    if (own.bias != nullptr)
      bias_ = static_cast<const T*>(own.bias) + std::int64_t{place.expert} * shape_.weight_columns();
    gate_factor_ = factor_ = own.pair_scales == nullptr ? 1 : own.pair_scales[own.sorted_pairs[blockIdx.x]];
    if (args.tensor_scales != nullptr && shape_.gated()) {
      gate_factor_ *= args.tensor_scales[4 * place.expert + 1] / args.tensor_scales[4 * place.expert];
    }
  }

  // Returns the largest magnitude of the run.
  __device__ float load(int padded_column, float (&values)[kRun]) const {
    const int column = padded_column - offset_;
    const bool inside = column >= 0 && column < shape_.n;
    const auto linear = read(sums_, column, inside);
    const auto gate = read(sums_, shape_.n + column, inside && shape_.gated());
    const auto linear_bias = read(bias_, column, inside && bias_ != nullptr);
    const auto gate_bias = read(bias_, shape_.n + column, inside && bias_ != nullptr && shape_.gated());
    float largest = 0;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      float pair[2] = {fmaf(linear.at[i], factor_, linear_bias.at[i]), fmaf(gate.at[i], gate_factor_, gate_bias.at[i])};
      kernels::activate(shape_, pair);
      values[i] = pair[0];
      largest = fmaxf(largest, fabsf(pair[0]));
    }
    return largest;
  }

 private:
  __device__ static kernels::Floats<T> read(const T* row, int column, bool inside) {
    return kernels::Floats<T>::unpack(inside ? *reinterpret_cast<const uint4*>(row + column) : uint4{});
  }

  const kernels::GemmShape& shape_;
  const T* sums_;
  const T* bias_ = nullptr;
  int offset_;
  float factor_;
  float gate_factor_;
};

template <typename T>
__device__ float largest_of_row(const ActivatedRow<T>& row, int pitch) {
  __shared__ float of_warps[kMostThreads / kWarpSize];
  float values[kRun];
  float largest = 0;
  for (int column = threadIdx.x * kRun; column < pitch; column += blockDim.x * kRun) {
    largest = fmaxf(largest, row.load(column, values));
  }
  of_warps[threadIdx.x / kWarpSize] = kernels::largest_of_lanes(largest, kWarpSize);
  __syncthreads();
  for (unsigned warp = 0; warp < blockDim.x / kWarpSize; ++warp) largest = fmaxf(largest, of_warps[warp]);
  return largest;
}

// A block to a position.
template <typename T>
__global__ void __launch_bounds__(kMostThreads)
    activate_to_fp8_kernel(const __grid_constant__ CastActivationArgs args, const PaddedFp8Rows into) {
  using kernels::CastScale;
  constexpr int kBlock = kernels::Fp8Row::kBlock;
  kernels::wait_for_previous_kernel();
  const PaddedPlace place = into.places[blockIdx.x];
  const ActivatedRow<T> row(args, place, into.source.offset);
  const bool by_block = into.source.by_block();
  CastScale cast{};
  if (into.source.by_tensor()) {
    cast = CastScale::given(args.scaling);
  } else if (!by_block) {
    cast = CastScale::of_magnitude(args.scaling, largest_of_row(row, into.pitch));
  }
  for (int start = 0; start < into.pitch; start += blockDim.x * kRun) {
    const int column = start + threadIdx.x * kRun;
    float values[kRun];
    const float largest = row.load(column, values);
    if (by_block) cast = CastScale::of_magnitude(args.scaling, kernels::largest_of_lanes(largest, kBlock / kRun));
    if (column >= into.pitch) continue;
    const auto four = [&](const float* at) {
      return kernels::pack_e4m3(at[0] * cast.factor, at[1] * cast.factor, at[2] * cast.factor, at[3] * cast.factor);
    };
    *reinterpret_cast<uint2*>(into.values + std::int64_t{place.row} * into.pitch + column) = {four(values),
                                                                                              four(values + 4)};
    if (by_block ? column % kBlock == 0 : column == 0) scale_of(into, place, column / kBlock) = cast.scale;
  }
}

kernels::Grid block_to_a_position(const PaddedFp8Rows& rows, int columns_of_thread) {
  const int threads = std::min(round_up(rows.pitch / columns_of_thread, kWarpSize), kMostThreads);
  return {static_cast<unsigned>(rows.positions), static_cast<unsigned>(threads)};
}

}  // namespace

cudaError_t expand_weights(const ExpandArgs& args, const kernels::Launch& launch) {
  if (args.count == 0) return cudaSuccess;
  constexpr int kLeastWordsOfThread = 8;
  unsigned lanes = kWarpSize;
  while (lanes > 4 && static_cast<int>(lanes) * kLeastWordsOfThread > args.layout.row_words()) lanes /= 2;
  const dim3 threads(lanes, kMostThreads / lanes);
  const dim3 blocks(static_cast<unsigned>(ceil_div(args.layout.rows(), threads.y)), args.count);
  return kernels::with_16_bit_type(args.layout.slice.weights.scales.type, [&](auto zero) {
    return kernels::launch_kernel(expand_kernel<decltype(zero)>, {blocks, threads}, launch, args);
  });
}

cudaError_t gather_fp8(const void* x, int x_pitch, const SortedOrder& order, const PaddedFp8Rows& into,
                       const kernels::Launch& launch) {
  return kernels::launch_kernel(gather_fp8_kernel, block_to_a_position(into, sizeof(uint4)), launch,
                                static_cast<const char*>(x), x_pitch, order, into);
}

cudaError_t activate_to_fp8(const CastActivationArgs& args, const PaddedFp8Rows& into, const kernels::Launch& launch) {
  return kernels::with_16_bit_type(args.activation.type, [&](auto zero) {
    return kernels::launch_kernel(activate_to_fp8_kernel<decltype(zero)>, block_to_a_position(into, kRun), launch, args,
                                  into);
  });
}

}  // namespace moebench
