// What plug-ins see of the layer and of its two GEMMs.
#pragma once

#include <memory>

#include "harness/benchmark.hpp"
#include "layer/workload.hpp"

namespace moebench::fused_moe {

std::shared_ptr<const PluginPort> layer_port(const LayerWorkload& workload);
std::shared_ptr<const PluginPort> gemm_port(const LayerWorkload& workload, Stage gemm);

}  // namespace moebench::fused_moe
