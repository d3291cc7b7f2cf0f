// Our variants of ag_gemm, and the all-gather alone.
#include "benchmarks/ag_gemm/gpu/sharded_a.hpp"
#include "benchmarks/ag_gemm/gpu/sorter.hpp"
#include "benchmarks/ag_gemm/variants.hpp"
#include "kernels/gemm/grouped_gemm.hpp"
#include "layer/gpu/baseline_weights.hpp"
#include "layer/gpu/kernel_args.hpp"
#include "layer/tuner.hpp"
#include "support/text.hpp"

namespace moebench::ag_gemm {
namespace {

enum class GemmMode : std::uint8_t { overlapped, persistent, non_persistent };

std::unique_ptr<AllGather> best_all_gather(AgGemmProblem& problem) {
  return gather_of_a(problem, pushing_unsupported(problem.device) ? std::nullopt : std::optional(PushOptions{}));
}

SkipReason tactic_unfit(const Gpu& gpu, const AgGemmShape& shape, GemmMode mode, const kernels::ExpertTactic& tactic) {
  if (mode == GemmMode::overlapped && shape.gathers() && std::holds_alternative<kernels::StreamingTactic>(tactic)) {
    return "it cannot wait for shards";
  }
  return kernels::expert_tactic_unfit(tactic, shape.gemm(gpu.world().rank()), gpu.launch());
}

class OwnGemmRunner final : public Runner {
 public:
  OwnGemmRunner(AgGemmProblem& problem, GemmMode mode, const std::optional<kernels::ExpertTactic>& forced)
      : problem_(problem),
        shape_(problem.shape.gemm(problem.rank)),
        gpu_(Gpu::of(problem.device)),
        mode_(mode),
        gather_(mode == GemmMode::overlapped ? gather_of_a(problem, PushOptions{.overlaps = true})
                                             : best_all_gather(problem)),
        launch_(mode == GemmMode::overlapped ? gather_->overlap_launch() : gpu_.launch()),
        sorter_(gpu_, problem.shape),
        sorted_(gpu_, problem.shape),
        workspace_(Tensor::scratch(gpu_, static_cast<std::int64_t>(kernels::grouped_gemm_workspace_bytes()))) {
    tactic_ = forced.value_or(kernels::choose_expert_tactic(shape_, launch_));
  }

  // From now on it multiplies by the 16-bit values of the 4-bit weights.
  void expand_weights() {
    expanded_.emplace(gpu_, problem_.slice(), problem_.weights, BaselineWeights::Form::expanded);
    shape_.format = WeightFormat::none();
    tactic_ = kernels::choose_expert_tactic(shape_, launch_);
  }

  void tune() {
    const AgGemmShape& shape = problem_.shape;
    std::vector<kernels::ExpertTactic> tactics = kernels::expert_tactics(shape_.format);
    std::vector<TacticCandidate> candidates;
    for (kernels::ExpertTactic& tactic : tactics) {
      // Tiled tactics that run alike get one name, and so are timed once.
      if (auto* tiled = std::get_if<kernels::GemmTactic>(&tactic))
        *tiled = kernels::gemm_tactic_as_run(*tiled, args(0));
      SkipReason unfit = tactic_unfit(gpu_, shape, mode_, tactic);
      if (!unfit) unfit = not_worth_timing(tactic, shape.pairs(), shape.experts);
      candidates.push_back({kernels::tactic_name(tactic), unfit, [this, tactic](int set) { run(tactic, set); }});
    }
    const Autotuned tuned = autotune(gpu_, candidates, problem_.sets);
    tactic_ = tactics[tuned.winner];
    tuning_details_ = tuned.details;
  }

  void enqueue(int set) override { run(tactic_, set); }

  void stage() override {
    gather_->stage();
    sorted_.poison();
    if (expanded_) expanded_->update(problem_.slice());
  }

  Verdict verify(Problem& /*problem*/, int set) override {
    return problem_.verify_with(set, expanded_ ? Expansion::in_memory : Expansion::in_registers);
  }

