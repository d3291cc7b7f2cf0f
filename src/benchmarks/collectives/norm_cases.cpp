#include "benchmarks/collectives/norm_cases.hpp"

#include "benchmarks/collectives/plugin_port.hpp"
#include "cost/reduction.hpp"
#include "harness/shape_flags.hpp"
#include "layer/formats.hpp"
#include "model/quant.hpp"
#include "support/text.hpp"

namespace moebench::collectives {
namespace {

const std::vector<std::string> kCasts{"none", "fp8-block", "fp8-channel", "fp8-tensor"};

Case norm_case(const Request& request, const Layer& layer, const NormShape& shape) {
  const int nodes = count_nodes(request.node_of_rank);
  const auto bytes = static_cast<double>(shape.bytes());
  Case made{.op = kNormOp,
            .params = layer_params(
                layer, {{"tokens", shape.tokens}, {"hidden", shape.hidden}, {"dtype", dtype_name(shape.type)}})};
  add_quant_param(layer.quant, made.params);
  if (shape.cast.ue8m0) made.details.emplace_back("ue8m0_scales", true);
  add_assumed(layer, made.details);
  // The allreduce's output is the new residual.
  Cost cost = reduction_cost(Reduction::allreduce, bytes, shape.ranks, nodes);
  cost.hbm_bytes +=
      bytes / shape.ranks +
      static_cast<double>(2 * shape.hidden + shape.tokens * layer.quant.activation_row_bytes(shape.hidden));
  made.costs.assign(shape.ranks, cost);
  made.logical_bytes = bytes;
  made.bus_factor = bus_factor(Reduction::allreduce, shape.ranks);
  made.set_bytes = 3 * bytes + static_cast<double>(shape.tokens * shape.cast.pitch());
  made.make_problem = [shape](Device& device, int sets) { return std::make_unique<NormProblem>(device, shape, sets); };
  made.port = plugin_port(shape);
  if (!request.gpu) made.variants = cpu_norm_variants();
#if MOEBENCH_HAS_CUDA
  if (request.gpu) made.variants = gpu_norm_variants(shape, nodes);
#endif
  if (request.gpu && shape.hidden % 8 != 0)
    made.skip = "the norm's kernels need a hidden width that is a multiple of 8";
  return made;
}

}  // namespace

Flag norm_cast_flag() {
  return {"--quant", "LIST",
          "Cast the norm's output for such weights: none (default), fp8-block, fp8-channel, fp8-tensor", true};
}

std::vector<Case> norm_cases(const Request& request) {
  const Arguments& arguments = request.arguments;
  for (const char* flag : {"--elements", "--min-bytes", "--max-bytes", "--factor"}) {
    if (arguments.has(flag)) throw InputError("{} needs rows: give --model or --hidden, and not {}", kNormOp, flag);
  }
  const Layer fallback{.hidden = request.gpu ? 7168 : 64, .intermediate = 1, .experts = kMaxTopK, .top_k = 1};
  const std::vector<std::int64_t> counts =
      tokens_from(arguments, request.gpu ? std::vector<std::int64_t>{1, 128, 8192} : std::vector<std::int64_t>{1, 8});
  std::vector<Case> cases;
  for (const Layer& layer : layers_from(arguments, {fallback}, quants_from(arguments, kCasts))) {
    for (const DType type : arguments.dtypes("--dtype", {DType::bf16, DType::fp16}, {DType::bf16})) {
      for (const std::int64_t tokens : counts) {
        const OperandCast cast = token_cast(layer.quant, layer.ue8m0_scales, layer.hidden);
        cases.push_back(norm_case(request, layer, {type, tokens, layer.hidden, request.ranks(), cast}));
      }
    }
  }
  return cases;
}

}  // namespace moebench::collectives
