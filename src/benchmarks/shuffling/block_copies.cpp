// combine_shuffling and split_shuffling as one copy per block: the CPU variant, and the baseline on either device.
#include <algorithm>
#include <numeric>

#include "benchmarks/shuffling/variants.hpp"

namespace moebench::shuffling {
namespace {

void run_copies(const BlockProblem& problem, const std::vector<BlockCopy>& copies, int set) {
  const std::int64_t row_bytes = problem.shape().layer.hidden * size_of(problem.shape().type);
  const bool combine = problem.shape().combine;
  for (const BlockCopy& copy : copies) {
    problem.device().copy(
        problem.tensors().out.data<std::byte>(set) + (combine ? copy.packed : copy.ranked) * row_bytes,
        problem.tensors().in.data<std::byte>(set) + (combine ? copy.ranked : copy.packed) * row_bytes,
        copy.rows * row_bytes);
  }
}

void shuffle_on_host(const BlockProblem& problem, int set) {
  const auto counts = problem.tensors().counts.download<std::int32_t>(set);
  run_copies(problem, plan_copies(problem.shape(), counts), set);
  if (!problem.shape().combine) return;
  const std::vector<std::int32_t> totals = expert_totals(problem.shape(), counts);
  auto* sum = std::copy(totals.begin(), totals.end(), problem.tensors().totals.data<std::int32_t>(set));
  *sum = std::accumulate(totals.begin(), totals.end(), 0);
}

// The host knows the totals already, so this writes none.
class CopiesRunner : public Runner {
 public:
  explicit CopiesRunner(const BlockProblem& problem)
      : problem_(problem), copies_(plan_copies(problem.shape(), problem.host_counts())) {}

  void enqueue(int set) override { run_copies(problem_, copies_, set); }
  Verdict verify(Problem& /*problem*/, int set) override { return problem_.check_moved_rows(set); }
  Fields details() override { return {{"copies", static_cast<std::int64_t>(copies_.size())}}; }

 private:
  const BlockProblem& problem_;
  std::vector<BlockCopy> copies_;
};

}  // namespace

std::vector<BlockCopy> plan_copies(const BlockShape& shape, const std::vector<std::int32_t>& counts) {
  std::vector<std::int64_t> starts(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), std::int64_t{0});
  std::vector<BlockCopy> copies;
  std::int64_t packed = 0;
  for (std::int64_t expert = shape.range().start; expert < shape.range().end; ++expert) {
    for (std::int64_t rank = 0; rank < shape.ep; ++rank) {
      const std::int64_t first = rank * shape.columns();
      const std::int64_t rows = counts[first + expert];
      const std::int64_t ranked = starts[first + expert] + (shape.padded ? rank * shape.tokens - starts[first] : 0);
      if (!copies.empty() && copies.back().ranked + copies.back().rows == ranked) {
        copies.back().rows += rows;
      } else if (rows > 0) {
        copies.push_back({ranked, packed, rows});
      }
      packed += rows;
    }
  }
  return copies;
}

Variant cpu_block_variant() {
  const auto prepare = [](const BlockProblem& problem) {
    return make_runner([&problem](int set) { shuffle_on_host(problem, set); });
  };
  return {.name = "loop", .prepare = prepare_with<BlockProblem>(prepare)};
}

Variant block_copies_baseline() {
  const auto prepare = [](const BlockProblem& problem) { return std::make_unique<CopiesRunner>(problem); };
  return {
      .name = "copies", .role = Role::baseline, .prepare = prepare_with<BlockProblem>(prepare), .bakes_routing = true};
}

}  // namespace moebench::shuffling