  Fields details() override {
    Fields fields{{"tactic", kernels::tactic_name(kernels::expert_tactic_as_run(tactic_, args(0), launch_))}};
    if (mode_ == GemmMode::overlapped && problem_.shape.gathers()) {
      const double most_stops = gpu_.world().all().max(static_cast<double>(gather_->stops()));
      fields.emplace_back("gemm_stops", static_cast<std::int64_t>(most_stops));
    }
    fields.insert(fields.end(), tuning_details_.begin(), tuning_details_.end());
    return fields;
  }

 private:
  kernels::GroupedGemmArgs args(int set) const {
    const AgGemmShape& shape = problem_.shape;
    const WeightPointers weights = (expanded_ ? expanded_->tensors() : problem_.weights).at(set);
    kernels::GroupedGemmArgs gemm{.type = shape.type,
                                  .shape = shape_,
                                  .a = gather_->gathered(problem_.a.data(set)),
                                  .weights = weights.values,
                                  .c = problem_.c.data(set),
                                  .offsets = sorted_.offsets.data<std::int32_t>(),
                                  .sorted_pairs = sorted_.pairs.data<std::int32_t>(),
                                  .top_k = static_cast<int>(shape.top_k),
                                  .persistent = mode_ != GemmMode::non_persistent,
                                  .workspace = workspace_.data(),
                                  .weight_scales = weights.scales};
    if (mode_ != GemmMode::overlapped) return gemm;
    gemm.offsets_per_expert = shape.shards;
    gemm.arriving = {.tiles = sorted_.tiles.data<kernels::RowTile>(), .shards = shape.shards};
    return gather_->overlapped(gemm);
  }

  void run(const kernels::ExpertTactic& tactic, int set) {
    gather_->start(problem_.a.data(set));
    if (mode_ == GemmMode::overlapped) {
      sorter_.with_tiles(problem_.ids.data<std::int32_t>(set), sorted_);
      gather_->overlap(args(set), tactic);
    } else {
      sorter_.by_expert(problem_.ids.data<std::int32_t>(set), sorted_);
      gather_->wait();
      check_cuda(kernels::expert_gemm(args(set), tactic, false, launch_), "the grouped GEMM");
    }
    gather_->finish();
  }

  AgGemmProblem& problem_;
  kernels::GemmShape shape_;
  Gpu& gpu_;
  GemmMode mode_;
  std::unique_ptr<AllGather> gather_;
  kernels::Launch launch_;
  PairSorter sorter_;
  SortedPairs sorted_;
  Tensor workspace_;
  kernels::ExpertTactic tactic_;
  Fields tuning_details_;
  std::optional<BaselineWeights> expanded_;
};

// Tuning is collective, so all ranks first learn whether one of them ran out of memory.
std::unique_ptr<OwnGemmRunner> tuned_runner(AgGemmProblem& problem, GemmMode mode) {
  std::unique_ptr<OwnGemmRunner> runner;
  std::string shortage;
  try {
    runner = std::make_unique<OwnGemmRunner>(problem, mode, std::nullopt);
    problem.device.evict_cache();  // allocates on first use
  } catch (const OutOfMemory& error) {
    shortage = error.what();
  }
  shortage = problem.device.world().all().first_message(shortage);
  if (!shortage.empty()) throw OutOfMemory("{}", shortage);
  runner->tune();
  return runner;
}

class GatherOnlyRunner final : public Runner {
 public:
  explicit GatherOnlyRunner(AgGemmProblem& problem) : problem_(problem), gather_(best_all_gather(problem)) {}

  void enqueue(int set) override {
    gather_->start(problem_.a.data(set));
    gather_->finish();
  }
  void stage() override { gather_->stage(); }
  Verdict verify(Problem& /*problem*/, int set) override {
    return problem_.verify_gathered(gather_->gathered(problem_.a.data(set)));
  }

