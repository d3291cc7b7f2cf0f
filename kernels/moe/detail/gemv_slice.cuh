// A warp's part of a matrix-vector product: 16 weight rows, over a slice of k.
//
// The weights go from global memory straight into the operand a of mma.sync. In each step, the four lanes of a row load
// 64 bytes of it, and take the same bytes of the vector. A lane's first and third word count as the upper row of a, and
// the others as the lower. So even columns of b get the first and third words of the vector, odd ones the others, and
// the product is the upper row's even column plus the lower row's odd one.
#pragma once

#include "kernels/gemm/detail/fp8_scales.cuh"
#include "kernels/gemm/detail/mma.cuh"

namespace moebench::kernels {

constexpr int kGemvStepBytes = 64;

// Over each run of kLanes lanes.
template <int kLanes>
__device__ __forceinline__ float2 sum_of_lanes(float2 own) {
#pragma unroll
  for (int distance = 1; distance < kLanes; distance *= 2) {
    own = {own.x + __shfl_xor_sync(kAllLanes, own.x, distance), own.y + __shfl_xor_sync(kAllLanes, own.y, distance)};
  }
  return own;
}

// A lane has two rows: lane / 4 of the upper eight, and of the lower eight. Those are the gates, if there are any.
//
// Steps end where blocks of scales do. With kRagged a row may begin and end inside a step, at any multiple of 16 bytes.
template <typename T, bool kRagged>
class GemvSlice {
 public:
  static constexpr bool kFp8 = std::is_same_v<T, e4m3>;
  static constexpr bool kPacked = false;
  static constexpr int kRows = 16;
  static constexpr int kLanesPerResult = 4;            // that get the same two sums
  static constexpr int kSecondColumn = 8;              // from the first, without gates
  static constexpr int kStepsInFlight = kFp8 ? 2 : 4;  // that the registers hold

  __host__ __device__ static int steps(const GemmShape& shape) {
    const int row_bytes = shape.k * static_cast<int>(sizeof(T));
    return kRagged ? ceil_div(lead(shape) + row_bytes, kGemvStepBytes) : row_bytes / kGemvStepBytes;
  }
  __host__ __device__ static std::int64_t expert_bytes(const GemmShape& shape) {
    return std::int64_t{shape.n} * shape.k * sizeof(T);
  }
  // From one result's first column to the next one's.
  __device__ static constexpr int column_step(bool /*gated*/) { return 1; }

  // Each slice but the last has `share` steps.
  __device__ __forceinline__ GemvSlice(const GroupedGemmArgs& args, int first_column, int slice, int share)
      : shape_(args.shape), first_column_(first_column), step_(slice * share) {
    const int row_bytes = shape_.k * static_cast<int>(sizeof(T));
    const int first_byte = step_ * kGemvStepBytes + lane_index() % 4 * kVectorBytes - lead(shape_);
    end_ = min(step_ + share, steps(shape_));
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const std::int64_t row = matrix_of(half) * shape_.n + column_of(half);
      rows_[half] = static_cast<const char*>(args.weights) + row * row_bytes + first_byte;
      if constexpr (kFp8) row_scales_[half] = weight_scales_of(args, 0, matrix_of(half), column_of(half));
    }
    if constexpr (kFp8) expert_scales_ = weight_scales_of(args, 1, 0, 0) - weight_scales_of(args, 0, 0, 0);
  }

  // Starts the first loads. A negative expert has no weights.
  __device__ __forceinline__ void start(int expert) {
    if (expert < 0) end_ = 0;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      rows_[half] += std::int64_t{expert} * shape_.weight_columns() * (shape_.k * static_cast<int>(sizeof(T)));
      if constexpr (kFp8) row_scales_[half] += std::int64_t{expert} * expert_scales_;
    }
    load();
  }

  // `vector` is a row of A in shared memory. Returns the sums of the lane's two rows.
  __device__ __forceinline__ float2 multiply(const std::byte* vector) {
    float sums[2][4] = {};
#pragma unroll 1
    while (step_ < end_) {
#pragma unroll
      for (int i = 0; i < kStepsInFlight; ++i) {
        if (i == 0 || step_ + i < end_) add_step(sums, i, vector);
      }
      step_ += kStepsInFlight;
      load();
    }
    const float2 own{sums[0][0] + sums[0][3], sums[1][0] + sums[1][3]};
    return kFp8 ? sum_of_lanes<4>(own) : own;
  }

 private:
  __host__ __device__ static int lead(const GemmShape& shape) {
    return kRagged ? shape.k_offset % kGemvStepBytes : 0;
  }
  // Whether the lane's bytes of a step lie in the row.
  __device__ __forceinline__ bool inside(int step) const {
    const unsigned byte = step * kGemvStepBytes + lane_index() % 4 * kVectorBytes - lead(shape_);
    return !kRagged || byte < shape_.k * sizeof(T);
  }

  __device__ __forceinline__ int matrix_of(int half) const {
    return shape_.gated() ? half : 0;
  }
  __device__ __forceinline__ int column_of(int half) const {
    return first_column_ + lane_index() / 4 + (half - matrix_of(half)) * 8;
  }

  // With fp8, lane i of a row's four scales and adds step i of those in flight.
  __device__ __forceinline__ int own_scale() const {
    const unsigned column = (step_ + lane_index() % 4) * kGemvStepBytes + shape_.k_offset - lead(shape_);
    return scales_by_block(shape_) ? column / Fp8Row::kBlock : 0;
  }

  __device__ __forceinline__ void load() {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (kFp8 && step_ + lane_index() % 4 < end_) scales_[half] = __ldg(row_scales_[half] + own_scale());
#pragma unroll
      for (int i = 0; i < kStepsInFlight; ++i) {
        load_16<!kFp8>(weights_[i][half], rows_[half] + i * kGemvStepBytes, policy_,
                       step_ + i < end_ && inside(step_ + i));
      }
      rows_[half] += kStepsInFlight * kGemvStepBytes;
    }
  }

  __device__ __forceinline__ void add_step(float (&sums)[2][4], int i, const std::byte* vector) const {
    const auto* words = reinterpret_cast<const unsigned*>(vector + (step_ + i) * kGemvStepBytes - lead(shape_)) +
                        lane_index() % 4 * 4 + lane_index() / 4 % 2;
    const auto word = [&](int index) { return inside(step_ + i) ? words[index] : 0; };
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if constexpr (kFp8) {
        float part[4] = {};
        Fp8Fragment(weights_[i][half]).multiply(part, widen(word(0)), widen(word(2)));
        if (lane_index() % 4 != i) continue;
        const float scale = reinterpret_cast<const float*>(vector + shape_.a_row().scales_at())[own_scale()];
        sums[half][0] = fmaf(part[0] + part[3], scale * scales_[half], sums[half][0]);
      } else {
        mma<T>(sums[half], weights_[i][half], word(0), word(2));
      }
    }
  }

  const GemmShape& shape_;
  int first_column_;
  std::uint64_t policy_ = read_once_policy();
  int step_;
  int end_;
  const char* rows_[2];
  const float* row_scales_[2];
  int expert_scales_;
  uint4 weights_[kStepsInFlight][2] = {};
  float scales_[2];
};

}  // namespace moebench::kernels
