// What plug-ins see of dispatch and combine. Another library has layouts of its own, so it is asked only for the right
// rows in each bin, in any order, and may copy them out of its buffers untimed.
#pragma once

#include <memory>

#include "benchmarks/dispatch_combine/workload.hpp"
#include "harness/benchmark.hpp"

namespace moebench::dispatch_combine {

// For whole calls. `bin_rows` is the room in each bin.
std::shared_ptr<const PluginPort> plugin_port(const ExchangeShape& shape, ExchangeOp op, std::int64_t bin_rows);

}  // namespace moebench::dispatch_combine
