// The router's GEMM for few tokens, by further blocks of the router's own launch.
//
// A block multiplies 16 rows of the weights by all tokens, over one part of k. Its warps load the tensor cores'
// operands straight from memory; both take k in the same other order, which a sum cannot tell.
//
// Invariant: a word of the products is zero until its block has written it, and never zero afterwards. So the block
// that routes needs no flag: it reads each word until it is not zero, and zeroes it for the next call. No other block
// waits.
#pragma once

#include <algorithm>

#include "kernels/common/detail/launch.cuh"
#include "kernels/gemm/detail/mma.cuh"
#include "kernels/routing/detail/operand.cuh"
#include "kernels/routing/detail/router_gemm.hpp"

namespace moebench::kernels {

class FewTokenGemm {
 public:
  static constexpr int kRows = 16;
  static constexpr int kLeastWarps = 8;

  static int parts(const RouteArgs& args, int warps) {
    return std::min(ceil_div(args.gemm.hidden, warps * kWarpDepth), RouteArgs::kMostProductParts);
  }
  MOEBENCH_HOST_DEVICE static int blocks(const RouteArgs& args) { return row_tiles(args) * args.product_parts; }
  static std::size_t shared_bytes(int warps) { return sizeof(float) * warps * kMostFewTokens * kRows; }

  // `args.products` is the workspace.
  __device__ explicit FewTokenGemm(const RouteArgs& args)
      : args_(args), part_(blockIdx.x / row_tiles(args)), first_row_(blockIdx.x % row_tiles(args) * kRows) {}

  __device__ void run(float* shared) const {
    for (int k = first_k(); threadIdx.x < kRows && k < args_.gemm.hidden; k += k_stride()) {
      prefetch_to_l2(weight_row(threadIdx.x) + k, 2 * min(k_stride() / args_.product_parts, args_.gemm.hidden - k));
    }
    wait_for_previous_kernel();
    float sums[kGroups][4] = {};
    if (has_aligned_rows(args_.gemm)) {
      multiply<true, kWarpDepth / kLoadDepth>(sums);
    } else {
      multiply<false, 1>(sums);
    }
    publish(sums, shared);
    for (const RouterGemm::Span& span : args_.gemm.read_later) {
      prefetch_by_blocks(span.start, min(span.bytes, std::size_t{kMostPrefetchedBytes}), blocks(args_));
    }
  }

  // The sum of the parts of four products, once they have come.
  __device__ static float4 receive(const RouteArgs& args, std::int64_t index) {
    constexpr unsigned kMostPolls = 1U << 24;  // several seconds
    const auto part = [&](int which) { return product(args, which, index); };
    uint4 parts[RouteArgs::kMostProductParts];
    for (unsigned polls = 0, least = 0; least == 0; ++polls) {
      if (polls == kMostPolls) __trap();
#pragma unroll
      for (int i = 0; i < RouteArgs::kMostProductParts; ++i) {
        parts[i] = {kNegativeZero, kNegativeZero, kNegativeZero, kNegativeZero};
        if (i >= args.product_parts) continue;
        asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(parts[i].x), "=r"(parts[i].y), "=r"(parts[i].z), "=r"(parts[i].w)
                     : "l"(part(i))
                     : "memory");
      }
      least = UINT_MAX;
#pragma unroll
      for (const uint4& words : parts) least = min(least, min(min(words.x, words.y), min(words.z, words.w)));
    }
    Floats<float> sums{};
#pragma unroll
    for (int i = 0; i < RouteArgs::kMostProductParts; ++i) {
      sums.add(parts[i]);
      if (i < args.product_parts) *reinterpret_cast<uint4*>(part(i)) = {};
    }
    return {sums.at[0], sums.at[1], sums.at[2], sums.at[3]};
  }

 private:
  static constexpr int kLoadDepth = 32;  // of k in one load of a warp
  static constexpr int kWarpDepth = 128;
  static constexpr int kGroups = kMostFewTokens / 8;
  static constexpr std::size_t kMostPrefetchedBytes = 4 << 20;  // about what comes while one block routes
  static constexpr unsigned kNegativeZero = 0x80000000U;

