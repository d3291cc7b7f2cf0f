// Our variants of gemm-rs, the reduce-scatter alone, and the baselines.
#include "benchmarks/gemm_rs/gpu/runner.hpp"
#include "benchmarks/gemm_rs/variants.hpp"
#include "comm/gpu/reducer.hpp"
#include "layer/gpu/cublas_gemm.hpp"
#include "layer/gpu/kernel_args.hpp"

namespace moebench::gemm_rs {
namespace {

using Form = BaselineWeights::Form;
using Scatter = ScatteringRunner::Scatter;

// The bands share one buffer for the experts' rows.
class OwnRunner : public ScatteringRunner {
 public:
  // If it `expands`, it multiplies by the 16-bit values of the 4-bit weights.
  OwnRunner(GemmRsProblem& problem, Scatter scatter, bool expands)
      : ScatteringRunner(problem, scatter, expands ? Expansion::in_memory : Expansion::in_registers),
        shape_(gemm_shape(problem.workload, problem.rank, Stage::gemm2)),
        weights_(expands ? BaselineWeights(gpu_, problem.slice(), problem.weights, Form::expanded).tensors()
                         : problem.weights),
        expert_rows_(gpu_, problem.workload.dtype, shape_.rows, scatter_->rows().band),
        workspace_(Tensor::scratch(gpu_, static_cast<std::int64_t>(kernels::grouped_gemm_workspace_bytes()))) {
    if (expands) {
      shape_.format = WeightFormat::none();
      shape_.k_offset = 0;
    }
    kernels::GemmShape band = shape_;
    band.n = static_cast<int>(scatter_->rows().band);
    tactic_ = banded() ? kernels::choose_gemm_tactic(band, scatter_->compute_launch())
                       : kernels::choose_expert_tactic(band, scatter_->compute_launch());
    // The whole width may rule out the kernel that suits a band.
    if (kernels::expert_tactic_unfit(tactic_, shape_, scatter_->compute_launch())) tactic_ = kernels::GemmTactic{};
  }

  void stage() override {
    ScatteringRunner::stage();
    expert_rows_.poison();
  }

  Fields details() override {
    return {{"tactic", kernels::tactic_name(tactic_)}, {"bands", std::int64_t{scatter_->rows().bands()}}};
  }

 protected:
  void compute(int band, int set) override {
    const WeightPointers weights = weights_.at(set);
    kernels::GroupedGemmArgs gemm{.type = problem_.workload.dtype,
                                  .shape = shape_,
                                  .a = problem_.input.data(set),
                                  .weights = weights.values,
                                  .c = expert_rows_.data(),
                                  .offsets = problem_.given.offsets.data<std::int32_t>(set),
                                  .a_rows = kernels::RowOf::sorted,
                                  .c_rows = kernels::RowOf::sorted,
                                  .workspace = workspace_.data(),
                                  .weight_scales = weights.scales,
                                  .a_pitch = problem_.cast.pitch()};
    if (banded()) {
      gemm.first_column = static_cast<int>(band * scatter_->rows().band);
      gemm.columns = static_cast<int>(scatter_->rows().width(band));
    }
    check_cuda(kernels::expert_gemm(gemm, tactic_, false, scatter_->compute_launch()), "launching the GEMM");
    sum_band(band, set, expert_rows_, problem_.given.positions.data<std::int32_t>(set),
             kernels::streams(gemm, tactic_));
  }

 private:
  bool banded() const { return scatter_->rows().bands() > 1; }

  kernels::GemmShape shape_;
  WeightTensors weights_;
  Tensor expert_rows_;
  Tensor workspace_;
  kernels::ExpertTactic tactic_;
};

// The sequential variant's reduce-scatter, of partial sums that it computes beforehand.
class ScatterOnlyRunner final : public OwnRunner {
 public:
  explicit ScatterOnlyRunner(GemmRsProblem& problem) : OwnRunner(problem, Scatter::kernel, false) {}

  void stage() override {
    OwnRunner::stage();
    OwnRunner::compute(0, 0);
  }
  Fields details() override { return {}; }

 private:
  void compute(int /*band*/, int /*set*/) override {}
};

// cuBLASLt is given the experts' row counts in advance, and with fp8 its input in its own padded form.
class CublasRunner final : public ScatteringRunner {
 public:
  explicit CublasRunner(GemmRsProblem& problem)
      : ScatteringRunner(problem, Scatter::nccl, Expansion::in_memory),
        weights_(gpu_, problem.slice(), problem.weights, Form::for_cublas),
        gemm_(gpu_, problem.workload.dtype, problem.slice(),
              summarize_routing(problem.given.host.ids, problem.workload.layer.experts).counts),
        a_(problem.input),
        positions_(problem.given.positions),
        expert_rows_(gpu_, problem.workload.dtype, gemm_.rows(), problem.workload.layer.hidden) {
    if (problem.cast.active()) {
      a_ = Tensor(gpu_, problem.workload.dtype, gemm_.rows(), gemm_.a_columns(), problem.input.sets());
      positions_ = per_pair(gpu_, problem.workload, DType::int32, 1);
    }
    pad_input();
    gemm_.tune(a_.sets(), [&](int set) { multiply(set); });
  }

