#include "benchmarks/registry.hpp"

#include "benchmarks/ag_gemm/benchmark.hpp"
#include "benchmarks/collectives/benchmark.hpp"
#include "benchmarks/dispatch_combine/benchmark.hpp"
#include "benchmarks/fused_moe/benchmark.hpp"
#include "benchmarks/gather_scatter/benchmark.hpp"
#include "benchmarks/gemm_rs/benchmark.hpp"
#include "benchmarks/links/benchmark.hpp"
#include "benchmarks/load_balance/benchmark.hpp"
#include "benchmarks/shuffling/benchmark.hpp"

namespace moebench {

const std::vector<Benchmark>& benchmarks() {
  static const std::vector<Benchmark> list{
      ag_gemm::benchmark(),
      gemm_rs::benchmark(),
      dispatch_combine::benchmark(),
      collectives::allreduce_benchmark(),
      collectives::reduce_scatter_benchmark(),
      collectives::all_gather_benchmark(),
      collectives::all_to_all_benchmark(),
      gather_scatter::benchmark(),
      shuffling::benchmark(),
      fused_moe::benchmark(),
      load_balance::benchmark(),
      links::benchmark(),
  };
  return list;
}

}  // namespace moebench
