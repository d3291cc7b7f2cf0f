#include "benchmarks/fused_moe/cases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>

#include "benchmarks/fused_moe/dense_runner.hpp"
#include "benchmarks/fused_moe/layer_runner.hpp"
#include "benchmarks/fused_moe/memory.hpp"
#include "benchmarks/fused_moe/plugin_port.hpp"
#include "harness/shape_flags.hpp"
#include "layer/baselines.hpp"
#include "layer/block.hpp"
#include "layer/router_rule.hpp"
#include "layer/workload_params.hpp"
#include "model/layer_file.hpp"
#include "model/quant.hpp"
#include "support/text.hpp"

namespace moebench::fused_moe {
namespace {

// What a whole block has beyond its routed experts.
void add_block_details(const Layer& layer, Fields& details) {
  const Router& router = layer.router;
  if (router.groups > 1) details.emplace_back("group_score", ranking_scores(layer) == 1 ? "best_one" : "best_two");
  if (layer.glu != GluOptions{}) {
    details.insert(details.end(), {{"glu_limit", layer.glu.limit},
                                   {"glu_alpha", layer.glu.alpha},
                                   {"glu_linear_offset", layer.glu.linear_offset}});
  }
  if (layer.shared.intermediate > 0) {
    details.insert(details.end(), {{"shared_intermediate", layer.shared.intermediate},
                                   {"shared_quant", quant_name(layer.shared.quant)}});
  }
  if (layer.latent.model_hidden > 0) details.emplace_back("model_hidden", layer.latent.model_hidden);
  for (const auto& [key, present] : {std::pair{"choice_bias", router.choice_bias},
                                     {"logit_bias", router.logit_bias},
                                     {"expert_biases", layer.expert_biases},
                                     {"shared_gate", layer.shared.gated},
                                     {"latent_norm", layer.latent.norm}}) {
    if (present) details.emplace_back(key, true);
  }
}

// With the params, enough to build the same layer again. A router's settings appear where its rule has them.
Fields layer_details(const Layer& layer) {
  const Router& router = layer.router;
  Fields details{{"activation", activation_name(layer.activation)}, {"router", router_name(router.kind)}};
  if (router.kind != RouterKind::input_sigmoid) details.emplace_back("renormalize", router.renormalize);
  if (chooses_on_scores(router)) {
    details.emplace_back("groups", std::int64_t{router.groups});
    details.emplace_back("top_groups", std::int64_t{router.top_groups});
  }
  if (router.scale != 1) details.emplace_back("router_scale", router.scale);
  if (layer.ue8m0_scales) details.emplace_back("ue8m0_scales", true);
  if (layer.as_shipped) add_block_details(layer, details);
  if (!layer.not_measured.empty()) details.emplace_back("not_measured", join(layer.not_measured, "; "));
  add_assumed(layer, details);
  return details;
}

template <typename OwnProblem, typename... Extra>
auto problem_maker(const LayerWorkload& workload, Extra... extra) {
  return [workload, extra...](Device& device, int sets) -> std::unique_ptr<Problem> {
    return std::make_unique<OwnProblem>(device, workload, extra..., sets);
  };
}

template <typename OwnProblem, typename Prepare>
void set_only_variant(Case& stage_case, const LayerWorkload& workload, const std::string& name, Prepare prepare) {
  stage_case.make_problem = problem_maker<OwnProblem>(workload);
  stage_case.variants = {{name, Role::kernel, prepare_with<OwnProblem>(prepare)}};
}

void add_baselines(Case& made, std::vector<Variant> baselines) {
  for (Variant& baseline : baselines) made.variants.push_back(std::move(baseline));
  made.annotate = [](std::vector<Record>& records, const Hardware&, const Placement&) {
    keep_from_standing_alone(records, kExpandingVariant);
  };
}

bool may_go_in_bands(const LayerWorkload& workload, int nodes) {
  return workload.communicates() &&
         (workload.forced_sum ? workload.forced_sum == SumMode::gemm_rs : tries_gemm_rs(workload, nodes));
}

// What else in a layer needs the GEMMs.
SkipReason rules_out_gemv(const LayerWorkload& workload, int nodes) {
  if (workload.parallel == Parallel::ep) return "gemv does not run under expert parallelism";
  if (std::ranges::count(dense_stages_of(workload), Stage::shared) > 0) {
    return "gemv does not run beside a shared expert that has kernels of its own";
  }
  if (may_go_in_bands(workload, nodes)) return "gemv has no bands for gemm-rs; give --mode allreduce";
  return std::nullopt;
}

SkipReason rules_out_summing(const LayerWorkload& workload, int nodes) {
  if (workload.parallel == Parallel::ep) return "summing does not run under expert parallelism";
  if (may_go_in_bands(workload, nodes)) return "summing has no bands for gemm-rs; give --mode allreduce";
  return std::nullopt;
}

const Variants& variants_for([[maybe_unused]] bool gpu) {
#if MOEBENCH_HAS_CUDA
  if (gpu) return gpu_variants();
#endif
  return cpu_variants();
}

}  // namespace

std::string stage_name(Stage stage) {
  constexpr std::array kNames{"route", "sort", "gemm1", "gemm2", "sum", "router", "shared", "down", "up"};
  return kNames.at(static_cast<std::size_t>(stage));
}

WorkloadCases::WorkloadCases(const LayerWorkload& workload, const Request& request, const Tuner& tuner)
    : workload_(workload),
      backend_(&layer_backend(request.gpu)),
      variants_(&variants_for(request.gpu)),
      tuner_(&tuner),
      with_gemv_(request.arguments.has("--gemv")),
      with_summing_(request.arguments.has("--summing")),
      nodes_(count_nodes(request.node_of_rank)) {
  const std::vector<std::int32_t> choices = draw_choices(workload, workload.seed);
  summary_ = summarize_routing(choices, workload.layer.experts);
  loads_ = count_loads(workload.layer, workload.parallel, choices,
                       workload.shard ? std::vector<int>(workload.parts) : request.node_of_rank);
  loads_.erase(loads_.begin(), loads_.begin() + workload.shard_part);
  loads_.resize(request.node_of_rank.size());
}

Cost WorkloadCases::cost(std::optional<Stage> stage, const RankLoad& load) const {
  if (stage) return stage_cost(workload_.layer, *stage, load.work);
  if (!workload_.communicates()) return layer_cost(workload_.layer, load.work);
  if (workload_.parallel == Parallel::tp)
    return tensor_parallel_cost(workload_.layer, load.work, workload_.parts, nodes_);
  return expert_parallel_cost(workload_.layer, load.work, load.traffic);
}

Case WorkloadCases::without_variants(const std::string& op, std::optional<Stage> stage) const {
  Case made{.op = op, .params = workload_params(workload_), .details = routing_details(workload_.routing, summary_)};
  for (auto& field : layer_details(workload_.layer)) made.details.push_back(std::move(field));
  if (tuner_->active()) made.details.emplace_back("tactic_table", tuner_->table_name());
  for (const RankLoad& load : loads_) made.costs.push_back(cost(stage, load));
  made.set_bytes = problem_bytes(workload_, stage);
  made.fixed_bytes = passing_bytes(workload_, stage);
  made.skip = why_impossible(workload_);
  made.memory_advice = [workload = workload_, backend = backend_](double available_bytes) {
    return shard_advice(workload, *backend, available_bytes);
  };
  return made;
}

Case WorkloadCases::layer() const {
  Case made = without_variants(kLayerOp, std::nullopt);
  made.fixed_bytes += layer_workspace_bytes(workload_, *backend_);
  made.make_problem = problem_maker<LayerProblem>(workload_);
  made.port = layer_port(workload_);
  const auto prepare = [backend = backend_](Problem& problem, const TacticPair& tactics) -> std::unique_ptr<Runner> {
    return own_layer_runner(*backend, dynamic_cast<LayerProblem&>(problem), tactics);
  };
  const Variant fused{.name = variants_->variant_name(),
                      .prepare = [prepare](Problem& problem) { return prepare(problem, {}); },
                      .unsupported = [backend = backend_, workload = workload_](
                                         Device& device) { return backend->layer_unsupported(device, workload); }};
  made.variants = {fused};
  if (tuner_->active()) {
    made.variants.push_back(tuner_->tuned_variant(workload_, fused, prepare));
    made.variants.back().memory_bytes = layer_workspace_bytes(workload_, *backend_);
  }
  if (with_gemv_) made.variants.push_back(gemv_variant());
  if (with_summing_) {
    for (const char* tactic : {kSummingTactic, kNotSummingTactic}) made.variants.push_back(summing_variant(tactic));
  }
  if (workload_.communicates() && workload_.parallel == Parallel::ep &&
      exchange_modes(workload_, nodes_).back() == ExchangeMode::low_latency) {
    if (!made.skip) made.skip = low_latency_unfit(workload_, nodes_);
    made.variants.push_back({.name = fused.name + "-chain",
                             .prepare = prepare_with<LayerProblem>([backend = backend_](LayerProblem& problem) {
                               return own_layer_runner(*backend, problem, {}, ExchangeMode::throughput);
                             }),
                             .unsupported = fused.unsupported,
                             .memory_bytes = layer_workspace_bytes(workload_, *backend_)});
  }
  if (workload_.forced_sum == SumMode::gemm_rs && !made.skip) {
    made.skip = variants_ == &cpu_variants() ? "--mode gemm-rs needs a GPU" : gemm_rs_unfit(workload_, nodes_);
  }
  add_baselines(made, variants_->layer_baselines(workload_));
  return made;
}

Variant WorkloadCases::forced_variant(const std::string& suffix, const TacticPair& tactics,
                                      std::function<SkipReason(Device&)> unfit) const {
  return {.name = variants_->variant_name() + "-" + suffix,
          .prepare = prepare_with<LayerProblem>([backend = backend_, tactics](LayerProblem& problem) {
            return own_layer_runner(*backend, problem, tactics);
          }),
          .unsupported =
              [backend = backend_, workload = workload_, unfit = std::move(unfit)](Device& device) {
                const SkipReason reason = unfit(device);
                return reason ? reason : backend->layer_unsupported(device, workload);
              },
          .memory_bytes = layer_workspace_bytes(workload_, *backend_)};
}

Variant WorkloadCases::gemv_variant() const {
  return forced_variant(kGemvTactic, {kGemvTactic, kGemvTactic},
                        [backend = backend_, workload = workload_, nodes = nodes_](Device& device) {
                          const SkipReason reason = rules_out_gemv(workload, nodes);
                          return reason ? reason : backend->gemv_unsupported(device, expert_workload(workload));
                        });
}

Variant WorkloadCases::summing_variant(const char* tactic) const {
  return forced_variant(tactic, {"", tactic},
                        [backend = backend_, workload = workload_, nodes = nodes_](Device& device) {
                          const SkipReason reason = rules_out_summing(workload, nodes);
                          return reason ? reason : backend->summing_unsupported(device, expert_workload(workload));
                        });
}

std::vector<Variant> WorkloadCases::gemm_variants(Stage gemm) const {
  const auto prepare = [variants = variants_, gemm](Problem& problem, const TacticPair& tactics) {
    return variants->gemm(dynamic_cast<GemmProblem&>(problem), gemm == Stage::gemm1 ? tactics.gemm1 : tactics.gemm2);
  };
  const Variant fused{variants_->variant_name(), Role::kernel,
                      [prepare](Problem& problem) { return prepare(problem, {}); }};
  if (!tuner_->active()) return {fused};
  return {fused, tuner_->tuned_variant(workload_, fused, prepare)};
}

void WorkloadCases::add_dense_variants(Case& made, Stage stage) const {
  made.fixed_bytes += DenseStages::workspace_bytes(workload_, stage);
  made.variants = {{variants_->variant_name(), Role::kernel, [backend = backend_](Problem& problem) {
                      return dense_runner(problem, std::bind_front(&LayerBackend::dense_stages, backend),
                                          Expansion::in_registers);
                    }}};
  add_baselines(made, variants_->dense_baselines(workload_, stage));
}

Case WorkloadCases::stage(Stage stage) const {
  Case made = without_variants(stage_name(stage), stage);
  const std::string name = variants_->variant_name();
  switch (stage) {
    case Stage::route:
      set_only_variant<RouteProblem>(made, workload_, name, [backend = backend_](RouteProblem& problem) {
        return make_runner([backend, &problem](int set) { backend->route(*problem.device, problem.operands(set)); });
      });
      break;
    case Stage::sort:
      set_only_variant<SortProblem>(made, workload_, name, std::bind_front(&Variants::sort, variants_));
      break;
    case Stage::sum:
      set_only_variant<SumProblem>(made, workload_, name, std::bind_front(&Variants::sum, variants_));
      break;
    case Stage::gemm1:
    case Stage::gemm2:
      made.make_problem = problem_maker<GemmProblem>(workload_, stage);
      made.variants = gemm_variants(stage);
      made.port = gemm_port(workload_, stage);
      break;
    case Stage::router:
      made.make_problem = problem_maker<RouterProblem>(workload_);
      add_dense_variants(made, stage);
      break;
    case Stage::shared:
    case Stage::down:
    case Stage::up:
      made.make_problem = problem_maker<DenseProblem>(workload_, stage);
      add_dense_variants(made, stage);
      break;
  }
  return made;
}

Case WorkloadCases::tuning(Stage gemm) const {
  Case made = stage(gemm);
  made.port.reset();
  tuner_->time_candidates(workload_, gemm, made, [variants = variants_](Problem& problem, const std::string& tactic) {
    return variants->gemm(dynamic_cast<GemmProblem&>(problem), tactic);
  });
  return made;
}

}  // namespace moebench::fused_moe
