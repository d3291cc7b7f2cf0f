#include "benchmarks/fused_moe/layer_problem.hpp"

#include "layer/block.hpp"

namespace moebench::fused_moe {
namespace {

ExpertTerm weighted_term(const LayerWorkload& workload, std::int64_t row, std::int64_t expert, double weight) {
  ExpertTerm term{row, static_cast<std::int32_t>(expert)};
  (workload.scales_input() ? term.input_scale : term.output_scale) = weight;
  return term;
}

bool receives_given_rows(const LayerWorkload& workload) {
  return workload.shard && workload.parallel == Parallel::ep;
}

// The routed experts that y depends on.
Share experts_behind_y(const LayerWorkload& workload) {
  if (receives_given_rows(workload)) return {};
  return workload.shard ? workload.share(0) : share_of(workload.layer, Parallel::none, 0, 1);
}

void load_received(const LayerProblem& problem, const Inputs& inputs, ReceivedRows& received) {
  const LayerWorkload& workload = problem.workload;
  received.pairs.load(local_pairs(workload, problem.rank, problem.router.choices));
  const Source rows = token_rows(workload, inputs, workload.layer.hidden);
  received.x.fill(rows);
  const LocalPairs& pairs = received.pairs.host;
  std::vector<ExpertTerm> terms;
  for (std::int64_t pair = 0; pair < std::ssize(pairs.ids); ++pair) {
    const std::int64_t expert = pairs.ids[pair] < 0 ? -1 : problem.share.first_expert + pairs.ids[pair];
    terms.push_back(weighted_term(workload, pair / workload.layer.top_k, expert, pairs.weights[pair]));
  }
  received.checker.expect(rows, std::move(terms));
}

std::vector<ExpertTerm> terms_of_y(const LayerProblem& problem) {
  const Layer& layer = problem.workload.layer;
  const Routed& routed = problem.router.expected;
  std::vector<ExpertTerm> terms;
  for (std::int64_t token = 0; token < problem.y.rows(); ++token) {
    const std::int64_t row = problem.workload.first_token(problem.rank) + token;
    if (problem.received) terms.push_back({row});
    for (std::int64_t pair = token * layer.top_k; !problem.received && pair < (token + 1) * layer.top_k; ++pair) {
      terms.push_back(weighted_term(problem.workload, row, routed.ids[pair], routed.weights[pair]));
    }
    const double shared_weight = problem.router.expected_shared_weights[token];
    for (std::int64_t expert = layer.experts; expert < problem.experts.layer.experts; ++expert) {
      terms.push_back({row, static_cast<std::int32_t>(expert), 1, shared_weight});
    }
    if (problem.dense.has(Stage::shared)) terms.push_back({row, 0, 1, shared_weight});
  }
  return terms;
}

RowChecker dense_checker(Device& device, const LayerWorkload& workload, Stage stage) {
  if (stage != Stage::shared) return {device, workload, std::vector{stage}, {}};
  const int rank = device.world().rank();
  const LayerWorkload shared = shared_workload(workload, rank);
  return {device, shared, RowOracle::Of::layer, shared.share(rank)};
}

}  // namespace

ReceivedRows::ReceivedRows(Device& device, const LayerWorkload& workload, int sets)
    : pairs(device, workload, sets),
      x(device, workload.dtype, workload.tokens, workload.layer.hidden, sets),
      y(device, workload.dtype, workload.tokens, workload.layer.hidden, sets),
      checker(device, workload, RowOracle::Of::layer, workload.share(0)) {}

LayerProblem::LayerProblem(Device& on, const LayerWorkload& of, int sets)
    : WorkloadProblem(on, of),
      experts(expert_workload(workload)),
      router(on, workload, sets, folded_experts(workload)),
      x(workload.layer.as_shipped ? router.x
                                  : Tensor(on, workload.dtype, workload.own_tokens(rank), workload.layer.hidden, sets)),
      first_weights(make_weights(on, slice_of(Stage::gemm1), sets)),
      second_weights(make_weights(on, slice_of(Stage::gemm2), sets)),
      dense(on, workload, dense_stages_of(workload), sets),
      y(on, workload.dtype, x.rows(), x.columns(), sets),
      checker(on, workload, dense.stages, experts_behind_y(workload), workload.shard ? 1 : workload.parts) {
  if (receives_given_rows(workload)) received.emplace(on, workload, sets);
}

void LayerProblem::load(const Inputs& inputs) {
  router.load(inputs);
  const Source tokens = token_rows(workload, inputs, x.columns());
  if (!workload.layer.as_shipped) x.fill(tokens, workload.first_token(rank) * x.columns());
  if (received) load_received(*this, inputs, *received);
  if (!received || dense.has(Stage::shared) || dense.has(Stage::up)) checker.expect(tokens, terms_of_y(*this));
}

void LayerProblem::reset() {
  router.reset();
  y.poison();
  if (received) received->y.poison();
}

Verdict LayerProblem::verify_with(int set, Expansion expansion) {
  Verdict verdict = router.verify(set);
  if (!verdict.ok()) return verdict;
  verdict = checker.check("y", y.matrix(set), expansion);
  if (received) verdict &= received->checker.check("the received rows' y", received->y.matrix(set), expansion);
  return verdict;
}

DenseProblem::DenseProblem(Device& on, const LayerWorkload& of, Stage which, int sets)
    : WorkloadProblem(on, of),
      stage(which),
      dense(on, workload, {stage}, sets),
      input(on, workload.dtype, workload.own_tokens(rank),
            stage == Stage::up ? workload.layer.hidden : workload.layer.model_hidden(), sets),
      output(on, workload.dtype, padded_shared_rows(input.rows()),
             stage == Stage::down ? workload.layer.hidden : workload.layer.model_hidden(), sets),
      checker(dense_checker(on, workload, stage)) {}

void DenseProblem::load(const Inputs& inputs) {
  const Source rows = token_rows(workload, inputs, input.columns());
  input.fill(rows);
  std::vector<ExpertTerm> terms(input.rows());
  for (std::int64_t row = 0; row < input.rows(); ++row) terms[row] = {row, 0};
  checker.expect(rows, std::move(terms));
}

}  // namespace moebench::fused_moe
