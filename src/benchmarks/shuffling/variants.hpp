// The variants of the shuffling cases.
#pragma once

#include <vector>

#include "benchmarks/shuffling/block_problem.hpp"
#include "benchmarks/shuffling/problem.hpp"

namespace moebench::shuffling {

Variant cpu_index_variant();
std::vector<Variant> gpu_index_variants();

// In rows.
struct BlockCopy {
  std::int64_t ranked;
  std::int64_t packed;
  std::int64_t rows;
};

// Blocks that follow each other in both orders are one copy.
std::vector<BlockCopy> plan_copies(const BlockShape& shape, const std::vector<std::int32_t>& counts);

Variant cpu_block_variant();
std::vector<Variant> gpu_block_variants();
// One device copy per block, with the counts known on the host.
Variant block_copies_baseline();

}  // namespace moebench::shuffling
