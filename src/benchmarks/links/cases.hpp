// From a pair of ranks and a size to its Case.
#pragma once

#include "benchmarks/links/problem.hpp"

namespace moebench::links {

Case link_case(const Request& request, const LinkShape& shape);

}  // namespace moebench::links
