// A as the all-gather sees it.
#pragma once

#include "benchmarks/ag_gemm/problem.hpp"
#include "comm/gpu/all_gather.hpp"

namespace moebench::ag_gemm {

inline ShardedRows sharded_a(const AgGemmShape& shape) {
  return {shape.tokens, shape.row_bytes(), shape.gathers() ? shape.shards : 1};
}

inline double gathered_bytes(const AgGemmShape& shape) {
  return static_cast<double>(sharded_a(shape).gathered_bytes());
}

// NCCL's, or else ours with these options. All variants have the same one under --link host.
inline std::unique_ptr<AllGather> gather_of_a(const AgGemmProblem& problem, const std::optional<PushOptions>& ours) {
  Gpu& gpu = Gpu::of(problem.device);
  const ShardedRows rows = sharded_a(problem.shape);
  if (problem.shape.host_link) return host_all_gather(gpu, rows, problem.a.data());
  return ours ? pushing_all_gather(gpu, rows, *ours) : nccl_all_gather(gpu, rows);
}

}  // namespace moebench::ag_gemm
