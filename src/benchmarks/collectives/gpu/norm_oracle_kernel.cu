#include "benchmarks/collectives/gpu/norm_oracle_kernel.hpp"

namespace moebench::collectives {
namespace {

constexpr int kOracleThreads = 32;

__global__ void check_norm_kernel(const NormOracle oracle, const Matrix new_residual, const Matrix output,
                                  RowVerdict* verdicts) {
  const std::int64_t row = std::int64_t{blockIdx.x} * kOracleThreads + threadIdx.x;
  if (row < output.rows) verdicts[row] = oracle.check(new_residual.address(row, 0), output.address(row, 0));
}

}  // namespace

cudaError_t check_norm_rows(const NormOracle& oracle, const Matrix& new_residual, const Matrix& output,
                            RowVerdict* verdicts, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>(ceil_div(output.rows, kOracleThreads));
  check_norm_kernel<<<blocks, kOracleThreads, 0, stream>>>(oracle, new_residual, output, verdicts);
  return cudaGetLastError();
}

}  // namespace moebench::collectives
