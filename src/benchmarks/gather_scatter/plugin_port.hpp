// What plug-ins see of a gather or a scatter.
#pragma once

#include <memory>

#include "harness/benchmark.hpp"

namespace moebench::gather_scatter {

std::shared_ptr<const PluginPort> plugin_port();

}  // namespace moebench::gather_scatter
