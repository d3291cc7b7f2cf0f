// The baselines: cuBLASLt, and for 4-bit weights also our own layer on their 16-bit values.
#include "benchmarks/fused_moe/dense_runner.hpp"
#include "benchmarks/fused_moe/layer_runner.hpp"
#include "benchmarks/fused_moe/memory.hpp"
#include "benchmarks/fused_moe/variants.hpp"
#include "layer/block.hpp"
#include "layer/gpu/cublas_dense_stages.hpp"
#include "layer/gpu/kernel_args.hpp"

namespace moebench::fused_moe {
namespace {

using Form = BaselineWeights::Form;

const char* cublas_variant(const WeightFormat& format) {
  return format.four_bit() ? kExpandingVariant : "unfused-cublas";
}

WeightTensors in_form(LayerProblem& problem, Stage gemm, Form form) {
  const WeightTensors& ours = gemm == Stage::gemm1 ? problem.first_weights : problem.second_weights;
  return BaselineWeights(Gpu::of(*problem.device), problem.slice_of(gemm), ours, form).tensors();
}

double form_bytes(const LayerWorkload& workload, Form form) {
  return BaselineWeights::memory_bytes(weight_slice(workload, Stage::gemm1, workload.share(0)), form) +
         BaselineWeights::memory_bytes(weight_slice(workload, Stage::gemm2, workload.share(0)), form);
}

std::unique_ptr<DenseStages> cublas_stages(Device& device, const LayerWorkload& workload, const DenseWeights& weights) {
  return std::make_unique<CublasDenseStages>(Gpu::of(device), workload, weights);
}

// Here and below the weights are made after the runner, whose set-up is collective: they may not fit on some rank.
std::unique_ptr<Runner> prepare_unfused(LayerProblem& problem) {
  std::vector<std::int32_t> offsets = local_pairs(problem.workload, problem.rank, problem.router.choices).offsets;
  for (int i = 0; i < folded_experts(problem.workload); ++i) {
    offsets.push_back(offsets.back() + static_cast<std::int32_t>(problem.workload.tokens));
  }
  auto owner = std::make_unique<UnfusedExperts>(Gpu::of(*problem.device), problem.experts, offsets);
  UnfusedExperts& experts = *owner;
  auto runner = std::make_unique<LayerRunner>(gpu_layer_backend(), problem, std::move(owner), Role::baseline);
  const WeightTensors first = in_form(problem, Stage::gemm1, Form::for_cublas);
  const WeightTensors second = in_form(problem, Stage::gemm2, Form::for_cublas);
  experts.tune(first, second);
  runner->use_weights(first, second);
  if (problem.workload.layer.as_shipped)
    runner->use_dense(cublas_stages(*problem.device, problem.workload, problem.dense));
  return runner;
}

LayerWorkload in_16_bits(LayerWorkload workload) {
  workload.layer.quant = WeightFormat::none();
  if (workload.layer.shared.quant.four_bit()) workload.layer.shared.quant = WeightFormat::none();
  return workload;
}

DenseWeights dense_in_16_bits(LayerProblem& problem) {
  DenseWeights dense = problem.dense;
  if (!dense.has(Stage::shared) || !problem.workload.layer.shared.quant.four_bit()) return dense;
  for (const Stage gemm : {Stage::gemm1, Stage::gemm2}) {
    WeightTensors& weights = gemm == Stage::gemm1 ? dense.shared_first : dense.shared_second;
    weights = BaselineWeights(Gpu::of(*problem.device), shared_slice(problem.workload, gemm, problem.rank), weights,
                              Form::expanded)
                  .tensors();
  }
  return dense;
}

std::unique_ptr<Runner> prepare_16_bits(LayerProblem& problem) {
  const LayerBackend& backend = gpu_layer_backend();
  auto runner = std::make_unique<LayerRunner>(
      backend, problem, backend.experts(*problem.device, in_16_bits(problem.experts), {}), Role::kernel);
  runner->use_weights(in_form(problem, Stage::gemm1, Form::expanded), in_form(problem, Stage::gemm2, Form::expanded));
  if (problem.workload.layer.as_shipped) {
    runner->use_dense(backend.dense_stages(*problem.device, in_16_bits(problem.workload), dense_in_16_bits(problem)));
  }
  return runner;
}

}  // namespace

std::vector<Variant> gpu_layer_baselines(const LayerWorkload& workload) {
  const LayerWorkload experts = expert_workload(workload);
  const auto unsupported = [workload, experts](Device& device) {
    const SkipReason reason = UnfusedExperts::unsupported(device, experts);
    return reason ? reason : CublasDenseStages::unsupported(device, workload, dense_stages_of(workload));
  };
  std::vector<Variant> baselines{
      {.name = cublas_variant(workload.layer.quant),
       .role = Role::baseline,
       .prepare = prepare_with<LayerProblem>(prepare_unfused),
       .unsupported = unsupported,
       .uses_nccl = workload.communicates(),
       .bakes_routing = true,
       .memory_bytes = UnfusedExperts::workspace_bytes(experts, 0, expected_pairs(experts, 0)) +
                       form_bytes(experts, Form::for_cublas) + communication_bytes(workload, 1) +
                       dense_workspace_bytes(workload)}};
  if (!workload.layer.quant.four_bit()) return baselines;
  baselines.push_back(
      {.name = "fused-16-bit",
       .role = Role::baseline,
       .prepare = prepare_with<LayerProblem>(prepare_16_bits),
       .unsupported = [workload](Device& device) { return gpu_layer_backend().layer_unsupported(device, workload); },
       .memory_bytes =
           layer_workspace_bytes(in_16_bits(workload), gpu_layer_backend()) + form_bytes(experts, Form::expanded)});
  return baselines;
}

Variant gpu_dense_baseline(const LayerWorkload& workload, Stage stage) {
  return {.name = cublas_variant(stage == Stage::shared ? workload.layer.shared.quant : WeightFormat::none()),
          .role = Role::baseline,
          .prepare = [](Problem& problem) { return dense_runner(problem, cublas_stages, Expansion::in_memory); },
          .unsupported = [workload,
                          stage](Device& device) { return CublasDenseStages::unsupported(device, workload, {stage}); },
          .memory_bytes = DenseStages::workspace_bytes(workload, stage)};
}

}  // namespace moebench::fused_moe
