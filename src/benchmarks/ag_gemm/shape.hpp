// One case of ag-gemm: its sizes, who holds what, and its inputs as functions of the seeds.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/common/weight_format.hpp"
#include "kernels/gemm/shape.hpp"
#include "layer/operand_cast.hpp"
#include "layer/pooled_weights.hpp"
#include "model/routing.hpp"
#include "oracle/source.hpp"

namespace moebench::ag_gemm {

struct AgGemmShape {
  DType type = DType::bf16;
  kernels::WeightOrder order = kernels::WeightOrder::nk;
  std::int64_t tokens = 0;
  std::int64_t n = 0;  // of all shards together
  std::int64_t k = 0;
  std::int64_t experts = 0;
  std::int64_t top_k = 0;
  int shards = 1;  // W
  int ranks = 1;   // W too, or 1 under --shard-of, where rank 0 holds all of A from the start
  Routing routing;
  bool debug = false;
  WeightFormat format;
  bool ue8m0 = false;
  bool host_link = false;  // under --shard-of, the variants take all but rank 0's shard from a copy in host memory

  bool gathers() const { return ranks > 1 || host_link; }
  std::int64_t pairs() const { return tokens * top_k; }
  // With fp8, A has been cast before the operator begins, and the all-gather carries those rows with their scales.
  OperandCast cast() const;
  std::int64_t row_bytes() const { return format.fp8() ? cast().row.bytes() : k * size_of(type); }
  EvenSplit<std::int64_t> token_split() const { return {tokens, shards}; }
  std::int64_t columns(int rank) const { return EvenSplit<std::int64_t>{n, shards}.count(rank); }
  std::int64_t held_tokens(int rank) const { return ranks == 1 ? tokens : token_split().count(rank); }

  kernels::GemmShape gemm(int rank) const;

  std::vector<std::int32_t> ids(std::uint64_t seed) const;
  // A shard's rows of A, indexed as in the gathered A.
  Source shard_source(std::uint64_t seed, int shard) const;
  // A rank's columns of all experts. Under --debug they are ones, and stand for each expert's debug_weights.
  WeightSlice weights(std::uint64_t seed, int rank) const;
  Source debug_weights(std::int64_t expert) const;
};

}  // namespace moebench::ag_gemm
