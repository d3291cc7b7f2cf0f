// The context of a result file: what a reader needs to know in order to trust or repeat a run.
#pragma once

#include "results/record.hpp"
#include "runtime/device.hpp"

namespace moebench {

// Collective.
std::vector<RankSite> sites_of_ranks(const Device& device);

// `facts` come first. `device` is null for a dry run. The sites are left empty.
Context describe_run(Fields facts, const World& world, const Device* device, const Hardware& hardware);

}  // namespace moebench
