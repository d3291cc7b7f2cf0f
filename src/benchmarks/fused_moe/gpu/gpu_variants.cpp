// The stages on a GPU.
#include "benchmarks/fused_moe/variants.hpp"
#include "kernels/moe/weighted_sum.hpp"
#include "layer/gpu/gpu_cast.hpp"
#include "layer/gpu/kernel_args.hpp"

namespace moebench::fused_moe {
namespace {

// Where a stage's problem always fills its arrays, the kernels are spared the count, as they are in the layer.
const std::int32_t* valid_rows(const LayerWorkload& workload, const GivenPairs& given, int set) {
  return workload.parallel == Parallel::ep ? given.rows.data<std::int32_t>(set) : nullptr;
}

class GemmRunner final : public Runner {
 public:
  GemmRunner(GemmProblem& problem, const std::string& tactic)
      : problem_(&problem),
        first_(problem.stage == Stage::gemm1),
        tactic_(first_ ? tactics_for(*problem.device, problem.workload, {tactic, ""}).first
                       : tactics_for(*problem.device, problem.workload, {"", tactic}).second),
        cast_out_(Gpu::of(*problem.device), problem.workload.dtype, problem.cast_out) {
    if (std::holds_alternative<kernels::StreamingTactic>(tactic_)) return;
    workspace_ = Tensor::scratch(*problem.device, static_cast<std::int64_t>(kernels::grouped_gemm_workspace_bytes()));
  }

  void enqueue(int set) override {
    const LayerWorkload& workload = problem_->workload;
    const GivenPairs& given = problem_->given;
    const kernels::GroupedGemmArgs args{
        .type = workload.dtype,
        .shape = gemm_shape(workload, problem_->rank, problem_->stage),
        .a = problem_->input.data(set),
        .weights = problem_->weights.at(set).values,
        .c = problem_->output.data(set),
        .offsets = given.offsets.data<std::int32_t>(set),
        .sorted_pairs = given.sorted_pairs.data<std::int32_t>(set),
        .top_k = static_cast<int>(workload.layer.top_k),
        .a_rows = first_ ? kernels::RowOf::token : kernels::RowOf::sorted,
        .c_rows = kernels::RowOf::sorted,
        .pair_scales = first_ && workload.scales_input() ? given.weights.data<float>(set) : nullptr,
        .workspace = workspace_.data(),
        .weight_scales = problem_->weights.at(set).scales,
        .a_pitch = problem_->cast_in.pitch(),
        .c_pitch = problem_->cast_out.pitch(),
        .casts_c = problem_->cast_out.active(),
        .c_scaling = cast_out_.scaling(),
        .bias = problem_->weights.at(set).bias};
    check_cuda(kernels::expert_gemm(args, tactic_, false, Gpu::of(*problem_->device).launch()), "launching the GEMM");
  }

  Fields details() override { return {{"tactic", kernels::tactic_name(tactic_)}}; }

 private:
  GemmProblem* problem_;
  bool first_;
  kernels::ExpertTactic tactic_;
  GpuCast cast_out_;
  Tensor workspace_;
};

class GpuVariants final : public Variants {
 public:
  std::string variant_name() const override { return "fused"; }

  std::unique_ptr<Runner> sort(SortProblem& problem) const override {
    const kernels::MoeShape shape = rank_shape(problem.workload, problem.rank);
    const auto bytes = static_cast<std::int64_t>(kernels::sort_pairs_workspace_bytes(shape.experts));
    return make_runner([&problem, shape, workspace = Tensor::scratch(*problem.device, bytes)](int set) {
      const kernels::SortPairsArgs args{.ids = problem.given.ids.data<std::int32_t>(set),
                                        .tokens = shape.tokens,
                                        .top_k = shape.top_k,
                                        .valid_tokens = valid_rows(problem.workload, problem.given, set),
                                        .experts = shape.experts,
                                        .offsets = problem.offsets.data<std::int32_t>(set),
                                        .sorted_pairs = problem.sorted_pairs.data<std::int32_t>(set),
                                        .slots = problem.positions.data<std::int32_t>(set),
                                        .workspace = workspace.data()};
      check_cuda(kernels::sort_pairs(args, Gpu::of(*problem.device).launch()), "launching the sort");
    });
  }

  std::unique_ptr<Runner> gemm(GemmProblem& problem, const std::string& tactic) const override {
    return std::make_unique<GemmRunner>(problem, tactic);
  }

  std::unique_ptr<Runner> sum(SumProblem& problem) const override {
    return make_runner([&problem](int set) {
      const LayerWorkload& workload = problem.workload;
      const kernels::WeightedSumArgs args{
          .dtype = workload.dtype,
          .rows = problem.input.data(set),
          .weights = workload.scales_input() ? nullptr : problem.given.weights.data<float>(set),
          .slots = problem.given.positions.data<std::int32_t>(set),
          .valid_tokens = valid_rows(workload, problem.given, set),
          .out = problem.output.data(set),
          .tokens = workload.tokens,
          .top_k = static_cast<int>(workload.layer.top_k),
          .hidden = static_cast<int>(workload.layer.hidden)};
      check_cuda(kernels::weighted_sum(args, Gpu::of(*problem.device).launch()), "launching the weighted sum");
    });
  }

  std::vector<Variant> layer_baselines(const LayerWorkload& workload) const override {
    return gpu_layer_baselines(workload);
  }

  std::vector<Variant> dense_baselines(const LayerWorkload& workload, Stage stage) const override {
    return {gpu_dense_baseline(workload, stage)};
  }
};

}  // namespace

const Variants& gpu_variants() {
  static const GpuVariants variants;
  return variants;
}

}  // namespace moebench::fused_moe
