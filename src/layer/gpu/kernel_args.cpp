#include "layer/gpu/kernel_args.hpp"

#include "layer/backend.hpp"
#include "layer/formats.hpp"
#include "layer/router_rule.hpp"
#include "runtime/gpu/gpu.hpp"

namespace moebench {
namespace {

kernels::RouterRule rule_of(const Router& router) {
  using kernels::RouterRule;
  if (router.kind == RouterKind::sqrt_softplus) return RouterRule::sqrt_softplus;
  if (router.kind == RouterKind::softmax)
    return chooses_on_scores(router) ? RouterRule::grouped_softmax : RouterRule::softmax;
  return chooses_on_scores(router) ? RouterRule::grouped_sigmoid : RouterRule::sigmoid;
}

kernels::GemmActivation epilogue_of(Activation activation) {
  if (activation == Activation::swiglu) return kernels::GemmActivation::swiglu;
  if (activation == Activation::relu) return kernels::GemmActivation::relu;
  return activation == Activation::geglu ? kernels::GemmActivation::geglu : kernels::GemmActivation::relu2;
}

}  // namespace

kernels::RouteArgs router_args(const RouterOperands& operands) {
  const Layer& layer = *operands.layer;
  const Router& router = layer.router;
  kernels::RouteArgs args{.tokens = static_cast<int>(operands.tokens),
                          .experts = static_cast<int>(layer.experts),
                          .top_k = static_cast<int>(layer.top_k),
                          .rule = rule_of(router),
                          .renormalize = renormalizes(router),
                          .scale = static_cast<float>(router.scale),
                          .groups = router.groups,
                          .top_groups = router.top_groups};
  args.logits = operands.logits;
  args.bias = router.choice_bias ? operands.bias : nullptr;
  args.ids = operands.ids;
  args.weights = operands.weights;
  args.groups_by_best_one = router.group_score == GroupScore::best_one;
  args.gemm = {operands.dtype, static_cast<int>(layer.model_hidden()), operands.x, operands.gemm_weights,
               operands.workspace};
  args.products = operands.products;
  args.logit_bias = operands.logit_bias;
  args.final_logits = operands.final_logits;
  args.shared_gate = layer.shared.gated && operands.x != nullptr;
  args.shared_weights = operands.shared_weights;
  args.shared_experts = operands.shared_experts;
  return args;
}

kernels::MoeShape rank_shape(const LayerWorkload& workload, int rank) {
  const Layer& layer = workload.layer;
  const Share share = workload.share(rank);
  return {static_cast<int>(workload.tokens),
          static_cast<int>(layer.hidden),
          static_cast<int>(share.columns),
          static_cast<int>(share.experts),
          static_cast<int>(layer.top_k),
          epilogue_of(layer.activation),
          layer.quant,
          input_cast(workload, Stage::gemm2, share).row.offset,
          glu_form(layer)};
}

kernels::GemmShape gemm_shape(const LayerWorkload& workload, int rank, Stage gemm) {
  return gemm == Stage::gemm1 ? rank_shape(workload, rank).first_gemm() : rank_shape(workload, rank).second_gemm();
}

int expected_pairs(const LayerWorkload& workload, int rank) {
  return static_cast<int>(
      ceil_div(workload.tokens * workload.layer.top_k * workload.share(rank).experts, workload.layer.experts));
}

kernels::MoeTactics tactics_for(Device& device, const LayerWorkload& workload, const TacticPair& names) {
  const int rank = device.world().rank();
  const kernels::MoeShape shape = rank_shape(workload, rank);
  const int pairs = expected_pairs(workload, rank);
  const Gpu& gpu = Gpu::of(device);
  const kernels::MoeTactics chosen = kernels::choose_moe_tactics(shape, pairs, gpu.launch());
  const bool suits_gemv = workload.parallel != Parallel::ep && kernels::suits_gemv(shape, pairs);
  // The summing GEMM's heuristic counts on the whole L2.
  const bool suits_summing =
      workload.parallel != Parallel::ep && !gpu.shared() && kernels::suits_summing(shape, pairs, gpu.launch());
  return {find_tactic(names.gemm1, workload.layer.quant).value_or(chosen.first),
          find_tactic(names.gemm2, workload.layer.quant).value_or(chosen.second),
          names == TacticPair{kGemvTactic, kGemvTactic} || (names == TacticPair{} && suits_gemv),
          names.gemm2 == kSummingTactic || (names.gemm2.empty() && suits_summing)};
}

kernels::MoeArgs layer_args(Device& device, const LayerWorkload& workload) {
  return {.type = workload.dtype,
          .shape = rank_shape(workload, device.world().rank()),
          .weights_scale_input = workload.scales_input()};
}

std::optional<std::string> not_worth_timing(const kernels::ExpertTactic& tactic, std::int64_t pairs,
                                            std::int64_t experts) {
  constexpr int kMostPasses = 4;  // over the weights of the mean expert
  const auto* streaming = std::get_if<kernels::StreamingTactic>(&tactic);
  if (streaming != nullptr && pairs > experts * streaming->tokens * kMostPasses) return "it is made for fewer tokens";
  return std::nullopt;
}

std::optional<kernels::ExpertTactic> find_tactic(const std::string& name, const WeightFormat& format) {
  for (const kernels::ExpertTactic& tactic : kernels::expert_tactics(format)) {
    if (kernels::tactic_name(tactic) == name) return tactic;
  }
  return std::nullopt;
}

}  // namespace moebench
