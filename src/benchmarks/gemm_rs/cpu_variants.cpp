// gemm-rs on the CPU: plain loops multiply and add, and MPI moves the partial sums.
#include "benchmarks/gemm_rs/variants.hpp"
#include "layer/cpu_stages.hpp"

namespace moebench::gemm_rs {
namespace {

// Padded to whole slices.
std::vector<std::uint16_t> partial_sums(const GemmRsProblem& problem, int set) {
  const LayerWorkload& workload = problem.workload;
  const Layer& layer = workload.layer;
  const GivenPairs& given = problem.given;
  std::vector<std::uint16_t> expert_rows(problem.input.rows() * layer.hidden);
  cpu::Gemm gemm = cpu::layer_gemm(workload, Stage::gemm2, problem.share, cpu::pass_rows_of(""));
  gemm.input = problem.input.data(set);
  gemm.weights = problem.weights.at(set);
  gemm.output = expert_rows.data();
  cpu::multiply(gemm, {layer.experts, layer.top_k, given.offsets.data<std::int32_t>(set)});
  std::vector<std::uint16_t> sums(problem.shape.output().ranks * problem.y.elements());
  cpu::add_rows({workload.dtype, expert_rows.data(), given.positions.data<std::int32_t>(set), problem.pair_weights(set),
                 sums.data(), workload.tokens, layer.top_k, layer.hidden});
  return sums;
}

void run_on_cpu(const GemmRsProblem& problem, int set) {
  const BandedRows output = problem.shape.output();
  const std::vector<std::uint16_t> own = partial_sums(problem, set);
  std::vector<std::uint16_t> of_all(own.size());
  const std::vector<std::int64_t> sizes(output.ranks, output.slice_bytes());
  problem.device->world().all().all_to_all(own.data(), sizes, of_all.data(), sizes);
  cpu::add_rows(
      {output.type, of_all.data(), nullptr, nullptr, problem.y.data(set), 1, output.ranks, problem.y.elements()});
}

}  // namespace

std::vector<Variant> cpu_gemm_rs_variants() {
  return {{.name = "cpu", .prepare = prepare_with<GemmRsProblem>([](GemmRsProblem& problem) {
                            return make_runner([&problem](int set) { run_on_cpu(problem, set); });
                          })}};
}

}  // namespace moebench::gemm_rs
