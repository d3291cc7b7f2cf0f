// `step`: iterations of several expert-parallel layers, with a static placement and under the online balancer.
#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "benchmarks/load_balance/cases.hpp"
#include "benchmarks/load_balance/step_runners.hpp"
#include "harness/shape_flags.hpp"
#include "layer/backend.hpp"
#include "layer/expert_parallel.hpp"
#include "model/layer_file.hpp"
#include "support/text.hpp"

namespace moebench::load_balance {
namespace {

Fields step_params(const Scenario& scenario) {
  const LayerWorkload& workload = scenario.workload;
  const balance::BalancerSettings& balancer = scenario.balancer;
  Fields params = layer_params(workload.layer, {{"tokens", workload.tokens},
                                                {"hidden", workload.layer.hidden},
                                                {"intermediate", workload.layer.intermediate},
                                                {"experts", workload.layer.experts},
                                                {"top_k", workload.layer.top_k},
                                                {"dtype", dtype_name(workload.dtype)},
                                                {"routing", workload.routing.name},
                                                {"slots", std::int64_t{scenario.slots()}},
                                                {"layers", std::int64_t{scenario.layers}},
                                                {"steps", std::int64_t{scenario.steps}}});
  add_quant_param(workload.layer.quant, params);
  const Scenario usual;
  const auto add_unless_usual = [&](const char* key, const Value& value, const Value& usual_value) {
    if (value != usual_value) params.emplace_back(key, value);
  };
  const auto whole = [](std::int64_t value) { return Value(value); };
  add_unless_usual("drift", 100 * scenario.drift, 100 * usual.drift);
  add_unless_usual("policy", balance::policy_name(balancer.policy), balance::policy_name(usual.balancer.policy));
  add_unless_usual("groups", whole(balancer.cluster.groups), whole(usual.balancer.cluster.groups));
  add_unless_usual("tolerance", 100 * balancer.tolerance, 100 * usual.balancer.tolerance);
  add_unless_usual("updates_per_iter", whole(balancer.layer_updates_per_iter),
                   whole(usual.balancer.layer_updates_per_iter));
  add_unless_usual("update_after", whole(balancer.warmup_iterations), whole(usual.balancer.warmup_iterations));
  add_unless_usual("padding", scenario.padding, usual.padding);
  if (scenario.copy == CopyBy::kernel) params.emplace_back("copy", std::string("kernel"));
  return params;
}

// A balancer can at best give every rank the mean of the static placement's work.
Cost evenly_shared_cost(const Scenario& scenario, const std::vector<std::int32_t>& ids, const std::vector<int>& nodes) {
  const double weight = static_cast<double>(scenario.steps * scenario.layers) / scenario.ranks();
  Cost mean;
  for (const RankLoad& load : count_loads(scenario.workload.layer, Parallel::ep, ids, nodes)) {
    Work work = load.work;
    work.routed_tokens = 0;
    const Cost cost = expert_parallel_cost(scenario.workload.layer, work, load.traffic);
    mean.flops += weight * cost.flops;
    mean.fp8_flops += weight * cost.fp8_flops;
    mean.hbm_bytes += weight * cost.hbm_bytes;
    mean.wire_bytes += weight * cost.wire_bytes;
    mean.network_bytes += weight * cost.network_bytes;
    mean.either_bytes += weight * cost.either_bytes;
  }
  return mean;
}

SkipReason why_no_step(const Scenario& scenario, const std::vector<int>& node_of_rank) {
  if (scenario.slots() > kMaxExperts) return fmt::format("the layer takes at most {} slots", kMaxExperts);
  if (scenario.experts() < scenario.ranks()) return "a static placement would leave ranks without an expert";
  const balance::Cluster& cluster = scenario.balancer.cluster;
  for (int rank = 0; rank < cluster.ranks && cluster.nodes > 1; ++rank) {
    if (node_of_rank[rank] != rank / cluster.ranks_per_node()) return "--groups needs equal nodes of consecutive ranks";
  }
  return std::nullopt;
}

double slot_bytes(const Scenario& scenario, int slots) {
  return static_cast<double>(scenario.expert_bytes()) * scenario.layers * ceil_div(slots, scenario.ranks());
}

// The balancer's thread takes part in every iteration, so neither variant is a graph.
Variant step_variant(const char* name, Role role, std::unique_ptr<Runner> (*prepare)(StepProblem&),
                     const Scenario& scenario, int slots) {
  const LayerWorkload workload = workload_over_slots(scenario, slots);
  const LayerBackend* layer = &layer_backend(scenario.gpu);
  return {.name = name,
          .role = role,
          .prepare = prepare_with<StepProblem>(prepare),
          .unsupported =
              [layer, workload, scenario](Device& device) {
                const SkipReason reason = HostExperts::no_room(device, scenario, scenario.experts());
                return reason ? reason : layer->layer_unsupported(device, workload);
              },
          .needs_host = true,
          .bracketed = true,
          .memory_bytes = slot_bytes(scenario, slots) + layer->workspace_bytes(workload) +
                          exchange_memory_bytes(exchange_shape(workload), std::min(scenario.ranks(), 8)),
          .second_thread = prepare == balanced_runner ? "the balancer's worker" : nullptr};
}

}  // namespace

Case step_case(const Scenario& scenario, const std::vector<int>& node_of_rank) {
  const LayerWorkload& workload = scenario.workload;
  const std::vector<std::int32_t> ids = scenario.draw_ids(workload.seed);
  const RoutingSummary summary = summarize_routing(ids, workload.layer.experts);
  const int passes = scenario.steps * scenario.layers;
  Case made{.op = "step", .params = step_params(scenario), .details = routing_details(workload.routing, summary)};
  made.details.emplace_back("activation", activation_name(workload.layer.activation));
  if (workload.layer.ue8m0_scales) made.details.emplace_back("ue8m0_scales", true);
  made.costs.assign(scenario.ranks(), evenly_shared_cost(scenario, ids, node_of_rank));
  made.skip = why_no_step(scenario, node_of_rank);
  made.fixed_bytes =
      static_cast<double>(workload.own_tokens(0) * (2 * workload.layer.hidden + 8 * workload.layer.top_k)) *
      (passes + 1);
  if (!scenario.gpu) made.fixed_bytes += HostExperts::bytes(scenario, scenario.experts());
  made.memory_advice = [](double /*available*/) { return std::string("use fewer --steps, --layers or --tokens"); };
  made.variants = {step_variant("balanced", Role::kernel, balanced_runner, scenario, scenario.slots()),
                   step_variant("static", Role::baseline, static_runner, scenario, scenario.experts())};

  // Nothing rotates here: a layer is cold only if the other layers' weights have pushed it out of the cache.
  const double other_layers_bytes =
      static_cast<double>(summary.active_experts * scenario.expert_bytes()) * (scenario.layers - 1) / scenario.ranks();
  const auto warm = std::make_shared<bool>(false);
  made.make_problem = [scenario, warm, other_layers_bytes](Device& device, int /*sets*/) {
    *warm = other_layers_bytes < 3 * device.cache_bytes();
    return std::make_unique<StepProblem>(device, scenario);
  };
  made.annotate = [warm, passes](std::vector<Record>& records, const Hardware&, const Placement&) {
    for (Record& record : records) {
      if (*warm) record.cache = "warm";
      if (record.status == Status::ok) record.details.emplace_back("layer_us", record.time_us.median / passes);
    }
  };
  return made;
}

}  // namespace moebench::load_balance
