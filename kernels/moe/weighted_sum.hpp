// The last step of a layer: out[t] = sum over j of weights[t, j] * rows[slots[t, j]], plus a shared expert's row.
#pragma once

#include <cstdint>

#include "kernels/common/dtype.hpp"
#include "kernels/common/launch.hpp"

namespace moebench::kernels {

struct WeightedSumArgs {
  DType dtype = DType::bf16;                   // bf16 or fp16
  const void* rows = nullptr;                  // [., hidden]
  const float* weights = nullptr;              // [tokens, top_k]; null for a plain sum
  const std::int32_t* slots = nullptr;         // [tokens, top_k]; the row of each pair; a negative one adds nothing
  const std::int32_t* valid_tokens = nullptr;  // optional: later tokens are neither read nor written
  void* out = nullptr;                         // [tokens, hidden]
  std::int64_t tokens = 0;
  int top_k = 0;
  int hidden = 0;
  // The previous kernel of the stream is a streaming GEMM, so all but `rows` and `addend` may be read before it has
  // ended.
  bool chained = false;
  // Optional: [tokens, hidden], and a weight for each of its rows. With an addend, null `slots` stand for 0, 1, 2, ...
  const void* addend = nullptr;
  const float* addend_weights = nullptr;
  // Of the matrices that `out` and `addend` are a band of; 0 for `hidden`.
  int out_columns = 0;
  int addend_columns = 0;
  // Promises that no row is used twice, here or later. The rows may then leave the L2 without being written to HBM, and
  // their memory holds anything afterwards.
  bool consumes_rows = false;
};

// Adds in fp32, in the order of j, and rounds once.
cudaError_t weighted_sum(const WeightedSumArgs& args, const Launch& launch);

}  // namespace moebench::kernels
