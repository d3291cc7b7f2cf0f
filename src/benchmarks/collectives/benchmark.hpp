// The benchmarks of the collectives.
#pragma once

#include "harness/benchmark.hpp"

namespace moebench::collectives {

Benchmark allreduce_benchmark();
Benchmark reduce_scatter_benchmark();
Benchmark all_gather_benchmark();
Benchmark all_to_all_benchmark();

}  // namespace moebench::collectives
