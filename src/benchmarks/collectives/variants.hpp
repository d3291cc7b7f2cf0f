// The ways to run a collective.
#pragma once

#include <vector>

#include "benchmarks/collectives/problem.hpp"

namespace moebench::collectives {

std::vector<Variant> cpu_collective_variants(const CollectiveShape& shape);
// `nodes` decides whether the hierarchical variant is offered.
std::vector<Variant> gpu_collective_variants(const CollectiveShape& shape, int nodes);
// Why a GPU cannot have NCCL's windows.
SkipReason windows_missing(Device& device);

}  // namespace moebench::collectives
