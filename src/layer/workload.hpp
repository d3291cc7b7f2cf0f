// One layer at one size, and how it is dealt to ranks. The cases of the layer and of its stages share it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cost/layer.hpp"
#include "kernels/common/arithmetic.hpp"
#include "kernels/dispatch/layout.hpp"
#include "model/routing.hpp"

namespace moebench {

// Tells the generated inputs apart, for source_key.
enum InputTensor : std::uint8_t {
  kTokenRows,
  kFirstPool,
  kSecondPool,
  kLogits,
  kBias,
  kRegrouping,
  kPairWeights,
  kFirstBias,
  kSecondBias,
  kSharedExperts,
  kRouterPool,
  kLogitBias,
  kDownPool,
  kUpPool,
  kNormWeights
};

inline std::string parallel_name(Parallel parallel) {
  if (parallel == Parallel::none) return "none";
  return parallel == Parallel::tp ? "tp" : "ep";
}

enum class SumMode : std::uint8_t { allreduce, gemm_rs };

struct LayerWorkload {
  Layer layer;
  DType dtype = DType::bf16;
  std::int64_t tokens = 0;  // of all ranks
  Routing routing;
  std::uint64_t seed = 0;  // of the weights

  Parallel parallel = Parallel::none;
  int parts = 1;
  bool shard = false;  // one process does one part, without communication
  int shard_part = 0;  // whose experts it has; it routes as many tokens as the first part

  std::optional<kernels::ExchangeMode> forced_mode = {};  // of expert parallelism
  std::optional<SumMode> forced_sum = {};                 // of tensor parallelism

  bool communicates() const { return parallel != Parallel::none && !shard; }
  bool scales_input() const { return layer.router.kind == RouterKind::input_sigmoid; }
  Share share(int rank) const { return share_of(layer, parallel, rank + shard_part, parts); }

  // The tokens that a rank routes.
  std::int64_t first_token(int rank) const { return parallel == Parallel::ep ? token_split().first(rank) : 0; }
  std::int64_t own_tokens(int rank) const { return parallel == Parallel::ep ? token_split().count(rank) : tokens; }

 private:
  EvenSplit<std::int64_t> token_split() const { return {tokens, parts}; }
};

}  // namespace moebench
