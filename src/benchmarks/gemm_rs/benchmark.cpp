// The flags of gemm-rs, and the shapes that they ask for.
#include "benchmarks/gemm_rs/benchmark.hpp"

#include <algorithm>

#include "benchmarks/gemm_rs/cases.hpp"
#include "benchmarks/gemm_rs/variants.hpp"
#include "harness/shape_flags.hpp"
#include "layer/baselines.hpp"
#include "model/quant.hpp"

namespace moebench::gemm_rs {
namespace {

std::vector<Layer> requested_layers(const Request& request) {
  const Arguments& arguments = request.arguments;
  std::vector<Layer> sweep{{.hidden = 64, .intermediate = 32, .experts = 8, .top_k = 2}};
  if (request.gpu) sweep = {load_layer("mixtral-8x7b"), load_layer("qwen3-30b-a3b")};
  return layers_from(arguments, fallback_layers(arguments, sweep), quants_from(arguments, quant_names()));
}

// 0 stands for the usual one.
std::vector<std::int64_t> requested_bands(const Arguments& arguments) {
  std::vector<std::int64_t> bands = arguments.sizes("--band", 1, kMaxWidth, {0});
  for (const std::int64_t band : bands) {
    if (band % kernels::kBandGranule != 0) {
      throw InputError("--band takes multiples of {} columns, not {}", kernels::kBandGranule, band);
    }
  }
  return bands;
}

std::vector<Case> gemm_rs_cases(const Request& request) {
  const Arguments& arguments = request.arguments;
  const std::optional<int> shard_of = shard_of_from(request);
  GemmRsShape shape{.workload = {.routing = routing_from(arguments),
                                 .seed = request.seed,
                                 .parallel = Parallel::tp,
                                 .parts = shard_of.value_or(request.ranks()),
                                 .shard = shard_of.has_value()},
                    .host_link = host_link_from(request)};
  LayerWorkload& workload = shape.workload;
  std::vector<Case> cases;
  for (const Layer& layer : requested_layers(request)) {
    workload.layer = layer;
    for (const DType dtype : arguments.dtypes("--dtype", {DType::bf16, DType::fp16}, {DType::bf16})) {
      workload.dtype = dtype;
      for (const std::int64_t tokens : tokens_from(arguments, {request.gpu ? 8192 : 37})) {
        workload.tokens = tokens;
        for (const std::int64_t band : requested_bands(arguments)) {
          shape.band = band == 0 ? usual_band(workload) : std::min(band, layer.hidden);
          cases.push_back(gemm_rs_case(request, shape));
        }
      }
    }
  }
  return cases;
}

}  // namespace

Benchmark benchmark() {
  return {.name = "gemm-rs",
          .summary = "Multiply by the experts' second weights, sum each token's rows, and reduce-scatter the sums",
          .examples = {"mpirun -n 8 moebench gemm-rs --model mixtral-8x7b --tokens 128,8K",
                       "moebench gemm-rs --model td-mixtral-8x22b --shard-of 4 --link host"},
          .ops = {"gemm_rs"},
          .flags =
              shape_flags("bf16 (default), fp16",
                          {quant_flag(quant_names()),
                           shard_of_flag(),
                           link_flag(),
                           {"--band", "LIST", "Columns that `overlapped` finishes at a time: multiples of 256", true}}),
          .cases = gemm_rs_cases,
          .conclude = [](const std::vector<Record>& records, std::ostream& out) {
            print_overlap(records, kScatterVariant, out);
            print_stronger_baseline(records, out);
          }};
}

}  // namespace moebench::gemm_rs
