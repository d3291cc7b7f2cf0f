// What a whole sweep shows: where a layer's time goes, whether tensor or expert parallelism is faster, and what
// --as-shipped would add.
#pragma once

#include <iosfwd>
#include <vector>

#include "results/record.hpp"

namespace moebench::fused_moe {

void print_conclusion(const std::vector<Record>& records, std::ostream& out);

}  // namespace moebench::fused_moe