 private:
  AgGemmProblem& problem_;
  std::unique_ptr<AllGather> gather_;
};

kernels::ExpertTactic tactic_named(const std::string& name, const WeightFormat& format) {
  if (const std::optional<kernels::ExpertTactic> tactic = kernels::parse_expert_tactic(name)) return *tactic;
  return find_tactic(match_name("tactic", name, gpu_layer_backend().tactics(format)), format)
      .value_or(kernels::GemmTactic{});
}

SkipReason own_gemm_unsupported(Device& device, const AgGemmShape& shape, GemmMode mode,
                                const std::optional<kernels::ExpertTactic>& forced) {
  if (mode == GemmMode::overlapped) {
    if (shape.shards > kernels::kMaxArrivingShards)
      return fmt::format("needs at most {} ranks", kernels::kMaxArrivingShards);
    if (SkipReason reason = pushing_unsupported(device)) return reason;
  }
  if (!forced) return std::nullopt;
  const SkipReason unfit = tactic_unfit(Gpu::of(device), shape, mode, *forced);
  return unfit ? fmt::format("{} is left out: {}", kernels::tactic_name(*forced), *unfit) : unfit;
}

Variant own_gemm_variant(const std::string& name, const AgGemmShape& shape, GemmMode mode,
                         const std::optional<kernels::ExpertTactic>& forced, bool tune) {
  return {.name = name,
          .prepare = prepare_with<AgGemmProblem>([=](AgGemmProblem& problem) {
            return tune ? tuned_runner(problem, mode) : std::make_unique<OwnGemmRunner>(problem, mode, forced);
          }),
          .unsupported = [=](Device& device) { return own_gemm_unsupported(device, shape, mode, forced); },
          .memory_bytes = gathered_bytes(shape) + SortedPairs::bytes(shape) +
                          static_cast<double>(kernels::grouped_gemm_workspace_bytes())};
}

// What a user who does not take the 4-bit kernels would run.
Variant own_16_bit_variant(const std::string& name, const AgGemmShape& shape, GemmMode mode) {
  Variant variant = own_gemm_variant(name + "-16-bit", shape, mode, std::nullopt, false);
  variant.role = Role::baseline;
  variant.prepare = prepare_with<AgGemmProblem>([mode](AgGemmProblem& problem) {
    auto runner = std::make_unique<OwnGemmRunner>(problem, mode, std::nullopt);
    runner->expand_weights();
    return runner;
  });
  variant.memory_bytes += BaselineWeights::memory_bytes(shape.weights(0, 0), BaselineWeights::Form::expanded);
  return variant;
}

}  // namespace

std::vector<Variant> gpu_ag_gemm_variants(const AgGemmShape& shape, int nodes, const TacticChoice& tactics) {
  std::vector<Variant> variants;
  for (const auto& [name, mode] : {std::pair{kOverlappedVariant, GemmMode::overlapped},
                                   {kSequentialVariant, GemmMode::persistent},
                                   {"non-persistent", GemmMode::non_persistent}}) {
    if (tactics.forced.empty()) variants.push_back(own_gemm_variant(name, shape, mode, std::nullopt, tactics.autotune));
    for (const std::string& tactic : tactics.forced) {
      const std::string full_name = tactics.forced.size() == 1 ? name : fmt::format("{}@{}", name, tactic);
      variants.push_back(own_gemm_variant(full_name, shape, mode, tactic_named(tactic, shape.format), false));
    }
  }
  if (shape.format.four_bit()) {
    variants.push_back(own_16_bit_variant(kOverlappedVariant, shape, GemmMode::overlapped));
    variants.push_back(own_16_bit_variant(kSequentialVariant, shape, GemmMode::persistent));
  }
  if (shape.gathers()) {
    variants.push_back({.name = kAllGatherVariant,
                        .role = Role::baseline,
                        .prepare = prepare_with<AgGemmProblem>(
                            [](AgGemmProblem& problem) { return std::make_unique<GatherOnlyRunner>(problem); }),
                        .ceiling = true,
                        .memory_bytes = gathered_bytes(shape)});
  }
  for (Variant& variant : variants) variant.uses_nccl = nodes > 1;
  for (Variant& variant : cublas_ag_gemm_variants(shape)) variants.push_back(std::move(variant));
  return variants;
}

}  // namespace moebench::ag_gemm
