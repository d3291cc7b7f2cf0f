// Latency and bandwidth between each two ranks, one pair at a time.
#pragma once

#include "harness/benchmark.hpp"

namespace moebench::links {

Benchmark benchmark();

}  // namespace moebench::links
