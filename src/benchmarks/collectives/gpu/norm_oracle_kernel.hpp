// The norm's oracle on all rows of a GPU's output.
#pragma once

#include <cuda_runtime_api.h>

#include "benchmarks/collectives/norm_oracle.hpp"

namespace moebench::collectives {

// Writes a verdict for each row.
cudaError_t check_norm_rows(const NormOracle& oracle, const Matrix& new_residual, const Matrix& output,
                            RowVerdict* verdicts, cudaStream_t stream);

}  // namespace moebench::collectives
