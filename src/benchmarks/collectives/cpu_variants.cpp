// Collectives on the CPU: MPI's own as the baseline, and sums as plain loops around MPI's data movement.
#include "benchmarks/collectives/variants.hpp"

namespace moebench::collectives {
namespace {

// Writes this rank's output from `sum_at(i)`, with the bias.
template <typename SumAt>
void write_sums(CollectiveProblem& problem, int set, SumAt sum_at) {
  const CollectiveShape& shape = problem.shape;
  const std::int64_t start = shape.output_start(problem.device.world().rank());
  for (std::int64_t i = 0; i < shape.output_elements(); ++i) {
    float sum = sum_at(i);
    if (shape.bias) sum += static_cast<float>(load_number(shape.type, problem.bias.data(set), start + i));
    store_number(shape.type, problem.output.data(set), i, sum);
  }
}

std::unique_ptr<Runner> prepare_loops(CollectiveProblem& problem) {
  const CollectiveShape& shape = problem.shape;
  const std::int64_t count = shape.output_elements();
  const std::vector<std::int64_t> sizes(shape.ranks, count * size_of(shape.type));
  return make_runner(
      [&problem, &shape, count, sizes, parts = std::vector<char>(sizes[0] * shape.ranks)](int set) mutable {
        const Communicator& ranks = problem.device.world().all();
        if (shape.op == CollectiveOp::allreduce) {
          ranks.all_gather_bytes(problem.input.data(set), parts.data(), sizes[0]);
        } else {
          ranks.all_to_all(problem.input.data(set), sizes, parts.data(), sizes);
        }
        write_sums(problem, set, [&](std::int64_t i) {
          float sum = 0;
          for (int rank = 0; rank < shape.ranks; ++rank) {
            sum += static_cast<float>(load_number(shape.type, parts.data(), rank * count + i));
          }
          return sum;
        });
      });
}

// MPI has no 16-bit floats, so it sums in fp32.
std::unique_ptr<Runner> prepare_mpi(CollectiveProblem& problem) {
  const CollectiveShape& shape = problem.shape;
  return make_runner([&problem, &shape, wide = std::vector<float>(shape.elements),
                      slice = std::vector<float>(shape.output_elements())](int set) mutable {
    const Communicator& ranks = problem.device.world().all();
    for (std::int64_t i = 0; i < shape.elements; ++i) {
      wide[i] = static_cast<float>(load_number(shape.type, problem.input.data(set), i));
    }
    const bool whole = shape.op == CollectiveOp::allreduce;
    if (whole) {
      ranks.sum(wide.data(), shape.elements);
    } else {
      ranks.sum_slices(wide.data(), slice.data(), shape.output_elements());
    }
    write_sums(problem, set, [&](std::int64_t i) { return whole ? wide[i] : slice[i]; });
  });
}

std::unique_ptr<Runner> prepare_mpi_transfer(CollectiveProblem& problem) {
  const CollectiveShape& shape = problem.shape;
  const std::vector<std::int64_t> sizes(shape.ranks, shape.slice() * size_of(shape.type));
  return make_runner([&problem, &shape, sizes](int set) {
    const Communicator& ranks = problem.device.world().all();
    if (shape.op == CollectiveOp::all_gather) {
      ranks.all_gather_bytes(problem.input.data(set), problem.output.data(set), sizes[0]);
    } else {
      ranks.all_to_all(problem.input.data(set), sizes, problem.output.data(set), sizes);
    }
  });
}

}  // namespace

std::vector<Variant> cpu_collective_variants(const CollectiveShape& shape) {
  if (!shape.sums()) {
    return {{.name = "mpi", .role = Role::baseline, .prepare = prepare_with<CollectiveProblem>(prepare_mpi_transfer)}};
  }
  const auto elements = static_cast<double>(shape.elements);
  return {{.name = "cpu",
           .prepare = prepare_with<CollectiveProblem>(prepare_loops),
           .memory_bytes = static_cast<double>(shape.output_elements() * size_of(shape.type) * shape.ranks)},
          {.name = "mpi",
           .role = Role::baseline,
           .prepare = prepare_with<CollectiveProblem>(prepare_mpi),
           .memory_bytes = 2 * elements * sizeof(float)}};
}

}  // namespace moebench::collectives
