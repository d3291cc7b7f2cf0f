// The arithmetic of every GEMM's epilogue: a row's scale, the bias, then the activation.
#pragma once

#include "kernels/common/detail/vector.cuh"
#include "kernels/gemm/grouped_gemm.hpp"

namespace moebench::kernels {

// SiLU and the tanh form of GELU are both x times the sigmoid of an odd polynomial.
struct Gate {
  float linear;
  float cubic;

  __device__ __forceinline__ explicit Gate(const GemmShape& shape) {
    constexpr float kToBase2 = -1.4426950409F;
    const bool gelu = shape.activation == GemmActivation::geglu;
    linear = kToBase2 * (gelu ? 1.5957691216F : shape.glu.alpha);
    cubic = gelu ? linear * 0.044715F : 0.0F;
  }

  __device__ __forceinline__ float operator()(float x) const {
    float power;
    float sigmoid;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * fmaf(x * cubic, x, linear)));
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(sigmoid) : "f"(1.0F + power));
    return x * sigmoid;
  }
};

// Here and below the second half of `sums` holds the gates of the first. NaN stays NaN.
template <int kSums>
__device__ __forceinline__ void clamp_inputs(const GluForm& glu, float (&sums)[kSums]) {
  const float limit = glu.limit > 0 ? glu.limit : INFINITY;
#pragma unroll
  for (int i = 0; i < kSums; ++i) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(sums[i]) : "f"(limit));
    if (i >= kSums / 2) continue;
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(sums[i]) : "f"(-limit));
    sums[i] += glu.linear_offset;
  }
}

// The first half takes the results.
template <int kSums>
__device__ __forceinline__ void apply_gates(const Gate& gate, float (&sums)[kSums]) {
#pragma unroll
  for (int i = 0; i < kSums / 2; ++i) sums[i] *= gate(sums[kSums / 2 + i]);
}

template <int kSums>
__device__ __forceinline__ void activate_ungated(const GemmShape& shape, float (&sums)[kSums]) {
  if (shape.activation == GemmActivation::none) return;
  const bool squared = shape.activation == GemmActivation::relu2;
#pragma unroll
  for (float& sum : sums) sum = sum < 0.0F ? 0.0F : squared ? sum * sum : sum;
}

template <int kSums>
__device__ __forceinline__ void activate(const GemmShape& shape, float (&sums)[kSums]) {
  if (shape.gated()) {
    if (shape.glu.changes_inputs()) clamp_inputs(shape.glu, sums);
    apply_gates(Gate(shape), sums);
  } else {
    activate_ungated(shape, sums);
  }
}

__device__ __forceinline__ float2 unpack_as(DType type, unsigned word) {
  return type == DType::bf16 ? unpack_pair<bf16>(word) : unpack_pair<fp16>(word);
}

// An expert's bias, which must exist. Columns outside C get that of the nearest.
class BiasRow {
 public:
  __device__ __forceinline__ BiasRow(const GroupedGemmArgs& args, int expert)
      : args_(args),
        row_(static_cast<const std::uint16_t*>(args.bias) + std::int64_t{expert} * args.shape.weight_columns()) {}

  // `matrix` is 1 for the gates.
  __device__ __forceinline__ const std::uint16_t* address(int matrix, int column, int run = 1) const {
    return row_ + matrix * args_.shape.n + min(max(column, 0), args_.shape.n - run);
  }
  __device__ __forceinline__ float at(int matrix, int column) const {
    return unpack_as(args_.type, __ldg(address(matrix, column))).x;
  }

  // Of two neighbouring columns. kEven says that n and the column are even, and the bias aligned.
  template <bool kEven>
  __device__ __forceinline__ float2 pair_at(int matrix, int column) const {
    if constexpr (kEven) {
      return unpack_as(args_.type, __ldg(reinterpret_cast<const unsigned*>(address(matrix, column, 2))));
    } else {
      return {at(matrix, column), at(matrix, column + 1)};
    }
  }

 private:
  const GroupedGemmArgs& args_;
  const std::uint16_t* row_;
};

// Scales, biases and activates accumulators in the layout that mma.sync and wgmma share: a warp holds 16 rows from
// `first_row` on, and sums[4b + 2h + i] is row lane / 4 + 8h, column 8b + 2 (lane % 4) + i. kEven is BiasRow's.
template <bool kEven, typename Rows, int kSums>
__device__ __forceinline__ void activate_rows(const GroupedGemmArgs& args, const Rows& rows, int first_row,
                                              float (&sums)[kSums]) {
  if (args.pair_scales != nullptr) {
    const float scale[2] = {rows.scale[first_row + lane_index() / 4], rows.scale[first_row + lane_index() / 4 + 8]};
#pragma unroll
    for (int i = 0; i < kSums; ++i) sums[i] *= scale[i / 2 % 2];
  }
  if (args.bias != nullptr) {
    const BiasRow bias(args, rows.tile.expert);
    const int first_column = rows.tile.first_column + lane_index() % 4 * 2;
#pragma unroll
    for (int i = 0; i < kSums; i += 4) {
      const int gate = i >= kSums / 2 && args.shape.gated() ? 1 : 0;
      const float2 pair = bias.pair_at<kEven>(gate, first_column + 2 * i - gate * kSums);
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[i + j] += j % 2 == 0 ? pair.x : pair.y;
    }
  }
  activate(args.shape, sums);
}

}  // namespace moebench::kernels
