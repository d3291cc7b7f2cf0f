// What the cases of a workload say of it.
#pragma once

#include "harness/benchmark.hpp"
#include "layer/workload.hpp"

namespace moebench {

Fields workload_params(const LayerWorkload& workload);
// Why the layer cannot be dealt to so many ranks; nothing if it can.
SkipReason why_impossible(const LayerWorkload& workload);

}  // namespace moebench
