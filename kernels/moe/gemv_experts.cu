// A block of either kernel multiplies 16 weight rows, or 32 of 4 bits. Its warps lie side by side along k, and their
// sums are added in a fixed order. The second kernel's k runs through all of a token's experts, which makes the
// weighted sum.
//
// All blocks are resident at once and end together. So that the memory does not idle between the kernels, the first
// one's warps end by asking the L2 for the start of the second one's weights.
#include "kernels/moe/gemv_experts.hpp"

#include <algorithm>

#include "kernels/common/detail/launch.cuh"
#include "kernels/gemm/detail/a_rows.hpp"
#include "kernels/gemm/detail/activation.cuh"
#include "kernels/moe/detail/gemv_slice.cuh"
#include "kernels/moe/detail/packed_gemv_slice.cuh"
#include "kernels/quantize/detail/scale.cuh"

namespace moebench::kernels {
namespace {

constexpr int kMostGemvWarps = 32;  // of a block, and of a multiprocessor

// Of that row in shared memory.
MOEBENCH_HOST_DEVICE int vector_bytes(const GemmShape& shape, bool packed) {
  return packed ? PackedWeights{shape}.input_bytes() : a_row_bytes(shape);
}

template <typename Slice>
MOEBENCH_HOST_DEVICE int block_columns(const GemmShape& shape) {
  return Slice::kRows / shape.matrices();
}

// Only the last panel of 4-bit weights can reach beyond C.
template <typename Slice>
__device__ bool has_own_columns(const GemmShape& shape, int first_column) {
  return !Slice::kPacked ||
         first_column + lane_index() / Slice::kLanesPerResult * Slice::column_step(shape.gated()) < shape.n;
}

__device__ bool is_valid_token(const GemvExpertsArgs& args, int token) {
  return args.valid_tokens == nullptr || token < __ldcg(args.valid_tokens);
}

// -1 for an id that names none.
__device__ int expert_of(const GemvExpertsArgs& args, int pair) {
  const int id = __ldcg(args.ids + pair);
  return id >= 0 && id < args.first.shape.experts ? id : -1;
}

__device__ void start_copy(std::byte* shared, const void* global, int bytes) {
#pragma unroll 1
  for (int at = threadIdx.x * kVectorBytes; at < bytes; at += blockDim.x * kVectorBytes) {
    cp_async_16(shared_address(shared + at), static_cast<const char*>(global) + at);
  }
  cp_async_commit();
}

__device__ void start_packed_copy(std::byte* shared, const void* row, const GemmShape& shape, int thread, int threads) {
  start_packed_row_copy(shared, row, shape.k, PackedWeights{shape}, thread, threads);
  cp_async_commit();
}

__device__ void finish_copy() {
  cp_async_wait<0>();
  __syncthreads();
}

// Only the first warp gets the result.
template <int kLanes>
__device__ float2 sum_of_warps(float2 own) {
  __shared__ float2 all[kMostGemvWarps][kWarpSize / kLanes];
  if (lane_index() % kLanes == 0) all[threadIdx.x / kWarpSize][lane_index() / kLanes] = own;
  __syncthreads();
  float2 sum{};
  if (threadIdx.x >= kWarpSize) return sum;
#pragma unroll 2
  for (int warp = lane_index() % kLanes; warp < blockDim.x / kWarpSize; warp += kLanes) {
    sum = {sum.x + all[warp][lane_index() / kLanes].x, sum.y + all[warp][lane_index() / kLanes].y};
  }
  return sum_of_lanes<kLanes>(sum);
}

// Of a lane's two rows.
template <typename Slice>
__device__ float2 bias_of(const GroupedGemmArgs& gemm, int expert, int first_column) {
  if (gemm.bias == nullptr || expert < 0) return {};
  const BiasRow bias(gemm, expert);
  const int column = first_column + lane_index() / Slice::kLanesPerResult * Slice::column_step(gemm.shape.gated());
  return {bias.at(0, column), gemm.shape.gated() ? bias.at(1, column) : bias.at(0, column + Slice::kSecondColumn)};
}

// By the first warp. `row` is where the block's columns begin.
template <typename Slice>
__device__ void store_columns(const GroupedGemmArgs& gemm, std::uint16_t* row, float upper, float lower) {
  if (threadIdx.x >= kWarpSize || lane_index() % Slice::kLanesPerResult != 0) return;
  const unsigned both = gemm.type == DType::bf16 ? pack_pair<bf16>(upper, lower) : pack_pair<fp16>(upper, lower);
  const int column = lane_index() / Slice::kLanesPerResult * Slice::column_step(gemm.shape.gated());
  row[column] = both;
  if (!gemm.shape.gated()) row[column + Slice::kSecondColumn] = both >> 16;
}

// Blocks along y take the pairs. Each warp asks for `prefetch_bytes` of its expert's second weights.
template <typename Slice>
__global__ void __launch_bounds__(kMostGemvWarps* kWarpSize)
    first_gemv(const __grid_constant__ GemvExpertsArgs args, int share, int prefetch_bytes) {
  extern __shared__ __align__(16) std::byte vectors[];
  const GroupedGemmArgs& gemm = args.first;
  const int pair = blockIdx.y;
  const int token = pair / gemm.top_k;
  const int first_column = blockIdx.x * block_columns<Slice>(gemm.shape);
  const int warp = threadIdx.x / kWarpSize;
  const int warps = blockDim.x / kWarpSize;
  Slice slice(gemm, first_column, warp, share);
  // The second kernel reads the routing before its own wait.
  wait_for_previous_kernel();
  allow_next_kernel();
  const int expert = is_valid_token(args, token) ? expert_of(args, pair) : -1;
  slice.start(expert);
  if (expert < 0) return;
  const char* input = static_cast<const char*>(gemm.a) + std::int64_t{token} * gemm.a_pitch;
  if constexpr (Slice::kPacked) {
    start_packed_copy(vectors, input, gemm.shape, threadIdx.x, blockDim.x);
  } else {
    start_copy(vectors, input, a_row_bytes(gemm.shape));
  }
  const float scale = gemm.pair_scales == nullptr ? 1 : __ldcg(gemm.pair_scales + pair);
  finish_copy();
  const float2 own = slice.multiply(vectors);
  if (lane_index() == 0) {
    const std::int64_t expert_bytes = Slice::expert_bytes(args.second.shape);
    prefetch_to_l2(static_cast<const char*>(args.second.weights) + expert * expert_bytes +
                       (blockIdx.x * warps + warp) * prefetch_bytes,
                   prefetch_bytes);
  }
  const float2 bias = bias_of<Slice>(gemm, expert, first_column);
  const float2 sum = sum_of_warps<Slice::kLanesPerResult>(own);
  float values[2] = {fmaf(sum.x, scale, bias.x), fmaf(sum.y, scale, bias.y)};
  activate(gemm.shape, values);
  if (!has_own_columns<Slice>(gemm.shape, first_column)) return;
  store_columns<Slice>(gemm, static_cast<std::uint16_t*>(gemm.c) + pair * gemm.shape.n + first_column, values[0],
                       values[1]);
}

// Casts a row that `first` wrote. Each of `slices` warps takes some runs of two blocks of scales.
__device__ void cast_slice(const GroupedGemmArgs& first, const std::uint16_t* from, std::byte* to, int slice,
                           int slices) {
  constexpr int kPerLane = 8;
  constexpr int kRun = kPerLane * kWarpSize;
  const Fp8Row row = first.shape.c_row();
  float2 values[kPerLane / 2];
  const auto load_largest = [&](int column) {
    const bool inside = column >= 0 && column < row.columns;
    const uint4 vector = inside ? __ldcg(reinterpret_cast<const uint4*>(from + column)) : uint4{};
    const unsigned words[] = {vector.x, vector.y, vector.z, vector.w};
    float largest = 0;
#pragma unroll
    for (int i = 0; i < kPerLane / 2; ++i) {
      values[i] = unpack_as(first.type, words[i]);
      largest = fmaxf(largest, fmaxf(fabsf(values[i].x), fabsf(values[i].y)));
    }
    return largest;
  };
  float of_row = 0;
#pragma unroll 1
  for (int start = 0; start < row.columns && !row.by_block() && !row.by_tensor(); start += kRun) {
    of_row = fmaxf(of_row, load_largest(start + lane_index() * kPerLane));
  }
#pragma unroll 1
  for (int start = slice * kRun - row.offset; start < row.columns; start += slices * kRun) {
    const int column = start + lane_index() * kPerLane;
    const float largest =
        largest_of_lanes(fmaxf(of_row, load_largest(column)), row.by_block() ? kWarpSize / 2 : kWarpSize);
    const CastScale cast =
        row.by_tensor() ? CastScale::given(first.c_scaling) : CastScale::of_magnitude(first.c_scaling, largest);
    if (column < 0 || column >= row.columns) continue;
    const auto four = [factor = cast.factor](float2 low, float2 high) {
      return pack_e4m3(low.x * factor, low.y * factor, high.x * factor, high.y * factor);
    };
    *reinterpret_cast<uint2*>(to + column) = {four(values[0], values[1]), four(values[2], values[3])};
    if (column == 0 || (row.by_block() && lane_index() % (kWarpSize / 2) == 0)) {
      reinterpret_cast<float*>(to + row.scales_at())[row.scale_of(column)] = cast.scale;
    }
  }
}

// Blocks along y take the tokens. Each of a token's choices has `slices` warps.
template <typename Slice>
__global__ void __launch_bounds__(kMostGemvWarps* kWarpSize)
    second_gemv(const __grid_constant__ GemvExpertsArgs args, int slices, int share) {
  extern __shared__ __align__(16) std::byte vectors[];
  const GroupedGemmArgs& gemm = args.second;
  const int token = blockIdx.y;
  const int first_column = blockIdx.x * Slice::kRows;
  const int choice = threadIdx.x / kWarpSize / slices;
  const int own_slice = threadIdx.x / kWarpSize % slices;
  const int pair = token * gemm.top_k + choice;
  allow_next_kernel();
  if (!is_valid_token(args, token)) return wait_for_previous_kernel();
  const int expert = expert_of(args, pair);
  const float weight = args.output_weights == nullptr ? 1 : __ldcg(args.output_weights + pair);
  Slice slice(gemm, first_column, own_slice, share);
  slice.start(expert);
  const float2 bias = bias_of<Slice>(gemm, own_slice == 0 ? expert : -1, first_column);
  wait_for_previous_kernel();

  const auto* inputs = static_cast<const std::uint16_t*>(args.first.c);
  std::byte* vector = vectors + choice * vector_bytes(gemm.shape, Slice::kPacked);
  if constexpr (Slice::kFp8) {
    cast_slice(args.first, inputs + pair * gemm.shape.k, vector, own_slice, slices);
  } else if constexpr (Slice::kPacked) {
    start_packed_copy(vector, inputs + pair * gemm.shape.k, gemm.shape, own_slice * kWarpSize + lane_index(),
                      slices * kWarpSize);
  } else {
    start_copy(vectors, inputs + token * gemm.top_k * gemm.shape.k, gemm.top_k * a_row_bytes(gemm.shape));
  }
  finish_copy();
  const float2 own = slice.multiply(vector);
  float2 sum = sum_of_warps<Slice::kLanesPerResult>(
      expert < 0 ? float2{} : float2{(own.x + bias.x) * weight, (own.y + bias.y) * weight});
  if (!has_own_columns<Slice>(gemm.shape, first_column)) return;
  const int at = token * gemm.shape.n + first_column;
  if (args.addend != nullptr && threadIdx.x < kWarpSize) {
    const auto* addend = static_cast<const std::uint16_t*>(args.addend) + at +
                         lane_index() / Slice::kLanesPerResult * Slice::column_step(false);
    const float2 values =
        unpack_as(gemm.type, __ldcg(addend) | static_cast<unsigned>(__ldcg(addend + Slice::kSecondColumn)) << 16);
    const float factor = args.addend_weights == nullptr ? 1 : __ldcg(args.addend_weights + token);
    sum = {fmaf(values.x, factor, sum.x), fmaf(values.y, factor, sum.y)};
  }
  store_columns<Slice>(gemm, static_cast<std::uint16_t*>(gemm.c) + at, sum.x, sum.y);
}

struct Slices {
  int count;
  int share;  // of the steps; a multiple of those in flight
};

// As many as keep the warps of all `units` resident, and leave each a few steps.
template <typename Slice>
Slices slices_for(const GemmShape& shape, int units, int most_on_sm, const Launch& launch) {
  constexpr int kLeastSteps = 4;
  const int steps = Slice::steps(shape);
  const int wanted = std::max(std::min(most_on_sm / ceil_div(units, launch.sms), steps / kLeastSteps), 1);
  const int share = round_up(ceil_div(steps, wanted), Slice::kStepsInFlight);
  return {ceil_div(steps, share), share};
}

template <typename Slice>
cudaError_t launch_first(const GemvExpertsArgs& args, const Launch& launch) {
  constexpr std::int64_t kPrefetchBytes = 3 << 20;  // what the memory delivers in a microsecond
  const GemmShape& shape = args.first.shape;
  const int pairs = args.tokens * args.first.top_k;
  const int blocks = ceil_div(shape.n, block_columns<Slice>(shape));
  const auto [warps, share] = slices_for<Slice>(shape, blocks * pairs, kMostGemvWarps, launch);
  const auto prefetch_bytes =
      static_cast<int>(std::min(Slice::expert_bytes(args.second.shape), kPrefetchBytes / pairs) / (blocks * warps));
  const Grid grid{dim3(blocks, pairs), dim3(warps * kWarpSize),
                  static_cast<std::size_t>(vector_bytes(shape, Slice::kPacked))};
  return launch_kernel(first_gemv<Slice>, grid, launch, args, share, prefetch_bytes / 128 * 128);
}

template <typename Slice>
cudaError_t launch_second(const GemvExpertsArgs& args, const Launch& launch) {
  const GemmShape& shape = args.second.shape;
  const int top_k = args.first.top_k;
  const int blocks = ceil_div(shape.n, Slice::kRows);
  const auto [slices, share] = slices_for<Slice>(shape, blocks * args.tokens, kMostGemvWarps / top_k, launch);
  const Grid grid{dim3(blocks, args.tokens), dim3(top_k * slices * kWarpSize),
                  static_cast<std::size_t>(top_k * vector_bytes(shape, Slice::kPacked))};
  return launch_kernel(second_gemv<Slice>, grid, launch, args, slices, share);
}

// Calls `function` with the tag of the slice that takes this GEMM.
template <typename Function>
cudaError_t with_slice(const GroupedGemmArgs& gemm, Function&& function) {
  const auto plain = [&](auto zero) {
    using T = decltype(zero);
    return gemv_has_whole_steps(gemm.shape) ? function(TypeTag<GemvSlice<T, false>>{})
                                            : function(TypeTag<GemvSlice<T, true>>{});
  };
  return with_16_bit_type(gemm.type, [&](auto zero) {
    if (!gemm.shape.format.four_bit()) return gemm.shape.format.fp8() ? plain(e4m3{}) : plain(zero);
    return with_decoder<decltype(zero)>(gemm.shape.format, [&](auto tag) {
      return function(TypeTag<PackedGemvSlice<typename decltype(tag)::Type>>{});
    });
  });
}

}  // namespace

bool gemv_has_whole_steps(const GemmShape& shape) {
  return !shape.format.four_bit() && shape.format.row_bytes(shape.k) % kGemvStepBytes == 0 &&
         shape.k_offset % kGemvStepBytes == 0;
}

bool gemv_experts_fit(const GemmShape& first, const GemmShape& second, int top_k) {
  constexpr int kMostVectorBytes = 40 * 1024;
  constexpr int kMostPairs = 1024;
  const auto fits = [](const GemmShape& shape, int vectors) {
    const bool packed = shape.format.four_bit();
    const int per_vector = shape.format.fp8() ? kPerVector<e4m3> : kPerVector<bf16>;
    return shape.k <= kMostVectorBytes && vectors * vector_bytes(shape, packed) <= kMostVectorBytes &&
           shape.k % per_vector == 0 && shape.k_offset % per_vector == 0 &&
           (packed ? PackedWeights{shape}.valid() : shape.n % block_columns<GemvSlice<bf16, false>>(shape) == 0);
  };
  return first.rows <= kMostPairs && top_k <= kMostGemvWarps && fits(first, 1) && fits(second, top_k);
}

bool gemv_experts_accept(const GemvExpertsArgs& args) {
  const GroupedGemmArgs& first = args.first;
  const GroupedGemmArgs& second = args.second;
  const bool has_scales = first.weight_scales != nullptr && second.weight_scales != nullptr &&
                          (!first.shape.c_row().by_tensor() || first.c_scaling.given != nullptr) &&
                          (!first.shape.format.four_bit() || aligned_16(first.weight_scales, second.weight_scales));
  return gemv_experts_fit(first.shape, second.shape, first.top_k) && first.shape.experts > 0 && args.tokens > 0 &&
         args.ids != nullptr && aligned_16(first.a, first.weights, first.c, second.weights) &&
         first.a_pitch % kVectorBytes == 0 && first.a_pitch >= a_row_bytes(first.shape) &&
         (!first.shape.format.quantized() || has_scales);
}

cudaError_t gemv_experts(const GemvExpertsArgs& args, const Launch& launch) {
  if (!gemv_experts_accept(args)) return cudaErrorInvalidValue;
  const cudaError_t error =
      with_slice(args.first, [&](auto tag) { return launch_first<typename decltype(tag)::Type>(args, launch); });
  if (error != cudaSuccess) return error;
  return with_slice(args.second, [&](auto tag) { return launch_second<typename decltype(tag)::Type>(args, launch); });
}

}  // namespace moebench::kernels
