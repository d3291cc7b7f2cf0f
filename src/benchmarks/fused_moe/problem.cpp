#include "benchmarks/fused_moe/problem.hpp"

#include <fmt/core.h>

#include "layer/backend.hpp"

namespace moebench::fused_moe {
namespace {

std::int64_t input_rows(const LayerWorkload& workload, Stage gemm) {
  return workload.tokens * (gemm == Stage::gemm1 ? 1 : workload.layer.top_k);
}

LocalPairs draw_local_pairs(const WorkloadProblem& problem, const Inputs& inputs) {
  return local_pairs(problem.workload, problem.rank, draw_choices(problem.workload, inputs.routing_seed));
}

}  // namespace

SortProblem::SortProblem(Device& on, const LayerWorkload& of, int sets)
    : WorkloadProblem(on, of),
      given(on, workload, sets),
      offsets(per_expert_and_one(on, workload, sets)),
      sorted_pairs(per_pair(on, workload, DType::int32, sets)),
      positions(per_pair(on, workload, DType::int32, sets)) {}

void SortProblem::load(const Inputs& inputs) {
  given.load(draw_local_pairs(*this, inputs));
}

void SortProblem::reset() {
  for (Tensor* output : {&offsets, &sorted_pairs, &positions}) output->poison();
}

// The order inside an expert is free. No two pairs can share a position if each is found at its own.
Verdict SortProblem::verify(int set) {
  const LocalPairs& expected = given.host;
  Verdict verdict = check_indices("offsets", offsets.download<std::int32_t>(set), expected.offsets);
  const auto found_positions = positions.download<std::int32_t>(set);
  const auto found_pairs = sorted_pairs.download<std::int32_t>(set);
  for (std::int32_t pair = 0; verdict.ok() && pair < std::ssize(expected.ids); ++pair) {
    const std::int32_t expert = expected.ids[pair];
    const std::int32_t position = found_positions[pair];
    const bool right = expert < 0 ? position == -1
                                  : position >= expected.offsets[expert] && position < expected.offsets[expert + 1] &&
                                        found_pairs[position] == pair;
    if (!right)
      verdict = Verdict::wrong(fmt::format("pair {} of expert {} is misplaced at position {}", pair, expert, position));
  }
  return verdict;
}

GemmProblem::GemmProblem(Device& on, const LayerWorkload& of, Stage which, int sets)
    : WorkloadProblem(on, of),
      stage(which),
      given(on, workload, sets),
      cast_in(input_cast(workload, stage, share)),
      cast_out(output_cast(workload, stage, share)),
      weights(make_weights(on, weight_slice(workload, stage, share), sets)),
      input(on, workload.dtype, input_rows(workload, stage), cast_in.pitch() / 2, sets),
      output(on, workload.dtype, workload.tokens * workload.layer.top_k, cast_out.pitch() / 2, sets),
      checker(on, workload, stage == Stage::gemm1 ? RowOracle::Of::first_gemm : RowOracle::Of::second_gemm, share) {}

double GemmProblem::input_bytes(const LayerWorkload& workload, Stage stage) {
  return static_cast<double>(input_rows(workload, stage) * input_cast(workload, stage, workload.share(0)).pitch());
}

void GemmProblem::load(const Inputs& inputs) {
  given.load(draw_local_pairs(*this, inputs));
  const Source source = token_rows(workload, inputs, cast_in.row.columns);
  fill_operand(*device, source, 0, cast_in, input);
  const LocalPairs& pairs = given.host;
  std::vector<ExpertTerm> terms;
  std::vector<std::int64_t> edges;
  for (std::int64_t expert = 0; expert < share.experts; ++expert) {
    for (std::int64_t position = pairs.offsets[expert]; position < pairs.offsets[expert + 1]; ++position) {
      ExpertTerm term{position, static_cast<std::int32_t>(share.first_expert + expert)};
      if (stage == Stage::gemm1) term.input_row = pairs.sorted_pairs[position] / workload.layer.top_k;
      if (stage == Stage::gemm1 && workload.scales_input())
        term.input_scale = pairs.weights[pairs.sorted_pairs[position]];
      terms.push_back(term);
      if (position == pairs.offsets[expert] || position + 1 == pairs.offsets[expert + 1]) edges.push_back(position);
    }
  }
  checker.expect(source, std::move(terms), std::move(edges));
}

SumProblem::SumProblem(Device& on, const LayerWorkload& of, int sets)
    : WorkloadProblem(on, of),
      given(on, workload, sets),
      input(on, workload.dtype, workload.tokens * workload.layer.top_k, workload.layer.hidden, sets),
      output(on, workload.dtype, workload.tokens, workload.layer.hidden, sets) {}

void SumProblem::load(const Inputs& inputs) {
  given.load(draw_local_pairs(*this, inputs));
  input.fill(token_rows(workload, inputs, workload.layer.hidden));
  const LocalPairs& pairs = given.host;
  oracle = {};
  const int source = oracle.add_source(token_rows(workload, inputs, workload.layer.hidden));
  for (std::int64_t row = 0; row < pairs.rows; ++row) {
    std::vector<Term> terms;
    for (std::int64_t pair = row * workload.layer.top_k; pair < (row + 1) * workload.layer.top_k; ++pair) {
      if (pairs.positions[pair] < 0) continue;
      terms.push_back(
          {source, pairs.positions[pair] * workload.layer.hidden, workload.scales_input() ? 1 : pairs.weights[pair]});
    }
    oracle.sum(row, terms);
  }
  for (std::int64_t row = pairs.rows; row < workload.tokens; ++row) oracle.untouched(row);
}

}  // namespace moebench::fused_moe
