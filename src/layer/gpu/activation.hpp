// The activation as a kernel of its own, for the unfused baseline.
#pragma once

#include <cstdint>

#include "kernels/common/dtype.hpp"
#include "kernels/common/launch.hpp"
#include "kernels/gemm/shape.hpp"

namespace moebench {

// Where a position of the sorted order lies when each expert's rows are padded.
struct PaddedPlace {
  std::int32_t row;
  std::int32_t expert;
  std::int32_t first_row;  // of its expert
  std::int32_t rows;       // of its expert, with the padding
};

struct ActivationArgs {
  DType type = DType::bf16;
  kernels::GemmShape shape;    // of the first GEMM, with exactly its rows
  const void* sums = nullptr;  // [rows, weight_columns]
  void* out = nullptr;         // [rows, n]
  // Optional: row r is first scaled by pair_scales[sorted_pairs[r]].
  const float* pair_scales = nullptr;
  const std::int32_t* sorted_pairs = nullptr;
  // Optional, [experts, weight_columns]: row r then gets that of places[r].expert.
  const void* bias = nullptr;
  const PaddedPlace* places = nullptr;
};
cudaError_t apply_activation(const ActivationArgs& args, const kernels::Launch& launch);

}  // namespace moebench
