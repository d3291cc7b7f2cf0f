// The second GEMM and the weighted sum of a thin shard in one kernel, so that the experts' rows stay in the L2.
//
// Each block keeps a chunk of the GEMM's input in shared memory. All blocks then go through the columns together, a
// band of 64 at a time: they store their rows of the band, and add up their tokens' rows once every block has stored.
// Rows for which the blocks have no room are computed first, and pass through HBM.
#pragma once

#include "kernels/gemm/grouped_gemm.hpp"
#include "kernels/moe/weighted_sum.hpp"

namespace moebench::kernels {

struct SummingGemmArgs {
  // The rows of A and C are in sorted order, from position 0. C is scratch memory, and holds anything afterwards.
  GroupedGemmArgs gemm;
  // Its `rows` are not used, and no slot may be used twice.
  WeightedSumArgs sum;
};

// The kernel needs wgmma, rows of A of at most 512 bytes that begin and end at multiples of 16 bytes, and an n that is
// a multiple of 64.
bool summing_gemm_fits(const GemmShape& shape, int top_k, const Launch& launch);
// Whether it fits, and should beat the GEMM and the weighted sum one after the other.
bool summing_gemm_pays(const GemmShape& shape, int top_k, const Launch& launch);
// Whether it can run these operands.
bool summing_gemm_accepts(const SummingGemmArgs& args, const Launch& launch);

// The launch is cooperative, so it fails where the stream has fewer multiprocessors than `launch` says.
cudaError_t summing_gemm(const SummingGemmArgs& args, const Launch& launch);

}  // namespace moebench::kernels
