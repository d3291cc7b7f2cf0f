#include "layer/gpu/cublas_dense_stages.hpp"

#include <algorithm>

#include "layer/block.hpp"

namespace moebench {

CublasDenseStages::CublasDenseStages(Gpu& gpu, const LayerWorkload& workload, const DenseWeights& weights)
    : GpuDenseStages(gpu, workload, weights) {
  for (const Stage stage : weights.stages) {
    if (stage != Stage::shared) add_gemm(stage);
  }
  if (!weights.has(Stage::shared)) return;
  const auto for_cublas = [&](Stage gemm, const WeightTensors& ours) {
    return BaselineWeights(gpu, shared_slice(workload, gemm, rank_), ours, BaselineWeights::Form::for_cublas).tensors();
  };
  weights_.shared_first = for_cublas(Stage::gemm1, weights.shared_first);
  weights_.shared_second = for_cublas(Stage::gemm2, weights.shared_second);
  shared_ = std::make_unique<UnfusedExperts>(gpu, shared_workload(workload, rank_),
                                             std::vector{0, static_cast<std::int32_t>(tokens())});
  shared_->tune(weights_.shared_first, weights_.shared_second);
}

SkipReason CublasDenseStages::unsupported(Device& device, const LayerWorkload& workload,
                                          const std::vector<Stage>& stages) {
  if (std::ranges::count(stages, Stage::shared) == 0) return std::nullopt;
  return UnfusedExperts::unsupported(device, shared_workload(workload, device.world().rank()));
}

void CublasDenseStages::add_gemm(Stage stage) {
  const WeightSlice slice = dense_slice(workload_, stage);
  ExpertGemms shape = cublas_gemms(workload_.dtype, slice, {tokens()});
  shape.fp32_output = stage == Stage::router;
  LtGemms& gemm = gemms_.try_emplace(stage, *gpu_, shape).first->second;
  Tensor rows(*gpu_, workload_.dtype, tokens(), slice.columns);
  rows.fill({1, workload_.dtype});  // zeros would run faster than any real input
  const Tensor out(*gpu_, shape.output_type(), tokens(), slice.rows);
  gemm.tune(weights_.matrix(stage).values.sets(), [&](int set) { multiply(stage, rows.data(), out.data(), set); });
  if (stage == Stage::router) router_products_ = out;
}

RouterOperands CublasDenseStages::with_gemm(RouterOperands router, int set) {
  multiply(Stage::router, router.x, router_products_.data(), set);
  router.products = router_products_.data<float>();
  return router;
}

void CublasDenseStages::shared(const void* x, void* y, int set) {
  shared_->enqueue_dense({x, weights_.shared_first.at(set), weights_.shared_second.at(set), y});
}

void CublasDenseStages::multiply(Stage stage, const void* rows, void* out, int set) {
  gemms_.at(stage).enqueue({rows, weights_.matrix(stage).at(set).values, out});
}

void CublasDenseStages::poison() {
  DenseStages::poison();
  router_products_.poison();
  if (shared_) shared_->poison();
}

Fields CublasDenseStages::details() const {
  Fields fields;
  for (const auto& [stage, name] : {std::pair{Stage::router, "router"}, {Stage::down, "down"}, {Stage::up, "up"}}) {
    if (!gemms_.contains(stage)) continue;
    fields.emplace_back(std::string(name) + "_algorithm", std::int64_t{gemms_.at(stage).choice().algorithm});
  }
  return fields;
}

}  // namespace moebench
