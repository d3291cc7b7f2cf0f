// The scatter by copy engines among the ranks of one node. Only overlapping_scatter makes one.
#pragma once

#include "comm/gpu/band_scatter.hpp"

namespace moebench {

std::unique_ptr<BandScatter> pushing_scatter(Gpu& gpu, const BandedRows& rows);

}  // namespace moebench
