#include "benchmarks/fused_moe/plugin_port.hpp"

#include <algorithm>

#include "benchmarks/fused_moe/layer_problem.hpp"
#include "layer/block.hpp"
#include "layer/plain_tensors.hpp"
#include "layer/router_rule.hpp"
#include "model/layer_file.hpp"
#include "model/quant.hpp"

namespace moebench::fused_moe {
namespace {

// Unlike a record's details, they leave no default unsaid.
Fields expert_params(const LayerWorkload& workload) {
  const Layer& layer = workload.layer;
  const Share share = workload.share(0);
  return {{"activation", activation_name(layer.activation)},
          {"glu_limit", layer.glu.limit},
          {"glu_alpha", layer.glu.alpha},
          {"glu_linear_offset", layer.glu.linear_offset},
          {"weights_on_input", workload.scales_input()},
          {"ue8m0_scales", layer.ue8m0_scales},
          {"x_scale", double{input_cast(workload, Stage::gemm1, share).given}},
          {"middle_scale", double{input_cast(workload, Stage::gemm2, share).given}}};
}

Fields layer_port_params(const LayerWorkload& workload) {
  const Layer& layer = workload.layer;
  Fields params = expert_params(workload);
  params.insert(params.end(), {{"router", router_name(layer.router.kind)},
                               {"renormalize", renormalizes(layer.router)},
                               {"groups", std::int64_t{layer.router.groups}},
                               {"top_groups", std::int64_t{layer.router.top_groups}},
                               {"group_scores", ranking_scores(layer)},
                               {"router_scale", layer.router.scale},
                               {"model_hidden", layer.model_hidden()},
                               {"shared_intermediate", layer.shared.intermediate},
                               {"norm_epsilon", double{kNormEpsilon}}});
  if (layer.shared.intermediate > 0 && layer.shared.quant.quantized()) {
    params.emplace_back("shared_quant", quant_name(layer.shared.quant));
  }
  return params;
}

// Of the intermediate width. The blocks of the first GEMM's rows are those of the second's columns, or single rows.
std::int64_t block_offset(const WeightSlice& second) {
  return second.column_offset();
}

Fields share_params(const WorkloadProblem& problem) {
  return {{"first_expert", problem.share.first_expert},
          {"local_experts", problem.share.experts},
          {"block_offset", block_offset(weight_slice(problem.workload, Stage::gemm2, problem.share))}};
}

bool is_expert_shard(const LayerWorkload& workload) {
  return workload.shard && workload.parallel == Parallel::ep;
}

bool takes_ids(const PluginTerms& terms) {
  return (terms.needs & MOEBENCH_NEEDS_IDS) != 0;
}

template <typename T>
std::vector<float> as_floats(const std::vector<T>& values) {
  return {values.begin(), values.end()};
}

// A dense matrix of the block, or some of its rows.
void add_matrix(PluginData& data, const std::string& name, WeightSlice slice, std::int64_t first, std::int64_t rows) {
  slice.first_row = first;
  slice.rows = rows;
  add_plain_weights(data, name, slice);
  data.tensors.back().shape = {rows, slice.columns};
}

void add_router(const LayerProblem& problem, PluginData& data) {
  const Layer& layer = problem.workload.layer;
  data.add_input(layer.as_shipped ? "logit_offsets" : "logits", problem.router.logits);
  if (layer.router.choice_bias) {
    data.add_input("choice_bias", problem.router.bias, {layer.experts});
  }
  if (!layer.as_shipped) return;
  data.add_input("logit_bias", problem.router.logit_bias, {layer.experts});
  const WeightSlice slice = dense_slice(problem.workload, Stage::router);
  add_matrix(data, "router_w", slice, 0, layer.experts);
  if (layer.shared.gated) add_matrix(data, "shared_gate_w", slice, layer.experts, 1);
}

void add_choices(const LayerProblem& problem, PluginData& data) {
  const RouteProblem* router = &problem.router;
  const std::int64_t tokens = problem.x.rows();
  const std::int64_t top_k = problem.workload.layer.top_k;
  data.add_input("topk_ids", DType::int32, tokens, top_k, [router] { return router->expected.ids; });
  data.add_input("topk_weights", DType::fp32, tokens, top_k, [router] { return as_floats(router->expected.weights); });
  if (!problem.workload.layer.shared.gated) return;
  data.add_input("shared_weights", DType::fp32, tokens, 1,
                 [router] { return as_floats(router->expected_shared_weights); });
}

// Shared experts that we fold into the routed ones are the last of those.
void add_shared_experts(const LayerProblem& problem, PluginData& data) {
  const LayerWorkload& workload = problem.workload;
  if (workload.layer.shared.intermediate == 0) return;
  for (const Stage gemm : {Stage::gemm1, Stage::gemm2}) {
    WeightSlice slice = problem.slice_of(gemm);
    slice.first_expert = workload.layer.experts;
    slice.experts = folded_experts(workload);
    if (slice.experts == 0) slice = shared_slice(workload, gemm, problem.rank);
    add_plain_weights(data, gemm == Stage::gemm1 ? "shared_w1" : "shared_w2", slice);
    if (gemm == Stage::gemm2) data.params.emplace_back("shared_block_offset", block_offset(slice));
  }
}

void add_latent_projections(const LayerProblem& problem, PluginData& data) {
  if (!problem.dense.has(Stage::up)) return;
  for (const Stage stage : {Stage::down, Stage::up}) {
    const WeightSlice slice = dense_slice(problem.workload, stage);
    add_matrix(data, stage == Stage::down ? "down_w" : "up_w", slice, 0, slice.rows);
  }
  data.add_input("norm_w", problem.dense.norm, {problem.workload.layer.hidden});
}

// The rows that dispatch would bring, with ids of the whole layer.
void bind_received_rows(const LayerProblem& problem, const ReceivedRows& received, const PluginTerms& terms,
                        PluginData& data) {
  const LocalPairs* pairs = &received.pairs.host;
  const std::int64_t rows = received.x.rows();
  const std::int64_t top_k = problem.workload.layer.top_k;
  const auto first = static_cast<std::int32_t>(problem.share.first_expert);
  data.add_input("x", received.x);
  data.add_input("topk_ids", DType::int32, rows, top_k, [pairs, first, count = rows * top_k] {
    std::vector<std::int32_t> ids(count, -1);
    std::ranges::transform(pairs->ids, ids.begin(), [&](std::int32_t id) { return id < 0 ? -1 : first + id; });
    return ids;
  });
  data.add_input("topk_weights", DType::fp32, rows, top_k, [pairs, count = rows * top_k] {
    std::vector<float> weights = pairs->weights;
    weights.resize(count);
    return weights;
  });
  data.add_input("valid_rows", received.pairs.rows, {1});
  data.add("y", received.y);
  data.verify = [&received, extra = extra_roundings(terms)](int set) {
    return received.checker.allowing(extra).check("y", received.y.matrix(set));
  };
}

void bind_layer(LayerProblem& problem, const PluginTerms& terms, PluginData& data) {
  data.params = share_params(problem);
  add_plain_weights(data, "w1", weight_slice(problem.workload, Stage::gemm1, problem.share));
  add_plain_weights(data, "w2", weight_slice(problem.workload, Stage::gemm2, problem.share));
  if (problem.received) return bind_received_rows(problem, *problem.received, terms, data);
  data.add_input("x", problem.x);
  takes_ids(terms) ? add_choices(problem, data) : add_router(problem, data);
  add_shared_experts(problem, data);
  add_latent_projections(problem, data);
  data.add("y", problem.y);
  data.verify = [&problem, extra = extra_roundings(terms)](int set) {
    return problem.checker.allowing(extra).check("y", problem.y.matrix(set));
  };
}

void bind_gemm(GemmProblem& problem, const PluginTerms& terms, PluginData& data) {
  const GivenPairs& given = problem.given;
  data.params = share_params(problem);
  add_plain_input(data, "x", problem.input, problem.cast_in);
  data.add_input("offsets", given.offsets, {given.offsets.elements()});
  if (problem.stage == Stage::gemm1) {
    data.add_input("sorted_pairs", given.sorted_pairs, {given.sorted_pairs.elements()});
    if (problem.workload.scales_input()) data.add_input("topk_weights", given.weights);
  }
  add_plain_weights(data, problem.stage == Stage::gemm1 ? "w1" : "w2",
                    weight_slice(problem.workload, problem.stage, problem.share));
  data.verify = [&problem, join = add_plain_output(data, "y", problem.output, problem.cast_out),
                 extra = extra_roundings(terms)](int set) {
    join(set);
    return problem.checker.allowing(extra).check("y", problem.output.matrix(set));
  };
}

double filling_bytes_of(const LayerWorkload& workload, Stage gemm) {
  return plain_filling_bytes(weight_slice(workload, gemm, workload.share(0)));
}

}  // namespace

std::shared_ptr<const PluginPort> layer_port(const LayerWorkload& workload) {
  const Layer& layer = workload.layer;
  PluginPort port{.params = layer_port_params(workload),
                  .terms = {MOEBENCH_NEEDS_IDS, MOEBENCH_ROUNDS_PARTIAL_SUMS | weight_roundings(layer.quant) |
                                                    weight_roundings(layer.shared.quant)},
                  .fixed_bytes = filling_bytes_of(workload, Stage::gemm1),
                  .bind = bind_with(bind_layer)};
  if (layer.quant.fp8() || layer.shared.quant.fp8()) {
    port.terms.roundings |= MOEBENCH_ROUNDS_OWN_CAST | MOEBENCH_ROUNDS_NO_CAST;
  }
  port.unsupported = [shard = is_expert_shard(workload),
                      whole = layer.as_shipped](const PluginTerms& terms) -> SkipReason {
    if (shard && whole) return "a whole block's expert-parallel shard is not for plug-ins; use --parallel tp";
    if (shard && !takes_ids(terms)) return "an expert-parallel shard gets rows that are routed already; it needs ids";
    return std::nullopt;
  };
  return std::make_shared<PluginPort>(std::move(port));
}

std::shared_ptr<const PluginPort> gemm_port(const LayerWorkload& workload, Stage gemm) {
  return std::make_shared<PluginPort>(PluginPort{.params = expert_params(workload),
                                                 .terms = {.roundings = weight_roundings(workload.layer.quant)},
                                                 .fixed_bytes = filling_bytes_of(workload, gemm),
                                                 .bind = bind_with(bind_gemm)});
}

}  // namespace moebench::fused_moe
