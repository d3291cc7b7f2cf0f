// allreduce_norm on the CPU: MPI sums in fp32, and plain loops do the rest.
#include <cmath>

#include "benchmarks/collectives/norm_cases.hpp"
#include "layer/cpu_stages.hpp"

namespace moebench::collectives {
namespace {

void norm_on_cpu(const NormProblem& problem, int set) {
  const NormShape& shape = problem.shape;
  const auto at = [&](const Tensor& tensor, std::int64_t index) {
    return static_cast<float>(load_number(shape.type, tensor.data(set), index));
  };
  std::vector<float> sums(shape.elements());
  for (std::int64_t i = 0; i < shape.elements(); ++i) sums[i] = at(problem.input, i);
  problem.device.world().all().sum(sums.data(), shape.elements());
  for (std::int64_t token = 0; token < shape.tokens; ++token) {
    const std::int64_t first = token * shape.hidden;
    float squares = 0;
    for (std::int64_t i = first; i < first + shape.hidden; ++i) {
      store_number(shape.type, problem.new_residual.data(set), i, sums[i] + at(problem.residual, i));
      squares += at(problem.new_residual, i) * at(problem.new_residual, i);
    }
    const float factor = 1 / std::sqrt(squares / static_cast<float>(shape.hidden) + NormShape::kEpsilon);
    for (std::int64_t column = 0; column < shape.hidden; ++column) {
      store_number(shape.type, problem.output.data(set), token * problem.output.columns() + column,
                   at(problem.new_residual, first + column) * factor * at(problem.weights, column));
    }
  }
  if (!shape.cast.active()) return;
  void* rows = problem.output.data(set);
  cpu::cast_rows(shape.type, shape.cast, shape.tokens, rows, shape.cast.pitch(), rows, shape.cast.pitch());
}

}  // namespace

std::vector<Variant> cpu_norm_variants() {
  return {{.name = "cpu", .prepare = prepare_with<NormProblem>([](NormProblem& problem) {
                            return make_runner([&problem](int set) { norm_on_cpu(problem, set); });
                          })}};
}

}  // namespace moebench::collectives
