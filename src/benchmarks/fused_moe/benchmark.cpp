#include "benchmarks/fused_moe/benchmark.hpp"

#include <algorithm>

#include "benchmarks/fused_moe/cases.hpp"
#include "benchmarks/fused_moe/conclusion.hpp"
#include "harness/shape_flags.hpp"
#include "model/quant.hpp"

namespace moebench::fused_moe {
namespace {

constexpr Stage kStages[] = {Stage::route, Stage::router, Stage::down,   Stage::sort, Stage::gemm1,
                             Stage::gemm2, Stage::sum,    Stage::shared, Stage::up};

std::vector<Layer> requested_layers(const Request& request) {
  const Layer small{.hidden = 64, .intermediate = 32, .experts = 8, .top_k = 2};
  const Layer large{.hidden = 2048, .intermediate = 768, .experts = 128, .top_k = 8};
  const Arguments& arguments = request.arguments;
  const std::vector<WeightFormat> formats = quants_from(arguments, quant_names());
  if (!request.gpu) return layers_from(arguments, {small}, formats);
  if (has_layer_flags(arguments)) return layers_from(arguments, {large}, formats);
  const auto load = arguments.has("--as-shipped") ? load_shipped_layer : load_layer;
  return layers_from(arguments, {load("mixtral-8x7b"), load("qwen3-30b-a3b")}, formats);
}

// Workloads that hold only how the layer is dealt to ranks.
std::vector<LayerWorkload> requested_splits(const Request& request) {
  const std::optional<int> shard_of = shard_of_from(request);
  std::vector<std::string> fallback;
  if (shard_of) fallback = {"tp"};
  if (request.ranks() > 1) fallback = {"tp", "ep"};
  std::vector<LayerWorkload> splits;
  for (const std::string& name : request.arguments.choices("--parallel", {"tp", "ep"}, fallback)) {
    splits.push_back({.parallel = name == "tp" ? Parallel::tp : Parallel::ep,
                      .parts = shard_of.value_or(request.ranks()),
                      .shard = shard_of.has_value()});
  }
  if (splits.empty()) splits.emplace_back();
  if (!request.arguments.has("--mode")) return splits;
  const std::string mode = request.arguments.choice("--mode", {"low-latency", "throughput", "allreduce", "gemm-rs"});
  const Parallel parallel = mode == "allreduce" || mode == "gemm-rs" ? Parallel::tp : Parallel::ep;
  const auto split = std::ranges::find(splits, parallel, &LayerWorkload::parallel);
  if (split == splits.end() || split->shard) {
    throw InputError("--mode {} needs --parallel {} without --shard-of", mode, parallel_name(parallel));
  }
  if (parallel == Parallel::tp) {
    split->forced_sum = mode == "gemm-rs" ? SumMode::gemm_rs : SumMode::allreduce;
  } else {
    split->forced_mode = mode == "low-latency" ? kernels::ExchangeMode::low_latency : kernels::ExchangeMode::throughput;
  }
  return splits;
}

class Sweep {
 public:
  explicit Sweep(const Request& request)
      : request_(&request),
        tokens_(tokens_from(request.arguments, request.gpu ? Sizes{1, 16, 128, 1024, 8192} : Sizes{1, 8, 37})),
        tuner_(request.arguments, layer_backend(request.gpu), tokens_) {}

  // The tuning cases of a workload come before the cases that use their winners.
  void add(LayerWorkload workload) {
    for (const std::int64_t bucket : tuner_.buckets()) {
      workload.tokens = bucket;
      const WorkloadCases made(workload, *request_, tuner_);
      for (const Stage gemm : {Stage::gemm1, Stage::gemm2}) cases.push_back(made.tuning(gemm));
    }
    for (const std::int64_t tokens : tokens_) {
      workload.tokens = tokens;
      const WorkloadCases made(workload, *request_, tuner_);
      if (wanted(kLayerOp)) cases.push_back(made.layer());
      for (const Stage stage : kStages) {
        if (has_stage(workload.layer, stage) && wanted(stage_name(stage))) cases.push_back(made.stage(stage));
      }
    }
  }

  std::vector<Case> cases;

 private:
  using Sizes = std::vector<std::int64_t>;

  bool wanted(const std::string& op) const { return std::count(request_->ops.begin(), request_->ops.end(), op) != 0; }

  const Request* request_;
  Sizes tokens_;
  Tuner tuner_;
};

void refuse_missing_stages(const Request& request, const std::vector<Case>& cases) {
  for (const std::string& op : request.ops) {
    if (std::ranges::find(cases, op, &Case::op) != cases.end()) continue;
    if (!request.arguments.has("--as-shipped")) throw InputError("--op {} needs --as-shipped", op);
    if (op == stage_name(Stage::route)) throw InputError("with --as-shipped, --op router takes the place of route");
    throw InputError("--op {} needs a model with {}", op,
                     op == stage_name(Stage::shared) ? "shared experts" : "latent projections");
  }
}

std::vector<Case> make_cases(const Request& request) {
  const Routing routing = routing_from(request.arguments);
  const auto dtypes = request.arguments.dtypes("--dtype", {DType::bf16, DType::fp16}, {DType::bf16});
  const std::vector<LayerWorkload> splits = requested_splits(request);
  Sweep sweep(request);
  for (const Layer& layer : requested_layers(request)) {
    for (const DType dtype : dtypes) {
      for (LayerWorkload workload : splits) {
        workload.layer = layer;
        workload.dtype = dtype;
        workload.routing = routing;
        workload.seed = request.seed;
        sweep.add(workload);
      }
    }
  }
  if (request.arguments.has("--op")) refuse_missing_stages(request, sweep.cases);
  return std::move(sweep.cases);
}

}  // namespace

Benchmark benchmark() {
  std::vector<Flag> own{
      as_shipped_flag(),
      quant_flag(quant_names()),
      {"--parallel", "LIST", "tp splits the intermediate width, ep the experts (default on several ranks: both)", true},
      {"--mode", "NAME",
       "Force low-latency or throughput for ep, or allreduce or gemm-rs for tp (default: the faster)"},
      {"--gemv", "", "Add a variant that runs the matrix-vector kernels wherever they fit"},
      {"--summing", "", "Add two variants: with the weighted sum inside the second GEMM, and after it"},
      shard_of_flag()};
  for (const Flag& flag : tuner_flags()) own.push_back(flag);
  std::vector<std::string> ops{kLayerOp};
  for (const Stage stage : kStages) ops.push_back(stage_name(stage));
  return {.name = "fused-moe",
          .summary = "Time one whole MoE layer and each of its stages",
          .examples =
              {"moebench fused-moe --as-shipped --model gpt-oss-120b --tokens 1,128,8K",
               "moebench fused-moe --model deepseek-v3 --quant fp8-block --shard-of 8 --tune --tactics tactics.json",
               "mpirun -n 8 moebench fused-moe --op layer --model mixtral-8x7b --parallel tp,ep"},
          .ops = ops,
          .flags = shape_flags("bf16 (default), fp16", own),
          .ops_of_flag = {{"--mode", {kLayerOp}}, {"--gemv", {kLayerOp}}, {"--summing", {kLayerOp}}},
          .cases = make_cases,
          .conclude = print_conclusion};
}

}  // namespace moebench::fused_moe
