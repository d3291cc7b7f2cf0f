// What plug-ins see of the shuffling operators.
#pragma once

#include <memory>

#include "benchmarks/shuffling/block_problem.hpp"
#include "benchmarks/shuffling/problem.hpp"

namespace moebench::shuffling {

std::shared_ptr<const PluginPort> plugin_port(const IndexShape& shape);
std::shared_ptr<const PluginPort> plugin_port(const BlockShape& shape);

}  // namespace moebench::shuffling
