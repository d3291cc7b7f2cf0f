// The libraries that carry the messages.
#pragma once

#include "benchmarks/links/problem.hpp"

namespace moebench::links {

Variant mpi_variant();
Variant nccl_variant();

}  // namespace moebench::links
