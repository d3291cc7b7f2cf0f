#include "benchmarks/fused_moe/route_problem.hpp"

#include <fmt/core.h>

#include <cmath>

#include "benchmarks/fused_moe/problem.hpp"

namespace moebench::fused_moe {

RouteProblem::RouteProblem(Device& on, const LayerWorkload& of, int sets, int folded)
    : WorkloadProblem(on, of),
      logits(on, DType::fp32, workload.own_tokens(rank), workload.layer.experts, sets),
      bias(on, DType::fp32, 1, workload.layer.experts, sets),
      ids(on, DType::int32, logits.rows(), workload.layer.top_k + folded, sets),
      weights(on, DType::fp32, logits.rows(), ids.columns(), sets),
      folded_(folded) {
  const Layer& layer = workload.layer;
  if (!layer.as_shipped) return;
  x = Tensor(on, workload.dtype, logits.rows(), layer.model_hidden(), sets);
  final_logits = Tensor(on, DType::fp32, logits.rows(), layer.experts, sets);
  if (layer.router.logit_bias) logit_bias = Tensor(on, DType::fp32, 1, layer.experts, sets);
  if (layer.shared.gated) shared_weights = Tensor(on, DType::fp32, logits.rows(), 1, sets);
}

void RouteProblem::load(const Inputs& inputs) {
  choices = draw_choices(workload, inputs.routing_seed);
  expected_logits_ = draw_logits(workload, rank, choices, inputs.data_seed);
  host_bias_ = draw_bias(workload);
  bias.upload(host_bias_);
  expected = route_exactly(workload.layer, expected_logits_, host_bias_);
  expected_shared_weights.assign(logits.rows(), 1);
  workload.layer.as_shipped ? load_gemm(inputs) : logits.upload(expected_logits_);
}

void RouteProblem::load_gemm(const Inputs& inputs) {
  const Layer& layer = workload.layer;
  const Source tokens = token_rows(workload, inputs, x.columns());
  x.fill(tokens, workload.first_token(rank) * x.columns());
  const Source biases{source_key(workload.seed, kLogitBias), DType::fp32};
  if (layer.router.logit_bias) logit_bias.fill(biases);

  const WeightSlice slice = dense_slice(workload, Stage::router);
  std::vector<ExpertTerm> terms(x.rows());
  for (std::int64_t row = 0; row < x.rows(); ++row) terms[row] = {workload.first_token(rank) + row, 0};
  RowChecker oracle(*device, slice);
  oracle.expect(tokens, std::move(terms));
  const std::vector<float> products = oracle.expected_values();
  std::vector<float> offsets = expected_logits_;
  for (std::int64_t row = 0; row < x.rows(); ++row) {
    for (std::int64_t expert = 0; expert < layer.experts; ++expert) {
      offsets[row * layer.experts + expert] -=
          products[row * slice.rows + expert] + (layer.router.logit_bias ? static_cast<float>(biases.at(expert)) : 0);
    }
    if (layer.shared.gated) expected_shared_weights[row] = exact_sigmoid(products[row * slice.rows + layer.experts]);
  }
  logits.upload(offsets);
}

void RouteProblem::reset() {
  for (Tensor* output : {&ids, &weights, &final_logits, &shared_weights}) output->poison();
}

Verdict RouteProblem::verify(int set) {
  if (workload.layer.as_shipped) return verify_block(set);
  return check_routing(expected, workload.layer.top_k, ids.download<std::int32_t>(set), weights.download<float>(set));
}

// The logits are checked first. The routing then has to follow from them as closely as from given ones.
Verdict RouteProblem::verify_block(int set) const {
  const Layer& layer = workload.layer;
  // Of an fp32 sum of `hidden` products that has about the size 1, with each addition cut off.
  const double tolerance = static_cast<double>(layer.model_hidden() + 64) * 0x1p-22;
  const std::vector<float> found = final_logits.download<float>(set);
  for (std::int64_t i = 0; i < std::ssize(found); ++i) {
    if (std::abs(found[i] - expected_logits_[i]) <= tolerance) continue;
    return Verdict::wrong(fmt::format("logits[{}, {}] is {}, expected {} within {:.3g}", i / layer.experts,
                                      i % layer.experts, found[i], expected_logits_[i], tolerance));
  }
  const auto all_ids = ids.download<std::int32_t>(set);
  const auto all_weights = weights.download<float>(set);
  const auto gates = layer.shared.gated ? shared_weights.download<float>(set) : std::vector<float>(ids.rows(), 1);
  std::vector<std::int32_t> routed_ids;
  std::vector<float> routed_weights;
  for (std::int64_t token = 0; token < ids.rows(); ++token) {
    const std::int64_t first = token * ids.columns();
    routed_ids.insert(routed_ids.end(), all_ids.begin() + first, all_ids.begin() + first + layer.top_k);
    routed_weights.insert(routed_weights.end(), all_weights.begin() + first, all_weights.begin() + first + layer.top_k);
    bool right = std::abs(gates[token] - expected_shared_weights[token]) <= tolerance;
    for (std::int64_t i = 0; i < folded_; ++i) {
      const std::int64_t pair = first + layer.top_k + i;
      right = right && all_ids[pair] == layer.experts + i && all_weights[pair] == gates[token];
    }
    if (right) continue;
    return Verdict::wrong(fmt::format("token {} does not have the shared experts with a weight of {}", token,
                                      expected_shared_weights[token]));
  }
  return check_routing(route_exactly(layer, found, host_bias_), layer.top_k, routed_ids, routed_weights);
}

RouterOperands RouteProblem::operands(int set) const {
  return {.layer = &workload.layer,
          .tokens = logits.rows(),
          .logits = logits.data<float>(set),
          .bias = bias.data<float>(set),
          .ids = ids.data<std::int32_t>(set),
          .weights = weights.data<float>(set),
          .x = x.data(set),
          .logit_bias = logit_bias.data<float>(set),
          .final_logits = final_logits.data<float>(set),
          .shared_weights = shared_weights.data<float>(set),
          .shared_experts = folded_};
}

}  // namespace moebench::fused_moe
