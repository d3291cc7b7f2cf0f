// The variants of ag-gemm's two operators.
#pragma once

#include <string>
#include <vector>

#include "benchmarks/ag_gemm/problem.hpp"
#include "benchmarks/ag_gemm/sort_problem.hpp"
#include "layer/overlap.hpp"

namespace moebench::ag_gemm {

// With kOverlappedVariant, those that the overlap is worked out from.
inline const std::string kSequentialVariant = "persistent";
inline const std::string kAllGatherVariant = "all-gather";
// The baseline that expands 4-bit weights in each call.
inline const std::string kExpandingVariant = "expand-cublaslt";

// Without either, the heuristic picks.
struct TacticChoice {
  std::vector<std::string> forced;  // with several, each is a variant of its own
  bool autotune = false;
};

std::vector<Variant> cpu_ag_gemm_variants(const AgGemmShape& shape);
std::vector<Variant> cpu_pair_sort_variants();

// Throws an InputError for an unknown tactic.
std::vector<Variant> gpu_ag_gemm_variants(const AgGemmShape& shape, int nodes, const TacticChoice& tactics);
std::vector<Variant> cublas_ag_gemm_variants(const AgGemmShape& shape);
std::vector<Variant> gpu_pair_sort_variants();

}  // namespace moebench::ag_gemm
