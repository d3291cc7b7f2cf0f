// Both GEMMs and the weighted sum of a layer, for so few pairs that each can read its expert's weights by itself. That
// needs no sort, and two launches.
#pragma once

#include <cstdint>

#include "kernels/gemm/grouped_gemm.hpp"

namespace moebench::kernels {

struct GemvExpertsArgs {
  // Their offsets and sorted pairs are not used. `first.a` has a row for each token, `first.c` gets a 16-bit row for
  // each pair, and `second.c` one for each token. With fp8, `first.c_scaling` says how the second GEMM casts its input.
  GroupedGemmArgs first;
  GroupedGemmArgs second;
  int tokens = 0;
  const std::int32_t* ids = nullptr;           // [tokens, top_k]; one that names no expert adds nothing
  const float* output_weights = nullptr;       // [tokens, top_k]; null for a plain sum
  const std::int32_t* valid_tokens = nullptr;  // optional: later tokens are neither read nor written
  const void* addend = nullptr;                // optional: [tokens, hidden], and a weight for each row
  const float* addend_weights = nullptr;
};

// Whether the weights have 16 bits or fp8, in rows that begin and end at multiples of 64 bytes. Others need more
// checks.
bool gemv_has_whole_steps(const GemmShape& shape);
// Whether the kernels can run these shapes. Both widths, and the place where a shard begins, must be multiples of 16.
// With 4-bit weights 8 is enough, and so it is for the gated width of 16-bit ones.
bool gemv_experts_fit(const GemmShape& first, const GemmShape& second, int top_k);
// And these operands.
bool gemv_experts_accept(const GemvExpertsArgs& args);

cudaError_t gemv_experts(const GemvExpertsArgs& args, const Launch& launch);

}  // namespace moebench::kernels
