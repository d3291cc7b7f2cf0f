// What the baselines run around cuBLASLt when the weights are quantised.
#pragma once

#include <cstdint>

#include "layer/checkpoint.hpp"
#include "layer/gpu/activation.hpp"

namespace moebench {

struct ExpandArgs {
  Checkpoint layout;
  WeightPointers checkpoint;
  const std::int32_t* experts = nullptr;  // [count], counted from the slice's first; null for the first `count`
  int count = 0;
  void* out = nullptr;  // [count, layout.rows(), the slice's columns], in the layer's type
};
cudaError_t expand_weights(const ExpandArgs& args, const kernels::Launch& launch);

// An fp8 A as ExpertGemms describes it. A row has `source.offset` zeros before its values and zeros after them. The
// source's columns and offset are multiples of 8. Rows that only pad are not written.
struct PaddedFp8Rows {
  kernels::Fp8Row source;
  const PaddedPlace* places = nullptr;
  int positions = 0;
  int pitch = 0;
  std::uint8_t* values = nullptr;
  float* scales = nullptr;
};

// The arrays of a sort by expert.
struct SortedOrder {
  const std::int32_t* tokens = nullptr;  // null where each position is its token
  const std::int32_t* pairs = nullptr;
  std::int32_t* positions = nullptr;  // optional; each becomes its padded row
};
// Copies each position's token from `x`, whose rows are cast and have an offset that is a multiple of 8.
cudaError_t gather_fp8(const void* x, int x_pitch, const SortedOrder& order, const PaddedFp8Rows& into,
                       const kernels::Launch& launch);

struct CastActivationArgs {
  ActivationArgs activation;  // the rows of its sums are padded, and `out` is not used
  kernels::Fp8Scaling scaling;
  // For fp8-tensor, [experts, 4]: the scale that all sums have, and then the one that the gates should have had.
  const float* tensor_scales = nullptr;
};
cudaError_t activate_to_fp8(const CastActivationArgs& args, const PaddedFp8Rows& into, const kernels::Launch& launch);

}  // namespace moebench
