// A rank's main thread spins while it waits for the GPU or for MPI. Where it is bound to one core, as mpirun binds up
// to two ranks, a thread that works beside it gets half of that core, and the times grow.
#pragma once

#include <string>
#include <vector>

#include "harness/plan.hpp"

namespace moebench {

// Collective. Names the ranks that are bound so while some case needs such a thread; empty if there is none.
std::string warning_of_binding(const World& world, const std::vector<PlannedCase>& cases, bool gpu);

}  // namespace moebench
