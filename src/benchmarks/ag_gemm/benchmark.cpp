// The flags of ag-gemm, and the shapes that they ask for.
#include "benchmarks/ag_gemm/benchmark.hpp"

#include "benchmarks/ag_gemm/cases.hpp"
#include "benchmarks/ag_gemm/variants.hpp"
#include "harness/shape_flags.hpp"
#include "layer/baselines.hpp"
#include "model/quant.hpp"
#include "support/text.hpp"

namespace moebench::ag_gemm {
namespace {

constexpr int kMostShards = 1024;

std::vector<Layer> default_gemm_layers(const Request& request) {
  if (!request.gpu) return {{.hidden = 64, .intermediate = 24, .experts = 6, .top_k = 2}};
  std::vector<Layer> layers;
  for (const char* name : {"td-dummy", "td-qwen1.5-moe", "td-mixtral-8x7b", "td-mixtral-8x22b", "td-deepseek-moe"}) {
    layers.push_back(load_layer(name));
  }
  return layers;
}

// What all cases of a run have in common.
AgGemmShape common_shape(const Request& request) {
  const Arguments& arguments = request.arguments;
  if (arguments.has("--debug") && arguments.has("--routing")) throw InputError("--debug has its own fixed --routing");
  AgGemmShape shape{.ranks = request.ranks(), .routing = routing_from(arguments), .debug = arguments.has("--debug")};
  shape.shards = shard_of_from(request, kMostShards).value_or(request.ranks());
  shape.host_link = host_link_from(request);
  if (shape.debug) shape.routing.name = "debug";
  return shape;
}

void add_gemm_cases(const Request& request, const Layer& layer, AgGemmShape shape, std::vector<Case>& cases) {
  const Arguments& arguments = request.arguments;
  const std::vector<DType> both{DType::bf16, DType::fp16};
  const std::vector<DType> types =
      arguments.dtypes("--dtype", both, has_shape(arguments) ? std::vector{both[0]} : both);
  const std::vector<std::string> orders = arguments.choices("--weights", {"nk", "kn"}, {"nk"});
  const RoutingSummary routed = summarize_routing(shape.ids(request.seed), shape.experts);
  for (const std::string& op : request.ops) {
    if (op == "sort") {
      cases.push_back(pair_sort_case(request, layer, shape, routed));
      continue;
    }
    for (const DType type : types) {
      for (const std::string& order : orders) {
        shape.type = type;
        shape.order = order == "nk" ? kernels::WeightOrder::nk : kernels::WeightOrder::kn;
        if (shape.format.quantized() && (shape.debug || order == "kn")) {
          throw InputError("{} takes only 16-bit weights, not --quant {}", shape.debug ? "--debug" : "--weights kn",
                           quant_name(shape.format));
        }
        cases.push_back(gemm_case(request, layer, shape, routed));
      }
    }
  }
}

std::vector<Case> ag_gemm_cases(const Request& request) {
  const Arguments& arguments = request.arguments;
  AgGemmShape shape = common_shape(request);
  const std::vector<Layer> fallbacks = fallback_layers(arguments, default_gemm_layers(request));
  std::vector<Case> cases;
  for (const Layer& layer : layers_from(arguments, fallbacks, quants_from(arguments, quant_names()))) {
    shape.n = arguments.size("--columns", 1, 2 * kMaxWidth).value_or(layer.first_gemm_width());
    shape.k = layer.hidden;
    shape.format = layer.quant;
    shape.ue8m0 = layer.ue8m0_scales;
    shape.experts = layer.experts;
    shape.top_k = layer.top_k;
    for (const std::int64_t tokens : tokens_from(arguments, {request.gpu ? 8192 : 40})) {
      shape.tokens = tokens;
      add_gemm_cases(request, layer, shape, cases);
    }
  }
  return cases;
}

void conclude(const std::vector<Record>& records, std::ostream& out) {
  print_overlap(records, kAllGatherVariant, out);
  print_stronger_baseline(records, out);
}

}  // namespace

Benchmark benchmark() {
  return {.name = "ag-gemm",
          .summary = "Gather the tokens of all ranks, and multiply each by its experts' weights",
          .examples = {"mpirun -n 8 moebench ag-gemm --model qwen3-30b-a3b --tokens 128,8K",
                       "moebench ag-gemm --model deepseek-v3 --shard-of 8 --autotune",
                       "moebench ag-gemm --model td-mixtral-8x22b --shard-of 4 --link host"},
          .ops = {"ag_gemm", "sort"},
          .flags =
              shape_flags("bf16 (default), fp16; both in the default sweep",
                          {quant_flag(quant_names()),
                           {"--columns", "N", "N of all ranks together, in place of the layer's 2I or I"},
                           {"--weights", "LIST", "Their order: nk for [E, N/W, K] (default), kn for [E, K, N/W]", true},
                           shard_of_flag(),
                           link_flag(),
                           {"--tactic", "LIST", "Force a tactic, such as wgmma-128x256-s4-c2-b16-k8", true},
                           {"--autotune", "", "Time all tactics and use the fastest"},
                           {"--debug", "", "Fill each rank's rows and each expert's weights with a constant"},
                           {"--dump", "DIR", "On a mismatch, save the found and the expected C there as .npy"}}),
          .ops_of_flag = {{"--hidden", {"ag_gemm"}},
                          {"--intermediate", {"ag_gemm"}},
                          {"--columns", {"ag_gemm"}},
                          {"--dtype", {"ag_gemm"}},
                          {"--quant", {"ag_gemm"}},
                          {"--weights", {"ag_gemm"}},
                          {"--link", {"ag_gemm"}},
                          {"--tactic", {"ag_gemm"}},
                          {"--autotune", {"ag_gemm"}},
                          {"--dump", {"ag_gemm"}}},
          .cases = ag_gemm_cases,
          .conclude = conclude};
}

}  // namespace moebench::ag_gemm
