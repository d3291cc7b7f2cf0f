// The wgmma kernel's operands as TMA sees them.
#pragma once

#include <cuda.h>

#include "kernels/gemm/detail/plan.hpp"

namespace moebench::kernels {

// `a` is only written where the rows of A are the positions.
cudaError_t describe_operands(const GemmPlan& plan, CUtensorMap* weights, CUtensorMap* a);
// The same for 4-bit weights, in words of four bytes. `a` has kPackedBoxesOfA maps.
cudaError_t describe_packed_operands(const GemmPlan& plan, CUtensorMap* weights, CUtensorMap* scales, CUtensorMap* a);
// One packed matrix of 16-bit values, in boxes of kWgmmaDepth columns.
cudaError_t describe_matrix(const void* data, int rows, int columns, int box_rows, CUtensorMap* map);

}  // namespace moebench::kernels
