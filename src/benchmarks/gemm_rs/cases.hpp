// From a shape to its case.
#pragma once

#include "benchmarks/gemm_rs/shape.hpp"
#include "harness/benchmark.hpp"

namespace moebench::gemm_rs {

Case gemm_rs_case(const Request& request, const GemmRsShape& shape);

}  // namespace moebench::gemm_rs
