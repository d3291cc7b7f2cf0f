// What the wrappers of cuBLAS and cuBLASLt share. Both libraries are column-major, so they are asked for the transpose:
// C' [n, rows] = op(weights) x A' [k, rows].
#pragma once

#include "runtime/gpu/cublas.hpp"
#include "runtime/gpu/cublas_api.hpp"

namespace moebench {

constexpr std::int64_t kCublasWorkspaceBytes = std::int64_t{32} << 20;  // NVIDIA's advice for Hopper

inline void check_cublas(cublasStatus_t status, const char* what) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory("{}: out of GPU memory", what);
  if (status != CUBLAS_STATUS_SUCCESS) throw RunError("{} failed: {}", what, cublasGetStatusString(status));
}

inline cudaDataType cublas_type(DType type) {
  if (type == DType::fp8) return CUDA_R_8F_E4M3;
  if (type == DType::fp32) return CUDA_R_32F;
  return type == DType::bf16 ? CUDA_R_16BF : CUDA_R_16F;
}

inline DType operand_type(const ExpertGemms& gemms) {
  return gemms.fp8() ? DType::fp8 : gemms.type;
}

inline cublasOperation_t weight_operation(const ExpertGemms& gemms) {
  return gemms.order == kernels::WeightOrder::nk ? CUBLAS_OP_T : CUBLAS_OP_N;
}

inline std::int64_t weight_pitch(const ExpertGemms& gemms) {
  return gemms.order == kernels::WeightOrder::nk ? gemms.k : gemms.n;
}

// An expert that has rows.
struct ExpertPart {
  std::int64_t rows;
  std::int64_t a_bytes;  // before its part of each operand
  std::int64_t weight_bytes;
  std::int64_t c_bytes;
  std::int64_t a_scales;  // before its own; 0 without fp8
  std::int64_t weight_scales;
  std::int64_t bias_bytes;

  GemmOperands of(const GemmOperands& all) const {
    return {static_cast<const char*>(all.a) + a_bytes, static_cast<const char*>(all.weights) + weight_bytes,
            static_cast<char*>(all.c) + c_bytes,       all.a_scales + a_scales,
            all.weight_scales + weight_scales,         static_cast<const char*>(all.bias) + bias_bytes};
  }
};

inline std::vector<ExpertPart> expert_parts(const ExpertGemms& gemms) {
  const std::int64_t size = size_of(operand_type(gemms));
  std::vector<ExpertPart> parts;
  std::int64_t row = 0;
  for (std::int64_t expert = 0; expert < std::ssize(gemms.rows); row += gemms.rows[expert++]) {
    if (gemms.rows[expert] == 0) continue;
    parts.push_back({gemms.rows[expert], row * gemms.k * size, expert * gemms.n * gemms.k * size,
                     row * gemms.n * size_of(gemms.output_type()), gemms.fp8() ? row * gemms.row_scales() : 0,
                     gemms.fp8() ? expert * gemms.expert_scales() : 0,
                     gemms.bias_rows.empty() ? 0 : gemms.bias_rows[expert] * gemms.n * size_of(gemms.type)});
  }
  return parts;
}

}  // namespace moebench
