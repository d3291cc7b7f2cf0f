// What the order of the shards lets ag-gemm hide.
#pragma once

#include <cstdint>
#include <vector>

#include "benchmarks/ag_gemm/shape.hpp"
#include "cost/ag_gemm.hpp"
#include "layer/overlap.hpp"

namespace moebench::ag_gemm {

// The share of the pairs whose tiles can run after each step, on rank 0 of a node. It has its own shard at step 0, and
// gets the others from the last to the second.
std::vector<double> rows_ready_by_step(const AgGemmShape& shape, const std::vector<std::int32_t>& ids);

// `work` is each rank's.
OverlapForm overlap_form(const Request& request, const AgGemmShape& shape, const std::vector<AgGemmWork>& work);

}  // namespace moebench::ag_gemm
