// From a shape to its case.
#pragma once

#include "benchmarks/collectives/problem.hpp"

namespace moebench::collectives {

// `params` are those that gave the size, if it was not given in elements.
Case collective_case(const Request& request, const CollectiveShape& shape, Fields params);

}  // namespace moebench::collectives
