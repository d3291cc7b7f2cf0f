// The flags of the collectives, and the shapes that they ask for.
#include "benchmarks/collectives/benchmark.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

#include "benchmarks/collectives/cases.hpp"
#include "benchmarks/collectives/norm_cases.hpp"
#include "benchmarks/collectives/winners.hpp"
#include "harness/shape_flags.hpp"
#include "support/text.hpp"

namespace moebench::collectives {
namespace {

constexpr std::int64_t kMostElements = std::int64_t{1} << 42;

struct Size {
  std::int64_t elements = 0;
  Fields origin;  // the params that gave it, if not `elements` itself
  Fields details;
};

std::vector<Size> default_sizes(bool gpu) {
  const int count = gpu ? 20 : 3;
  const double largest_exponent = gpu ? 24 : 14;
  std::vector<Size> sizes(count);
  for (int i = 0; i < count; ++i) {
    sizes[i].elements = round_up(std::llround(std::exp2(10 + (largest_exponent - 10) * i / (count - 1))), 256);
  }
  return sizes;
}

std::vector<Size> byte_range(const Arguments& arguments, DType type, bool gpu) {
  const std::optional<std::int64_t> least = arguments.size("--min-bytes", 1, kMostElements);
  const std::int64_t most = arguments.size("--max-bytes", 1, kMostElements)
                                .value_or(std::max<std::int64_t>(least.value_or(0), gpu ? 32 << 20 : 32 << 10));
  const std::int64_t factor = arguments.size("--factor", 2, 1 << 20).value_or(2);
  if (least > most) throw InputError("-b ({} bytes) is above -e ({} bytes)", *least, most);
  std::vector<Size> sizes;
  for (std::int64_t bytes = least.value_or(std::min<std::int64_t>(2048, most)); bytes <= most; bytes *= factor) {
    sizes.push_back({ceil_div(bytes, size_of(type))});
  }
  return sizes;
}

std::vector<Size> layer_sizes(const Arguments& arguments, bool gpu) {
  if (!arguments.has("--model") && !arguments.has("--hidden")) {
    throw InputError("the array is tokens x hidden, so --model or --hidden is needed; or give --elements");
  }
  const std::vector<std::int64_t> counts =
      tokens_from(arguments, gpu ? std::vector<std::int64_t>{1, 128, 8192} : std::vector<std::int64_t>{1, 8});
  std::vector<Size> sizes;
  for (const Layer& layer :
       layers_from(arguments, {{.hidden = 1, .intermediate = 1, .experts = kMaxTopK, .top_k = 1}})) {
    for (const std::int64_t tokens : counts) {
      sizes.push_back({tokens * layer.hidden, layer_params(layer, {{"tokens", tokens}, {"hidden", layer.hidden}})});
      add_assumed(layer, sizes.back().details);
    }
  }
  return sizes;
}

std::vector<Size> sizes_from(const Request& request, DType type) {
  const Arguments& arguments = request.arguments;
  const bool range = arguments.has("--min-bytes") || arguments.has("--max-bytes") || arguments.has("--factor");
  const std::array ways{range, arguments.has("--elements"), has_shape(arguments)};
  if (std::count(ways.begin(), ways.end(), true) > 1) {
    throw InputError("give the sizes one way: --elements, or -b, -e and -f, or a layer with --tokens");
  }
  if (range) return byte_range(arguments, type, request.gpu);
  if (has_shape(arguments)) return layer_sizes(arguments, request.gpu);
  if (!arguments.has("--elements")) return default_sizes(request.gpu);
  std::vector<Size> sizes;
  for (const std::int64_t elements : arguments.sizes("--elements", 1, kMostElements)) sizes.push_back({elements});
  return sizes;
}

void add_sizes(const Request& request, CollectiveShape shape, std::vector<Case>& cases) {
  for (const Size& size : sizes_from(request, shape.type)) {
    shape.elements = round_up(size.elements, shape.op == CollectiveOp::allreduce ? 1 : shape.ranks);
    cases.push_back(collective_case(request, shape, size.origin));
    cases.back().details = size.details;
  }
}

std::vector<Case> collective_cases(CollectiveOp op, const Request& request) {
  const Arguments& arguments = request.arguments;
  routing_from(arguments);  // a collective does not depend on it, but a bad value is still an error
  CollectiveShape shape{.op = op, .ranks = request.ranks()};
  shape.bias = shape.sums() && arguments.has("--bias");
  shape.misalign = static_cast<int>(arguments.size("--misalign", 0, 255).value_or(0));
  std::vector<Case> cases;
  for (const DType type : arguments.dtypes("--dtype", {DType::bf16, DType::fp16, DType::fp32}, {DType::bf16})) {
    shape.type = type;
    for (const std::string& input : arguments.choices("--input", {"ordinary", "symmetric"}, {"ordinary"})) {
      shape.symmetric = input == "symmetric";
      for (const std::string& output : arguments.choices("--output", {"ordinary", "symmetric"}, {"ordinary"})) {
        shape.symmetric_output = output == "symmetric";
        add_sizes(request, shape, cases);
      }
    }
  }
  return cases;
}

Benchmark collective_benchmark(CollectiveOp kind, const std::string& name, const std::string& op,
                               const std::string& summary) {
  Benchmark benchmark{
      .name = name,
      .summary = summary,
      .examples = {"mpirun -n 8 moebench " + name + " -b 2K -e 32M -f 4",
                   "mpirun -n 8 moebench " + name + " --model deepseek-v3 --tokens 1,128 --input ordinary,symmetric"},
      .ops = {op},
      .flags = shape_flags(
          "bf16 (default), fp16, fp32",
          {{"--elements", "LIST", "Exact element counts of the whole array", true},
           {"-b,--min-bytes", "BYTES", "Smallest array of a sweep (default 2K)"},
           {"-e,--max-bytes", "BYTES", "Largest array of a sweep (default 32M)"},
           {"-f,--factor", "N", "From one size of a sweep to the next (default 2)"},
           {"--input", "LIST", "Where the input lies: ordinary (default; the copy-in is timed), symmetric", true},
           {"--output", "LIST", "Where our kernels leave the result: ordinary (default), symmetric", true},
           {"--bias", "", "Add a bias of the array's size, once"},
           {"--misalign", "N", "Start every buffer N elements past an aligned address"}}),
      .ops_of_flag = {{"--intermediate", {}}, {"--experts", {}}, {"--top-k", {}}, {"--routing", {}}},
      .cases = [kind](const Request& request) { return collective_cases(kind, request); },
      .conclude = print_winners};
  if (!CollectiveShape{.op = kind}.sums()) {
    std::erase_if(benchmark.flags, [](const Flag& flag) { return flag_key(flag) == "--bias"; });
  }
  return benchmark;
}

}  // namespace

Benchmark allreduce_benchmark() {
  Benchmark benchmark = collective_benchmark(CollectiveOp::allreduce, "allreduce", "allreduce",
                                             "Sum an array over all ranks, and give each the result");
  benchmark.examples.emplace_back(
      "mpirun -n 8 moebench allreduce --op allreduce_norm --model deepseek-v3 --quant fp8-block");
  benchmark.default_ops = benchmark.ops;
  benchmark.ops.emplace_back(kNormOp);
  benchmark.flags.push_back(norm_cast_flag());
  benchmark.ops_of_flag["--quant"] = {kNormOp};
  for (const char* flag : {"--input", "--output", "--bias", "--misalign"})
    benchmark.ops_of_flag[flag] = benchmark.default_ops;
  benchmark.cases = [](const Request& request) {
    std::vector<Case> cases;
    for (const std::string& op : request.ops) {
      Request one = request;
      one.ops = {op};
      std::ranges::move(op == kNormOp ? norm_cases(one) : collective_cases(CollectiveOp::allreduce, one),
                        std::back_inserter(cases));
    }
    return cases;
  };
  return benchmark;
}

Benchmark reduce_scatter_benchmark() {
  return collective_benchmark(CollectiveOp::reduce_scatter, "reduce-scatter", "reduce_scatter",
                              "Sum an array over all ranks, and give each one slice");
}

Benchmark all_gather_benchmark() {
  return collective_benchmark(CollectiveOp::all_gather, "all-gather", "all_gather",
                              "Give each rank the slices of all ranks");
}

Benchmark all_to_all_benchmark() {
  return collective_benchmark(CollectiveOp::all_to_all, "all-to-all", "all_to_all",
                              "Send each rank its own slice of every rank's array");
}

}  // namespace moebench::collectives
