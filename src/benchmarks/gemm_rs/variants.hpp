// The variants of gemm-rs.
#pragma once

#include <string>
#include <vector>

#include "benchmarks/gemm_rs/problem.hpp"
#include "layer/overlap.hpp"

namespace moebench::gemm_rs {

// With kOverlappedVariant, those that the overlap is worked out from.
inline const std::string kSequentialVariant = "sequential";
inline const std::string kScatterVariant = "reduce-scatter";
// The baseline that expands 4-bit weights in each call.
inline const std::string kExpandingVariant = "expand-cublaslt";

std::vector<Variant> cpu_gemm_rs_variants();
std::vector<Variant> gpu_gemm_rs_variants(const GemmRsShape& shape, int nodes);

}  // namespace moebench::gemm_rs
