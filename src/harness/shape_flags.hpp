// Flags, params and details that the benchmarks have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/benchmark.hpp"
#include "model/layer.hpp"
#include "model/routing.hpp"

namespace moebench {

// The layer flags, --tokens, --routing and --dtype, then `own`.
std::vector<Flag> shape_flags(const std::string& dtype_help, const std::vector<Flag>& own = {});

// Whether a flag gave any part of the shape; without one, a benchmark runs its default sweep.
bool has_shape(const Arguments& arguments);

// The layers of a default sweep. Flags that change the layer start from the first alone, which loses its name.
std::vector<Layer> fallback_layers(const Arguments& arguments, std::vector<Layer> sweep);

// --tokens. 0 is allowed only where `least` says so.
std::vector<std::int64_t> tokens_from(const Arguments& arguments, std::vector<std::int64_t> fallback,
                                      std::int64_t least = 1);
Routing routing_from(const Arguments& arguments);

Flag shard_of_flag();
// Throws an InputError where there are several ranks.
std::optional<int> shard_of_from(const Request& request, int most = 4096);

// {"model": name} for a layer that has a name, then `rest`.
Fields layer_params(const Layer& layer, const Fields& rest);

// Adds `assumed` to a case's details, if the layer's config left something open.
void add_assumed(const Layer& layer, Fields& details);

// routing, active_experts and max_over_mean.
Fields routing_details(const Routing& routing, const RoutingSummary& summary);

}  // namespace moebench