  void stage() override {
    ScatteringRunner::stage();
    expert_rows_.poison();
    gemm_.poison();
    pad_input();
  }

  Fields details() override {
    Fields fields = gemm_.details("");
    note_stronger_baseline(fields);
    return fields;
  }

 private:
  void pad_input() {
    if (!problem_.cast.active()) return;
    a_.zero();
    const SortedOrder order{nullptr, problem_.given.sorted_pairs.data<std::int32_t>(), positions_.data<std::int32_t>()};
    gemm_.gather(problem_.input.data(), problem_.input.rows(), problem_.cast.pitch(), order, a_.data());
    a_.replicate();
  }

  void multiply(int set) { gemm_.enqueue(a_.data(set), weights_.tensors().at(set), expert_rows_.data()); }

  void compute(int band, int set) override {
    multiply(set);
    sum_band(band, set, expert_rows_, positions_.data<std::int32_t>(set), false);
  }

  BaselineWeights weights_;
  CublasGemm gemm_;
  Tensor a_;
  Tensor positions_;
  Tensor expert_rows_;
};

WeightSlice widest_slice(const GemmRsShape& shape) {
  return weight_slice(shape.workload, Stage::gemm2, shape.workload.share(0));
}

double expert_row_bytes(const GemmRsShape& shape, std::int64_t columns) {
  return static_cast<double>(2 * shape.workload.tokens * shape.workload.layer.top_k * columns);
}

SkipReason link_unfit(const GemmRsShape& shape) {
  if (!shape.host_link || shape.workload.parts <= kMostCopyingRanks) return std::nullopt;
  return fmt::format("--link host takes at most {} shards", kMostCopyingRanks);
}

Variant own_variant(const GemmRsShape& shape, int nodes, Scatter scatter, bool expands) {
  const bool overlaps = scatter == Scatter::overlapping;
  return {.name = (overlaps ? kOverlappedVariant : kSequentialVariant) + (expands ? "-16-bit" : ""),
          .role = expands ? Role::baseline : Role::kernel,
          .prepare = prepare_with<GemmRsProblem>(
              [=](GemmRsProblem& problem) { return std::make_unique<OwnRunner>(problem, scatter, expands); }),
          .unsupported =
              [=](Device& device) {
                const bool needs_peers = !overlaps && device.world().size() > 1;
                return needs_peers ? HierarchicalReducer::obstacle(Gpu::of(device)) : link_unfit(shape);
              },
          .uses_nccl = nodes > 1,
          .memory_bytes = band_scatter_bytes(shape.output()) +
                          expert_row_bytes(shape, overlaps ? shape.band : shape.workload.layer.hidden) +
                          static_cast<double>(kernels::grouped_gemm_workspace_bytes()) +
                          (expands ? BaselineWeights::memory_bytes(widest_slice(shape), Form::expanded) : 0)};
}

Variant cublas_variant(const GemmRsShape& shape) {
  constexpr double kCublasBytes = 256 << 20;  // the workspaces of all streams
  const LayerWorkload& workload = shape.workload;
  const WeightSlice slice = widest_slice(shape);
  return {.name = workload.layer.quant.four_bit() ? kExpandingVariant : "cublaslt",
          .role = Role::baseline,
          .prepare = prepare_with<GemmRsProblem>(
              [](GemmRsProblem& problem) { return std::make_unique<CublasRunner>(problem); }),
          .unsupported =
              [shape](Device& device) {
                const LayerWorkload& own = shape.workload;
                const SkipReason reason = CublasGemm::unsupported(
                    device, own.dtype, weight_slice(own, Stage::gemm2, own.share(device.world().rank())));
                return reason ? reason : link_unfit(shape);
              },
          .uses_nccl = workload.communicates() && workload.parts > 1,
          .bakes_routing = true,
          .memory_bytes = band_scatter_bytes(shape.output()) +
                          expert_row_bytes(shape, workload.layer.hidden + slice.columns) +
                          BaselineWeights::memory_bytes(slice, Form::for_cublas) +
                          CublasGemm::expansion_bytes(slice, workload.tokens * workload.layer.top_k) + kCublasBytes};
}

}  // namespace

std::vector<Variant> gpu_gemm_rs_variants(const GemmRsShape& shape, int nodes) {
  std::vector<Variant> variants;
  for (const bool expands : {false, true}) {
    if (expands && !shape.workload.layer.quant.four_bit()) continue;
    for (const Scatter scatter : {Scatter::overlapping, Scatter::kernel}) {
      variants.push_back(own_variant(shape, nodes, scatter, expands));
    }
  }
  if (shape.output().ranks > 1) {
    Variant& alone = variants.emplace_back(own_variant(shape, nodes, Scatter::kernel, false));
    alone.name = kScatterVariant;
    alone.role = Role::baseline;
    alone.prepare = prepare_with<GemmRsProblem>(
        [](GemmRsProblem& problem) { return std::make_unique<ScatterOnlyRunner>(problem); });
    alone.ceiling = true;
  }
  variants.push_back(cublas_variant(shape));
  return variants;
}

}  // namespace moebench::gemm_rs
