// out[t] = rows[t] / sqrt(mean of rows[t]^2 + epsilon) x weights, worked out in fp32 and rounded once.
#pragma once

#include "kernels/common/dtype.hpp"
#include "kernels/common/launch.hpp"

namespace moebench::kernels {

struct RmsNormArgs {
  DType type = DType::bf16;       // bf16 or fp16
  const void* rows = nullptr;     // [tokens, width]
  const void* weights = nullptr;  // [width]
  void* out = nullptr;            // [tokens, width]; may be `rows`
  int tokens = 0;
  int width = 0;
  float epsilon = 1e-6F;
};

cudaError_t rms_norm(const RmsNormArgs& args, const Launch& launch);

}  // namespace moebench::kernels
