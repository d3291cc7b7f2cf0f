#include "layer/gpu/fused_experts.hpp"

#include "layer/backend.hpp"
#include "layer/formats.hpp"
#include "layer/gpu/kernel_args.hpp"

namespace moebench {

FusedExperts::FusedExperts(Gpu& gpu, const LayerWorkload& workload, const kernels::MoeTactics& tactics)
    : gpu_(&gpu),
      args_(layer_args(gpu, workload)),
      token_cast_(gpu, workload.dtype, input_cast(workload, Stage::gemm1, workload.share(gpu.world().rank()))),
      middle_cast_(gpu, workload.dtype, input_cast(workload, Stage::gemm2, workload.share(gpu.world().rank()))),
      workspace_(Tensor::scratch(gpu, static_cast<std::int64_t>(kernels::moe_workspace(args_.shape).bytes))) {
  args_.tactics = tactics;
  args_.x_scaling = token_cast_.scaling();
  args_.intermediate_scaling = middle_cast_.scaling();
}

void FusedExperts::enqueue(const RoutedRows& routed, const ExpertOperands& operands) {
  check_cuda(kernels::moe_experts({routed.ids, routed.weights, routed.count}, with(operands), gpu_->launch()),
             "launching the experts");
}

void FusedExperts::route_and_enqueue(const RouterOperands& router, const ExpertOperands& operands) {
  check_cuda(kernels::moe_layer(router_args(router), with(operands), gpu_->launch()), "launching the layer");
}

void FusedExperts::enqueue_listed(const kernels::RowLists& lists, const ExpertOperands& operands) {
  check_cuda(kernels::moe_listed_experts(lists, with(operands), gpu_->launch()), "launching the experts");
}

void FusedExperts::keep_to(const kernels::MoeBands& bands) {
  keep_to_gemms();
  args_.tactics.summing = false;
  workspace_ = {};
  workspace_ = Tensor::scratch(
      *gpu_, static_cast<std::int64_t>(kernels::banded_moe_workspace(args_.shape, bands.columns()).bytes));
}

void FusedExperts::poison() {
  const auto first = static_cast<std::int64_t>(kernels::moe_workspace(args_.shape).sort);
  gpu_->set_bytes(workspace_.data<std::byte>() + first, kPoisonByte, workspace_.bytes() - first);
}

Fields FusedExperts::details() const {
  const auto name = [&](const kernels::ExpertTactic& tactic) {
    return args_.tactics.gemv ? kGemvTactic : kernels::tactic_name(tactic);
  };
  return {{"gemm1", name(args_.tactics.first)},
          {"gemm2", args_.tactics.summing && !args_.tactics.gemv ? kSummingTactic : name(args_.tactics.second)},
          {"workspace_bytes", workspace_.bytes()}};
}

kernels::MoeArgs FusedExperts::with(const ExpertOperands& operands) const {
  kernels::MoeArgs args = args_;
  args.x = operands.x;
  args.first_weights = operands.first.values;
  args.first_scales = operands.first.scales;
  args.second_weights = operands.second.values;
  args.second_scales = operands.second.scales;
  args.first_bias = operands.first.bias;
  args.second_bias = operands.second.bias;
  args.addend = operands.addend;
  args.addend_weights = operands.addend_weights;
  args.fp8_x_pitch = operands.cast_pitch;
  args.y = operands.y;
  args.bands = operands.bands;
  args.workspace = workspace_.data();
  return args;
}

}  // namespace moebench
