#include "layer/gpu/fused_dense_stages.hpp"

#include "layer/block.hpp"
#include "layer/gpu/kernel_args.hpp"

namespace moebench {

FusedDenseStages::FusedDenseStages(Gpu& gpu, const LayerWorkload& workload, const DenseWeights& weights)
    : GpuDenseStages(gpu, workload, weights) {
  const auto scratch = [&](std::size_t bytes) { return Tensor::scratch(gpu, static_cast<std::int64_t>(bytes)); };
  if (weights.has(Stage::router)) {
    router_workspace_ =
        scratch(kernels::router_workspace_bytes(static_cast<int>(tokens()), static_cast<int>(workload.layer.experts)));
  }
  if (weights.has(Stage::down) || weights.has(Stage::up))
    gemm_workspace_ = scratch(kernels::grouped_gemm_workspace_bytes());
  if (!weights.has(Stage::shared)) return;
  const LayerWorkload shared = shared_workload(workload, rank_);
  shared_.emplace(gpu, shared, tactics_for(gpu, shared, {})).keep_to_gemms();
}

RouterOperands FusedDenseStages::with_gemm(RouterOperands router, int set) {
  router.dtype = workload_.dtype;
  router.gemm_weights = weights_.router.at(set).values;
  router.workspace = router_workspace_.data();
  return router;
}

void FusedDenseStages::shared(const void* x, void* y, int set) {
  check_cuda(kernels::dense_mlp(shared_args(x, y, set), gpu_->launch()), "launching the shared experts");
}

void FusedDenseStages::route_and_enqueue(LocalExperts& experts, const RouterOperands& router,
                                         const ExpertOperands& operands, void* shared_y, int set) {
  if (shared_y == nullptr) return experts.route_and_enqueue(with_gemm(router, set), operands);
  const auto& routed = dynamic_cast<FusedExperts&>(experts);
  check_cuda(kernels::moe_layer(router_args(with_gemm(router, set)), routed.with(operands),
                                shared_args(router.x, shared_y, set), gpu_->launch()),
             "launching the layer");
}

void FusedDenseStages::poison() {
  DenseStages::poison();
  if (shared_) shared_->poison();
  const auto first =
      static_cast<std::int64_t>(kernels::router_workspace_bytes(0, static_cast<int>(workload_.layer.experts)));
  if (router_workspace_.bytes() <= first) return;
  gpu_->set_bytes(router_workspace_.data<std::byte>() + first, kPoisonByte, router_workspace_.bytes() - first);
}

Fields FusedDenseStages::details() const {
  Fields fields;
  if (shared_) {
    for (const auto& [key, value] : shared_->details()) fields.emplace_back("shared_" + key, value);
  }
  for (const auto& [stage, name] : {std::pair{Stage::down, "down"}, {Stage::up, "up"}}) {
    if (!weights_.has(stage)) continue;
    fields.emplace_back(name, kernels::tactic_name(kernels::choose_expert_tactic(shape_of(stage), gpu_->launch())));
  }
  return fields;
}

void FusedDenseStages::multiply(Stage projection, const void* rows, void* out, int set) {
  const kernels::GroupedGemmArgs args{.type = workload_.dtype,
                                      .shape = shape_of(projection),
                                      .a = rows,
                                      .weights = weights_.matrix(projection).at(set).values,
                                      .c = out,
                                      .a_rows = kernels::RowOf::sorted,
                                      .c_rows = kernels::RowOf::sorted,
                                      .workspace = gemm_workspace_.data(),
                                      .dense = true};
  check_cuda(kernels::grouped_gemm(args, gpu_->launch()), "launching a latent projection");
}

kernels::GemmShape FusedDenseStages::shape_of(Stage projection) const {
  const WeightSlice slice = dense_slice(workload_, projection);
  return {static_cast<int>(tokens()), static_cast<int>(slice.rows), static_cast<int>(slice.columns), 1};
}

kernels::MoeArgs FusedDenseStages::shared_args(const void* x, void* y, int set) const {
  return shared_.value().with({x, weights_.shared_first.at(set), weights_.shared_second.at(set), y});
}

}  // namespace moebench
