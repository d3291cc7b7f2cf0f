// allreduce_norm: from the flags to its cases, and its variants.
#pragma once

#include <vector>

#include "benchmarks/collectives/norm_problem.hpp"

namespace moebench::collectives {

constexpr const char* kNormOp = "allreduce_norm";

Flag norm_cast_flag();
std::vector<Case> norm_cases(const Request& request);

std::vector<Variant> cpu_norm_variants();
std::vector<Variant> gpu_norm_variants(const NormShape& shape, int nodes);

}  // namespace moebench::collectives
