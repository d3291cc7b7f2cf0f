#include "kernels/c_api/router.hpp"

#include <algorithm>
#include <cmath>

namespace moebench::c_api {
namespace {

using kernels::RouterRule;

// The kernels' workspace begins with bytes that must stay zero, and more experts have more of them. They end at the
// same place for all routers here, so that one's scratch never lands on another's zeros.
std::size_t workspace_start(int experts) {
  return kernels::router_workspace_bytes(0, kernels::kMaxSortedExperts) - kernels::router_workspace_bytes(0, experts);
}

std::size_t workspace_bytes(const mbk_route_args& args) {
  const int experts = in_range("experts", args.experts, 1, kernels::kMaxSortedExperts);
  return workspace_start(experts) +
         kernels::router_workspace_bytes(in_range("tokens", args.tokens, 0, kMostRows), experts);
}

void take_groups(const mbk_route_args& args, kernels::RouteArgs& route) {
  if (route.rule == RouterRule::softmax || route.rule == RouterRule::sigmoid) {
    require(args.groups == 1 && args.top_groups == 1 && args.groups_by_best_one == 0 && args.choice_bias == nullptr,
            "softmax and sigmoid have 1 group and no choice_bias; grouped-softmax and grouped-sigmoid may have more");
    return;
  }
  route.groups = in_range("groups", args.groups, 1, route.experts);
  route.top_groups = in_range("top_groups", args.top_groups, 1, route.groups);
  require(route.experts % route.groups == 0, "groups must divide the experts");
  require(route.experts / route.groups * route.top_groups >= route.top_k,
          "the top_groups hold fewer than top_k experts");
  route.groups_by_best_one = args.groups_by_best_one != 0;
  route.bias = args.choice_bias;
}

void take_input(const mbk_route_args& args, kernels::RouteArgs& route) {
  require((args.logits == nullptr) != (args.weight == nullptr), "the router needs either logits or a weight");
  route.logits = args.logits;
  if (args.weight == nullptr) {
    require(args.logit_bias == nullptr, "only a router with a weight has a logit_bias");
    return;
  }
  require_data("x", args.x, 2);
  char* workspace = static_cast<char*>(workspace_of(args.workspace, workspace_bytes(args)));
  route.gemm = {dtype_16_bit(args.dtype), in_range("hidden", args.hidden, 1, kMostWidth), args.x, args.weight,
                workspace + workspace_start(route.experts)};
  route.logit_bias = args.logit_bias;
}

}  // namespace

kernels::RouteArgs route_args(const mbk_route_args& args) {
  kernels::RouteArgs route;
  route.rule = named<RouterRule>("the rule", args.rule,
                                 {{"softmax", RouterRule::softmax},
                                  {"sigmoid", RouterRule::sigmoid},
                                  {"grouped-sigmoid", RouterRule::grouped_sigmoid},
                                  {"grouped-softmax", RouterRule::grouped_softmax},
                                  {"sqrt-softplus", RouterRule::sqrt_softplus}});
  route.experts = in_range("experts", args.experts, 1, kernels::kMaxSortedExperts);
  route.top_k = in_range("top_k", args.top_k, 1, std::min(route.experts, kMostChoices));
  route.shared_experts = in_range("shared_experts", args.shared_experts, 0,
                                  std::min(kMostChoices - route.top_k, kernels::kMaxSortedExperts - route.experts));
  route.tokens = in_range("tokens", args.tokens, 0, kMostRows / route.choices());
  require(args.scale > 0 && std::isfinite(args.scale), "the router's scale must be above 0; usually it is 1");
  route.scale = args.scale;
  route.renormalize = args.renormalize != 0;
  take_groups(args, route);
  if (route.tokens == 0) return route;
  take_input(args, route);
  require_data("ids", args.ids);
  require_data("weights", args.weights);
  route.ids = args.ids;
  route.weights = args.weights;
  return route;
}

}  // namespace moebench::c_api

using namespace moebench;
using namespace moebench::c_api;

mbk_status mbk_route(const mbk_route_args* args, void* stream) {
  return guarded(args, [&](const mbk_route_args& given) {
    const kernels::RouteArgs route = route_args(given);
    return route.tokens == 0 ? cudaSuccess : kernels::route(route, launch_on(stream));
  });
}

mbk_status mbk_route_workspace_bytes(const mbk_route_args* args, int64_t* bytes) {
  return measured(args, bytes, workspace_bytes);
}