  MOEBENCH_HOST_DEVICE static int row_tiles(const RouteArgs& args) {
    return ceil_div(args.product_pitch(), kRows);
  }
  __device__ static float* product(const RouteArgs& args, int part, std::int64_t index) {
    return static_cast<float*>(args.gemm.workspace) + part * args.tokens * args.product_pitch() + index;
  }

  __device__ int first_k() const {
    return (part_ * blockDim.x + threadIdx.x) / kWarpSize * kWarpDepth;
  }
  __device__ int k_stride() const {
    return args_.product_parts * (blockDim.x / kWarpSize) * kWarpDepth;
  }
  // Rows past the last repeat it.
  __device__ const std::uint16_t* weight_row(int row) const {
    return operand_row(args_.gemm, args_.gemm.weights, min(first_row_ + row, args_.product_columns() - 1));
  }

  template <bool kAligned, int kInFlight>
  __device__ __forceinline__ void multiply(float (&sums)[kGroups][4]) const {
    const RouterGemm& gemm = args_.gemm;
    const int row = lane_index() / 4;
    for (int first = first_k(); first < gemm.hidden; first += k_stride()) {
#pragma unroll 1
      for (int start = first; start < first + kWarpDepth; start += kInFlight * kLoadDepth) {
        uint4 upper[kInFlight], lower[kInFlight], tokens[kInFlight][kGroups];
#pragma unroll
        for (int i = 0; i < kInFlight; ++i) {
          const int k = start + i * kLoadDepth + lane_index() % 4 * 8;
#pragma unroll
          for (int group = 0; group < kGroups; ++group) {
            const int token = group * 8 + row;
            tokens[i][group] =
                token < args_.tokens ? load_eight<kAligned>(gemm, operand_row(gemm, gemm.x, token), k) : uint4{};
          }
          upper[i] = load_eight<kAligned>(gemm, weight_row(row), k);
          lower[i] = load_eight<kAligned>(gemm, weight_row(row + 8), k);
        }
        const auto add = [&](auto zero) {
#pragma unroll
          for (int i = 0; i < kInFlight * kGroups; ++i) {
            const uint4 &a = upper[i / kGroups], &b = lower[i / kGroups], &x = tokens[i / kGroups][i % kGroups];
            mma<decltype(zero)>(sums[i % kGroups], {a.x, b.x, a.y, b.y}, x.x, x.y);
            mma<decltype(zero)>(sums[i % kGroups], {a.z, b.z, a.w, b.w}, x.z, x.w);
          }
        };
        gemm.type == DType::bf16 ? add(bf16{}) : add(fp16{});
      }
    }
  }

  // Adds the warps' sums in their order. `shared` is [warp][token][row].
  __device__ void publish(const float (&sums)[kGroups][4], float* shared) const {
    constexpr int kPerWarp = kMostFewTokens * kRows;
    float* own = shared + threadIdx.x / kWarpSize * kPerWarp + lane_index() % 4 * 2 * kRows + lane_index() / 4;
#pragma unroll
    for (int i = 0; i < 4 * kGroups; ++i) own[(i / 4 * 8 + i % 2) * kRows + i % 4 / 2 * 8] = sums[i / 4][i % 4];
    __syncthreads();
    static_assert(kPerWarp <= kLeastWarps * kWarpSize);
    const int token = threadIdx.x / kRows;
    const int column = first_row_ + threadIdx.x % kRows;
    if (token >= args_.tokens || column >= args_.product_pitch()) return;
    float sum = 0;
#pragma unroll 8
    for (unsigned warp = 0; warp < blockDim.x / kWarpSize; ++warp) sum += shared[warp * kPerWarp + threadIdx.x];
    const unsigned bits = __float_as_uint(sum);
    asm volatile(
        "st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(product(args_, part_, token * args_.product_pitch() + column)),
        "r"(bits == 0 ? kNegativeZero : bits)
        : "memory");
  }

  const RouteArgs& args_;
  int part_;
  int first_row_;
};

}  // namespace moebench::kernels
