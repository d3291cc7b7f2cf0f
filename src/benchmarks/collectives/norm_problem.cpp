#include "benchmarks/collectives/norm_problem.hpp"

#include <vector>

#include "benchmarks/collectives/problem.hpp"
#include "layer/row_checker.hpp"

#if MOEBENCH_HAS_CUDA
#include "benchmarks/collectives/gpu/norm_oracle_kernel.hpp"
#include "runtime/gpu/gpu.hpp"
#endif

namespace moebench::collectives {

NormProblem::NormProblem(Device& on, const NormShape& of, int sets)
    : device(on),
      shape(of),
      input(on, of.type, of.tokens, of.hidden, sets),
      residual(on, of.type, of.tokens, of.hidden, sets),
      weights(on, of.type, 1, of.hidden, sets),
      new_residual(on, of.type, of.tokens, of.hidden, sets),
      output(on, of.type, of.tokens, of.cast.pitch() / 2, sets) {}

// Rows and blocks differ in their size, so that a wrong mean or scale shows.
Source NormProblem::rows_of(int rank) const {
  return {source_key(seed_, 0, rank), shape.type, 1, Source::Pattern::uneven, shape.hidden};
}

Source NormProblem::norm_weights() const {
  return {source_key(seed_, 1), shape.type};
}

void NormProblem::load(const Inputs& inputs) {
  seed_ = inputs.data_seed;
  input.fill(rows_of(device.world().rank()));
  residual.fill(rows_of(shape.ranks));
  weights.fill(norm_weights());
}

void NormProblem::reset() {
  new_residual.poison();
  output.poison();
}

Verdict NormProblem::verify_with(int set, int extra_roundings) {
  RowSums oracle;
  std::vector<Term> terms;
  for (int rank = 0; rank <= shape.ranks; ++rank) terms.push_back({oracle.add_source(rows_of(rank))});
  oracle.sum(0, terms, extra_roundings * unit_roundoff(shape.type));
  Verdict verdict =
      check_rows(device, "new_residual", {new_residual.data(set), shape.type, 1, shape.elements()}, oracle);
  verdict &= check_same_bits(device, new_residual.data(set), new_residual.bytes());
  return verdict.ok() ? verdict &= verify_norm(set) : verdict;
}

Verdict NormProblem::verify_norm(int set) const {
  const NormOracle oracle{norm_weights(), NormShape::kEpsilon, shape.cast};
  const Matrix sums = new_residual.matrix(set);
  const Matrix found = output.matrix(set);
  std::vector<RowVerdict> rows;
#if MOEBENCH_HAS_CUDA
  if (device.is_gpu()) {
    const Tensor verdicts = Tensor::scratch(device, shape.tokens * static_cast<std::int64_t>(sizeof(RowVerdict)));
    check_cuda(check_norm_rows(oracle, sums, found, verdicts.data<RowVerdict>(), Gpu::of(device).stream()),
               "checking the norm");
    rows = verdicts.download<RowVerdict>();
  }
#endif
  for (std::int64_t row = 0; !device.is_gpu() && row < shape.tokens; ++row) {
    rows.push_back(oracle.check(sums.address(row, 0), found.address(row, 0)));
  }
  Verdict verdict;
  for (std::int64_t row = 0; row < shape.tokens && verdict.ok(); ++row) {
    verdict &= describe_row("output", shape.type, row, rows[row]);
  }
  return verdict;
}

}  // namespace moebench::collectives
