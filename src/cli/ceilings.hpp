// `info --measure`: the same plain copy and dense GEMM on every rank, and the GPUs that are slow at them.
#pragma once

#include <vector>

#include "harness/job.hpp"

namespace moebench {

// The benchmarks of `list`, changed so that each rank has a whole GPU's work however many ranks there are.
std::vector<Benchmark> with_whole_work_on_each_rank(std::vector<Benchmark> list);

// `benchmarks` come from the function above, and must outlive the job.
void plan_ceilings(const std::vector<Benchmark>& benchmarks, Job& job);

}  // namespace moebench
