// The routers' launches. A block first takes its tokens' logits into shared memory, and then a warp routes each token.
// Up to 32 tokens fit in one block, which then sorts the pairs too and saves the layer a launch. With up to 16, further
// blocks of that launch do the router's GEMM.
#include "kernels/routing/route.hpp"

#include <algorithm>

#include "kernels/common/detail/launch.cuh"
#include "kernels/quantize/detail/row_cast.cuh"
#include "kernels/routing/detail/few_token_gemm.cuh"
#include "kernels/routing/detail/token_router.cuh"
#include "kernels/shuffling/detail/sort_pairs.cuh"

namespace moebench::kernels {
namespace {

constexpr int kRouteWarps = 4;
constexpr int kMostWarps = 32;

// What a block's logits are made of.
// With `few_logits` the block has a thread for each, which keeps the code short.
enum class Input : std::uint8_t { logits, few_logits, products, own_gemm };

__device__ float4 sum_of_parts(const RouteArgs& args, std::int64_t index) {
  const std::int64_t part_size = std::int64_t{args.tokens} * args.product_pitch();
  uint4 parts[RouteArgs::kMostProductParts] = {};
#pragma unroll
  for (int i = 0; i < RouteArgs::kMostProductParts; ++i) {
    if (i < args.product_parts)
      parts[i] = __ldcg(reinterpret_cast<const uint4*>(args.products + i * part_size + index));
  }
  Floats<float> sums{};
#pragma unroll
  for (const uint4& part : parts) sums.add(part);
  return {sums.at[0], sums.at[1], sums.at[2], sums.at[3]};
}

__device__ void store_up_to_four(float* to, const Elements<float, 4>& values, int count) {
  if (count >= 4 && reinterpret_cast<std::uintptr_t>(to) % sizeof values == 0) {
    *reinterpret_cast<Elements<float, 4>*>(to) = values;
    return;
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (i < count) to[i] = values.at[i];
  }
}

// By the whole block. A thread takes four neighbouring products, and has all its loads under way at once.
template <Input kInput>
__device__ void take_products(const RouteArgs& args, std::int64_t first_token, int tokens, int* shared) {
  const unsigned pitch = args.product_pitch();
  for (unsigned index = 4 * threadIdx.x; index < tokens * pitch; index += 4 * blockDim.x) {
    const TokenRouter router(args, shared, index / pitch);
    const std::int64_t row = (first_token + index / pitch) * args.experts;
    const int first = index % pitch;
    float offsets[4], logit_biases[4], biases[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int expert = min(first + i, args.experts - 1);
      offsets[i] = args.logits == nullptr ? 0 : args.logits[row + expert];
      logit_biases[i] = args.logit_bias == nullptr ? 0 : args.logit_bias[expert];
      biases[i] = router.bias_of(expert);
    }
    const float4 sums = kInput == Input::own_gemm ? FewTokenGemm::receive(args, index)
                                                  : sum_of_parts(args, first_token * pitch + index);
    const float products[4] = {sums.x, sums.y, sums.z, sums.w};
    Elements<float, 4> logits;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      logits.at[i] = products[i] + logit_biases[i] + offsets[i];
      if (first + i == args.experts) router.take_gate(products[i]);
      if (first + i < args.experts) router.take(first + i, logits.at[i], biases[i]);
    }
    if (args.final_logits != nullptr) store_up_to_four(args.final_logits + row + first, logits, args.experts - first);
  }
  __syncthreads();
}

__device__ void take_few_logits(const RouteArgs& args, std::int64_t first_token, int tokens, int* shared) {
  const unsigned token = tokens == 1 ? 0 : threadIdx.x / args.experts;
  const int expert = threadIdx.x - token * args.experts;
  if (token < tokens && expert < args.experts) {
    const TokenRouter router(args, shared, token);
    router.take(expert, args.logits[first_token * args.experts + threadIdx.x], router.bias_of(expert));
  }
  __syncthreads();
}

// By the whole block, whose warp w routes token first_token + w. Returns what TokenRouter::route does.
template <Input kInput>
__device__ __forceinline__ int route_tokens(const RouteArgs& args, std::int64_t first_token, int tokens, int* shared) {
  const int warp = threadIdx.x / kWarpSize;
  if constexpr (kInput == Input::few_logits) {
    take_few_logits(args, first_token, tokens, shared);
  } else if constexpr (kInput != Input::logits) {
    take_products<kInput>(args, first_token, tokens, shared);
  }
  if (warp >= tokens) return -1;
  const TokenRouter router(args, shared, warp);
  if constexpr (kInput == Input::logits) router.load(args.logits + (first_token + warp) * args.experts);
  return router.route(first_token + warp);
}

// In both kernels the last `cast.rows` blocks each cast one token to fp8. Returns whether this block was one of them.
template <bool kCasts>
__device__ __forceinline__ bool cast_token(const QuantizeArgs& cast, int* shared) {
  if constexpr (kCasts) {
    const int token = static_cast<int>(blockIdx.x) - (static_cast<int>(gridDim.x) - cast.rows);
    if (token < 0) return false;
    wait_for_previous_kernel();
    cast_row(cast, token, shared);
  }
  return kCasts;
}

template <Input kInput, bool kCasts>
__global__ void __launch_bounds__((kInput == Input::few_logits ? kMostWarps : kRouteWarps) * kWarpSize)
    route_kernel(const __grid_constant__ RouteArgs args, const __grid_constant__ QuantizeArgs cast, int block_tokens) {
  extern __shared__ int shared[];
  allow_next_kernel();
  if (cast_token<kCasts>(cast, shared)) return;
  const int first_token = blockIdx.x * block_tokens;
  wait_for_previous_kernel();
  route_tokens<kInput>(args, first_token, min(block_tokens, args.tokens - first_token), shared);
}

// With so few pairs, comparing each with all takes far less code than a counting sort. Code that runs once costs by its
// length.
constexpr int kFewPairs = 40;

__device__ void sort_few_pairs(const SortPairsArgs& sort, const int* ids) {
  const int pairs = sort.tokens * sort.top_k;
  // Each expert, and one past the last, finds where its pairs begin; each pair where it lies.
#pragma unroll 1
  for (int index = threadIdx.x; index <= sort.experts + pairs; index += blockDim.x) {
    const int pair = index < pairs ? index : 0;
    const int expert = index < pairs ? ids[pair] : index - pairs;
    int position = 0;
#pragma unroll 4
    for (int other = 0; other < pairs; ++other) position += ids[other] < expert + (other < pair ? 1 : 0) ? 1 : 0;
    if (index >= pairs) {
      sort.offsets[expert] = position;
    } else {
      sort.slots[pair] = position;
      sort.sorted_pairs[position] = pair;
    }
  }
}

// Whether it asks for just what a layer needs.
bool has_few_pairs(const RouteArgs& args, const SortPairsArgs& sort) {
  return sort.tokens * sort.top_k <= kFewPairs && sort.first_expert == 0 &&
         sort.experts == args.experts + args.shared_experts && sort.offsets != nullptr && sort.slots != nullptr &&
         sort.sorted_pairs != nullptr && sort.valid_tokens == nullptr && sort.counts == nullptr &&
         sort.kept == nullptr && sort.sorted_tokens == nullptr && sort.sorted_experts == nullptr;
}

// Without `sort.experts` it only routes. The block that waits for the GEMM's blocks comes after them.
template <Input kInput, bool kCasts>
__global__ void __launch_bounds__((kInput == Input::own_gemm ? kMostFewTokens : kMostWarps) * kWarpSize)
    route_and_sort_kernel(const __grid_constant__ RouteArgs args, const __grid_constant__ SortPairsArgs sort,
                          const __grid_constant__ QuantizeArgs cast, bool few_pairs) {
  extern __shared__ int shared[];
  allow_next_kernel();
  if (cast_token<kCasts>(cast, shared)) return;
  if constexpr (kInput == Input::own_gemm) {
    if (blockIdx.x < FewTokenGemm::blocks(args)) return FewTokenGemm(args).run(reinterpret_cast<float*>(shared));
  }
  int* ids = shared + args.tokens * words_per_token(args);
  ChunkSorter sorter(sort, ids + args.tokens * args.choices());
  wait_for_previous_kernel();
  const int expert = route_tokens<kInput>(args, 0, args.tokens, shared);
  if (sort.experts == 0) return;
  if (expert >= 0) ids[threadIdx.x / kWarpSize * args.choices() + lane_index()] = expert;
  __syncthreads();
  few_pairs ? sort_few_pairs(sort, ids) : sorter.sort_alone(ids);
}

bool has_gemm(const RouteArgs& args) {
  return args.gemm.weights != nullptr;
}

bool has_valid_inputs(const RouteArgs& args) {
  const RouterGemm& gemm = args.gemm;
  if (has_gemm(args)) {
    return (gemm.type == DType::bf16 || gemm.type == DType::fp16) && gemm.hidden >= 1 && gemm.workspace != nullptr &&
           aligned_16(gemm.workspace) && args.products == nullptr;
  }
  if (args.products == nullptr) return args.logit_bias == nullptr && args.final_logits == nullptr && !args.shared_gate;
  return aligned_16(args.products) && args.product_parts >= 1 && args.product_parts <= RouteArgs::kMostProductParts;
}

bool is_valid(const RouteArgs& args) {
  if (args.tokens < 0 || args.top_k < 1 || args.shared_experts < 0 || args.choices() > kWarpSize) return false;
  if (args.experts < args.top_k || args.experts + args.shared_experts > kMaxSortedExperts) return false;
  if (!has_valid_inputs(args)) return false;
  if (!chooses_on_scores(args)) return true;
  return args.top_groups >= 1 && args.top_groups <= args.groups && args.experts % args.groups == 0 &&
         args.experts / args.groups * args.top_groups >= args.top_k;
}

bool casts_tokens(const RouteArgs& args, const QuantizeArgs& cast) {
  return cast.rows == 0 || (cast.rows == args.tokens && cast.valid());
}

Grid with_cast_blocks(Grid grid, const QuantizeArgs& cast) {
  if (cast.rows == 0) return grid;
  grid.blocks.x += cast.rows;
  grid.shared_bytes = std::max(grid.shared_bytes, RowCast::shared_bytes(cast.row));
  return grid;
}

template <Input kInput>
cudaError_t launch_many_blocks(const RouteArgs& args, const QuantizeArgs& cast, const Launch& launch) {
  const std::size_t token_bytes = words_per_token(args) * sizeof(int);
  const int warps = kInput == Input::few_logits
                        ? std::max(ceil_div(args.experts, kWarpSize), RowCast::warps_for(cast.row))
                        : std::clamp(static_cast<int>(launch.max_shared_bytes / token_bytes), 1, kRouteWarps);
  // While all blocks are resident, a token's products come sooner with a whole block to load them.
  const bool spread = kInput == Input::few_logits || (kInput == Input::products && args.tokens <= 8 * launch.sms);
  const int block_tokens = spread ? 1 : warps;
  const Grid grid{dim3(ceil_div(args.tokens, block_tokens)), dim3(warps * kWarpSize), block_tokens * token_bytes};
  return launch_kernel(cast.rows > 0 ? route_kernel<kInput, true> : route_kernel<kInput, false>,
                       with_cast_blocks(grid, cast), launch, args, cast, block_tokens);
}

std::size_t one_block_bytes(const RouteArgs& args, const SortPairsArgs& sort) {
  return sizeof(int) * args.tokens * (words_per_token(args) + args.choices()) + ChunkSorter::shared_bytes(sort.experts);
}

template <Input kInput>
cudaError_t launch_one_block(RouteArgs args, const SortPairsArgs& sort, const QuantizeArgs& cast,
                             const Launch& launch) {
  const int routing = kInput == Input::few_logits ? ceil_div(args.tokens * args.experts, kWarpSize) : 0;
  const int wanted =
      std::max({args.tokens, routing, ceil_div(sort.experts + 1 + kFewPairs, kWarpSize), RowCast::warps_for(cast.row)});
  Grid grid{1, dim3(std::min(wanted, kMostWarps) * kWarpSize), one_block_bytes(args, sort)};
  if constexpr (kInput == Input::own_gemm) {
    const int warps = std::clamp(wanted, FewTokenGemm::kLeastWarps, kMostFewTokens);
    args.product_parts = FewTokenGemm::parts(args, warps);
    grid = {dim3(FewTokenGemm::blocks(args) + 1), dim3(warps * kWarpSize),
            std::max(grid.shared_bytes, FewTokenGemm::shared_bytes(warps))};
  }
  return launch_kernel(cast.rows > 0 ? route_and_sort_kernel<kInput, true> : route_and_sort_kernel<kInput, false>,
                       with_cast_blocks(grid, cast), launch, args, sort, cast, has_few_pairs(args, sort));
}

// `sort` may be null.
cudaError_t launch_router(RouteArgs args, const SortPairsArgs* sort, const QuantizeArgs& cast, const Launch& launch) {
  const auto fits_block = [&](const SortPairsArgs& own, int most_tokens) {
    return args.tokens >= 1 && args.tokens <= most_tokens && one_block_bytes(args, own) <= launch.max_shared_bytes;
  };
  const bool sorts_too = sort != nullptr && fits_block(*sort, kMostWarps) && sort->source_ranks == 1 &&
                         sort->experts >= 1 && sort->experts <= args.experts + args.shared_experts;
  const SortPairsArgs own_sort = sorts_too ? *sort : SortPairsArgs{};
  cudaError_t error = cudaSuccess;
  if (has_gemm(args) && fits_block(own_sort, kMostFewTokens)) {
    error = launch_one_block<Input::own_gemm>(args, own_sort, cast, launch);
  } else if (args.tokens > 0) {
    if (has_gemm(args)) error = multiply_router(args, launch);
    if (error != cudaSuccess) return error;
    const bool products = args.products != nullptr;
    constexpr int kMostThreads = kMostWarps * kWarpSize;
    if (sorts_too) {
      auto* of_logits = args.tokens * args.experts <= kMostThreads ? launch_one_block<Input::few_logits>
                                                                   : launch_one_block<Input::logits>;
      error = (products ? launch_one_block<Input::products> : of_logits)(args, own_sort, cast, launch);
    } else {
      const bool few =
          args.experts <= kMostThreads && args.tokens <= std::min(kMostThreads / args.experts, 4) * launch.sms;
      auto* of_logits = few ? launch_many_blocks<Input::few_logits> : launch_many_blocks<Input::logits>;
      error = (products ? launch_many_blocks<Input::products> : of_logits)(args, cast, launch);
    }
  }
  return error == cudaSuccess && sort != nullptr && !sorts_too ? sort_pairs(*sort, launch) : error;
}

}  // namespace

cudaError_t route(const RouteArgs& args, const Launch& launch) {
  return route_and_cast(args, {}, launch);
}

cudaError_t route_and_cast(const RouteArgs& args, const QuantizeArgs& cast, const Launch& launch) {
  return is_valid(args) && casts_tokens(args, cast) ? launch_router(args, nullptr, cast, launch)
                                                    : cudaErrorInvalidValue;
}

cudaError_t route_and_sort(const RouteArgs& args, const SortPairsArgs& sort, const Launch& launch) {
  return route_and_sort(args, sort, {}, launch);
}

cudaError_t route_and_sort(const RouteArgs& args, const SortPairsArgs& sort, const QuantizeArgs& cast,
                           const Launch& launch) {
  if (!is_valid(args) || sort.ids != args.ids || sort.tokens != args.tokens || sort.top_k != args.choices() ||
      !casts_tokens(args, cast)) {
    return cudaErrorInvalidValue;
  }
  return launch_router(args, &sort, cast, launch);
}

}  // namespace moebench::kernels
