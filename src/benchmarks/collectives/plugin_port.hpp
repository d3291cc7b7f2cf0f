// What plug-ins see of a collective.
#pragma once

#include <memory>

#include "benchmarks/collectives/norm_problem.hpp"
#include "benchmarks/collectives/problem.hpp"

namespace moebench::collectives {

std::shared_ptr<const PluginPort> plugin_port(const CollectiveShape& shape);
std::shared_ptr<const PluginPort> plugin_port(const NormShape& shape);

}  // namespace moebench::collectives
