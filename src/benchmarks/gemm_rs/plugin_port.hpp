// What plug-ins see of the second GEMM with its reduce-scatter.
#pragma once

#include <memory>

#include "benchmarks/gemm_rs/shape.hpp"
#include "harness/benchmark.hpp"

namespace moebench::gemm_rs {

std::shared_ptr<const PluginPort> plugin_port(const GemmRsShape& shape);

}  // namespace moebench::gemm_rs
