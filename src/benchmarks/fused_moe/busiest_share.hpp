// The `layer` case of the rank that a parallel layout keeps longest, for one process to run.
#pragma once

#include <cstdint>

#include "harness/benchmark.hpp"
#include "model/layer.hpp"
#include "model/routing.hpp"

namespace moebench::fused_moe {

// The experts are dealt to `ep` groups, and their width and the shared experts' to the `tp` ranks of each.
struct SplitLayer {
  Layer layer;
  int tp = 1;
  int ep = 1;
  std::int64_t tokens = 0;  // of all ranks
  Routing routing;
  Hardware hardware;  // by whose ceilings a rank is busiest
};

struct ShareCase {
  Case definition;  // with our kernel alone
  std::uint64_t seed = 0;
};

// How busy the busiest rank is depends on the draw of the routing. Of `draws` seeds, this takes the most typical.
ShareCase busiest_share(const SplitLayer& split, std::int64_t draws, bool gpu);

}  // namespace moebench::fused_moe
