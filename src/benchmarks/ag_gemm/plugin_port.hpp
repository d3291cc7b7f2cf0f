// What plug-ins see of the all-gather with its grouped GEMM.
#pragma once

#include <memory>

#include "benchmarks/ag_gemm/shape.hpp"
#include "harness/benchmark.hpp"

namespace moebench::ag_gemm {

std::shared_ptr<const PluginPort> plugin_port(const AgGemmShape& shape);

}  // namespace moebench::ag_gemm
