// gemm-rs: the second grouped GEMM of a tensor-parallel layer, its weighted sum, and the reduce-scatter.
#pragma once

#include "harness/benchmark.hpp"

namespace moebench::gemm_rs {

Benchmark benchmark();

}  // namespace moebench::gemm_rs
