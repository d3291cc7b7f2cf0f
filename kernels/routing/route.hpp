// Routers: from a token's logits, or from the token itself, to its experts and their weights.
//
// Ties go to the lower expert and NaN ranks below every number, so a token always gets top_k distinct experts, best
// first. Its weights are finite whatever its logits are.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/common/arithmetic.hpp"
#include "kernels/common/launch.hpp"
#include "kernels/quantize/quantize.hpp"
#include "kernels/shuffling/sort_pairs.hpp"

namespace moebench::kernels {

enum class RouterRule : std::uint8_t {
  softmax,          // choose on the logits; weights are their softmax
  grouped_sigmoid,  // choose on sigmoid + bias, in the groups whose best two are best; weights are the sigmoids
  sigmoid,          // choose on the logits; weights are their sigmoids
  grouped_softmax,  // as grouped_sigmoid, with the softmax as the score
  sqrt_softplus,    // the same with sqrt(log(1 + e^logit))
};

// The router's GEMM, x Wr^T, with sums in fp32 that are the same in every run.
struct RouterGemm {
  DType type = DType::bf16;  // bf16 or fp16
  int hidden = 0;
  const void* x = nullptr;        // [tokens, hidden]
  const void* weights = nullptr;  // [experts, hidden], and with `shared_gate` one more row; null for no GEMM
  void* workspace = nullptr;      // router_workspace_bytes, aligned to 16

  // Optional: memory that later kernels will read whatever the routing is. Few tokens leave the memory idle while they
  // are routed, and the router then brings the start of these into the L2.
  struct Span {
    const void* start = nullptr;
    std::size_t bytes = 0;
  };
  Span read_later[2] = {};
};

struct RouteArgs {
  const float* logits = nullptr;  // [tokens, experts]; beside `gemm` or `products` it is optional, and added to those
  const float* bias = nullptr;    // [experts], optional; only for the rules that choose on a score
  int tokens = 0;
  int experts = 0;  // at most 4096
  int top_k = 0;    // at most 32

  RouterRule rule = RouterRule::softmax;
  bool renormalize = true;  // a token's weights add up to 1 before `scale`
  float scale = 1;
  int groups = 1;  // for the same rules: equal runs of experts, of which `top_groups` hold at least top_k
  int top_groups = 1;

  std::int32_t* ids = nullptr;  // out, [tokens, top_k]
  float* weights = nullptr;     // out, [tokens, top_k]

  bool groups_by_best_one = false;  // a group's best score ranks it, and not the sum of its best two

  RouterGemm gemm = {};
  // In place of `gemm`, its result: the sum of `product_parts` arrays [tokens, product_pitch()], aligned to 16 bytes.
  const float* products = nullptr;
  int product_parts = 1;  // at most kMostProductParts
  // These need one of the two.
  const float* logit_bias = nullptr;  // [experts], optional
  float* final_logits = nullptr;      // out, [tokens, experts], optional
  bool shared_gate = false;  // the shared experts' weight is the sigmoid of the product in column `experts`, and not 1

  float* shared_weights = nullptr;  // out, [tokens], optional
  // So many shared experts follow each token's choices in `ids` and `weights`, numbered from `experts` on.
  int shared_experts = 0;

  static constexpr int kMostProductParts = 8;
  MOEBENCH_HOST_DEVICE constexpr int choices() const { return top_k + shared_experts; }  // at most 32
  MOEBENCH_HOST_DEVICE constexpr int product_columns() const { return experts + (shared_gate ? 1 : 0); }
  MOEBENCH_HOST_DEVICE constexpr int product_pitch() const { return round_up(product_columns(), 8); }
};

// For `gemm`, with up to so many tokens. Only the bytes for 0 tokens must be zero before the first call. Calls on one
// stream may share a workspace if they have the same experts.
std::size_t router_workspace_bytes(int tokens, int experts);

cudaError_t route(const RouteArgs& args, const Launch& launch);
// The same, and `quantize` of the tokens by further blocks of the router's launch.
cudaError_t route_and_cast(const RouteArgs& args, const QuantizeArgs& cast, const Launch& launch);

// `route`, then `sort_pairs` of its ids; a single launch for few tokens, with the GEMM.
cudaError_t route_and_sort(const RouteArgs& args, const SortPairsArgs& sort, const Launch& launch);
// With that cast too.
cudaError_t route_and_sort(const RouteArgs& args, const SortPairsArgs& sort, const QuantizeArgs& cast,
                           const Launch& launch);

}  // namespace moebench::kernels
