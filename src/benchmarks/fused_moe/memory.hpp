// The memory that a case takes on the first rank, which is the hungriest. No stage stands for the whole layer.
#pragma once

#include <optional>
#include <string>

#include "layer/backend.hpp"

namespace moebench::fused_moe {

// Of one set of its problem.
double problem_bytes(const LayerWorkload& workload, std::optional<Stage> stage);
// What that problem takes only once: the oracle's memory, an input before its cast, and weights before their repacking.
double passing_bytes(const LayerWorkload& workload, std::optional<Stage> stage);

// What a variant of the whole layer needs for the dense stages, and what our own needs in all.
double dense_workspace_bytes(const LayerWorkload& workload);
double layer_workspace_bytes(const LayerWorkload& workload, const LayerBackend& backend);

// The --shard-of with which the whole layer would fit.
std::string shard_advice(LayerWorkload workload, const LayerBackend& backend, double available_bytes);

}  // namespace moebench::fused_moe
