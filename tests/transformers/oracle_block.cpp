// Prints a model's block as the oracle has it: the tokens, every weight, the routing and y, as a JSON object of arrays.
//
//   oracle_block CONFIG none|ep
//
// With `none` the shared experts are folded into the routed ones where they can be, and with `ep` they never are.
// Unlike a benchmark's router this one adds no offset to its logits, so that other code can compute the same block.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "layer/block.hpp"
#include "layer/choices.hpp"
#include "layer/dense_weights.hpp"
#include "layer/router_oracle.hpp"
#include "layer/row_checker.hpp"
#include "runtime/mpi_library.hpp"
#include "runtime/open_device.hpp"

namespace moebench {
namespace {

constexpr std::int64_t kTokens = 64;

class Arrays {
 public:
  template <typename Number>
  void add(const std::string& name, const std::vector<std::int64_t>& shape, const std::vector<Number>& values) {
    const std::vector<double> exact(values.begin(), values.end());
    members_.push_back(
        fmt::format(R"("{}": {{"shape": [{}], "values": [{}]}})", name, fmt::join(shape, ","), fmt::join(exact, ",")));
  }

  // As [experts, rows, columns], and its bias as [experts, rows].
  void add(const std::string& name, const PooledWeights& weights, std::int64_t first_expert, std::int64_t experts) {
    std::vector<double> values;
    std::vector<double> bias;
    for (std::int64_t expert = first_expert; expert < first_expert + experts; ++expert) {
      for (std::int64_t row = 0; row < weights.rows; ++row) {
        for (std::int64_t column = 0; column < weights.depth; ++column) {
          values.push_back(weights.at(expert, row, column));
        }
        bias.push_back(weights.bias_at(expert, row));
      }
    }
    add(name, {experts, weights.rows, weights.depth}, values);
    if (weights.biased()) add(name + "_bias", {experts, weights.rows}, bias);
  }

  void print() const { fmt::print("{{{}}}\n", fmt::join(members_, ",\n")); }

 private:
  std::vector<std::string> members_;
};

std::vector<double> first_values(const Source& source, std::int64_t count) {
  std::vector<double> values(count);
  for (std::int64_t i = 0; i < count; ++i) values[i] = source.at(i);
  return values;
}

void add_weights(const LayerWorkload& workload, Arrays& arrays) {
  const auto add_experts = [&](const std::string& name, const LayerWorkload& of, std::int64_t first,
                               std::int64_t count) {
    arrays.add(name + "_first", first_weights(of), first, count);
    arrays.add(name + "_second", second_weights(of), first, count);
  };
  add_experts("routed", expert_workload(workload), 0, workload.layer.experts);
  if (const int folded = folded_experts(workload); folded > 0) {
    add_experts("folded", expert_workload(workload), workload.layer.experts, folded);
  }
  for (const Stage stage : dense_stages_of(workload)) {
    if (stage == Stage::shared) add_experts("shared", shared_workload(workload, 0), 0, 1);
    if (stage == Stage::down) arrays.add("down", dense_slice(workload, stage).weights, 0, 1);
    if (stage == Stage::up) arrays.add("up", dense_slice(workload, stage).weights, 0, 1);
  }
}

struct RouterOutput {
  Routed routed;
  std::vector<double> shared_weights;
};

RouterOutput add_router(Device& device, const LayerWorkload& workload, const Source& x, Arrays& arrays) {
  const Layer& layer = workload.layer;
  const WeightSlice slice = dense_slice(workload, Stage::router);
  std::vector<ExpertTerm> terms(kTokens);
  for (std::int64_t token = 0; token < kTokens; ++token) terms[token] = {token, 0};
  RowChecker gemm(device, slice);
  gemm.expect(x, terms);
  const std::vector<float> products = gemm.expected_values();

  const Source logit_bias{source_key(workload.seed, kLogitBias), DType::fp32, layer.router.logit_bias ? 1.0 : 0.0};
  const std::vector<float> choice_bias = draw_bias(workload);
  std::vector<float> logits;
  RouterOutput output;
  for (std::int64_t token = 0; token < kTokens; ++token) {
    const float* row = products.data() + token * slice.rows;
    for (std::int64_t expert = 0; expert < layer.experts; ++expert) {
      logits.push_back(static_cast<float>(row[expert] + logit_bias.at(expert)));
    }
    output.shared_weights.push_back(layer.shared.gated ? exact_sigmoid(row[layer.experts]) : 1);
  }
  output.routed = route_exactly(layer, logits, choice_bias);

  arrays.add("router", slice.weights, 0, 1);
  if (layer.router.logit_bias) arrays.add("logit_bias", {layer.experts}, first_values(logit_bias, layer.experts));
  if (layer.router.choice_bias) arrays.add("choice_bias", {layer.experts}, choice_bias);
  arrays.add("ids", {kTokens, layer.top_k}, output.routed.ids);
  arrays.add("weights", {kTokens, layer.top_k}, output.routed.weights);
  return output;
}

std::vector<ExpertTerm> expert_terms(const LayerWorkload& workload, const RouterOutput& router) {
  const Layer& layer = workload.layer;
  const int folded = folded_experts(workload);
  std::vector<ExpertTerm> terms;
  for (std::int64_t token = 0; token < kTokens; ++token) {
    for (std::int64_t pair = token * layer.top_k; pair < (token + 1) * layer.top_k; ++pair) {
      ExpertTerm& term = terms.emplace_back(ExpertTerm{token, router.routed.ids[pair]});
      (workload.scales_input() ? term.input_scale : term.output_scale) = router.routed.weights[pair];
    }
    for (int i = 0; i < folded; ++i) {
      terms.push_back({token, static_cast<std::int32_t>(layer.experts + i), 1, router.shared_weights[token]});
    }
    if (folded == 0 && layer.shared.intermediate > 0) terms.push_back({token, 0, 1, router.shared_weights[token]});
  }
  return terms;
}

void print_block(const std::string& config, Parallel parallel) {
  const LayerWorkload workload{
      .layer = whole_block(load_shipped_layer(config)), .tokens = kTokens, .seed = 1, .parallel = parallel};
  const std::int64_t width = workload.layer.model_hidden();
  const MpiLibrary mpi;
  const World world;
  const std::unique_ptr<Device> device = open_device(world, false);

  Arrays arrays;
  const Source x{source_key(workload.seed, kTokenRows), workload.dtype};
  arrays.add("x", {kTokens, width}, first_values(x, kTokens * width));
  add_weights(workload, arrays);
  RowChecker block(*device, workload, dense_stages_of(workload), workload.share(0));
  block.expect(x, expert_terms(workload, add_router(*device, workload, x, arrays)));
  arrays.add("y", {kTokens, width}, block.expected_values());
  arrays.print();
}

}  // namespace
}  // namespace moebench

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words.size() != 2 || (words[1] != "none" && words[1] != "ep")) {
      throw moebench::InputError("usage: oracle_block CONFIG none|ep");
    }
    moebench::print_block(words[0], words[1] == "ep" ? moebench::Parallel::ep : moebench::Parallel::none);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
