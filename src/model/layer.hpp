// One Mixture-of-Experts layer, with everything that a model's block can hold:
//
//   l = x Wr^T + br      p = score(l)      ids = top-k of (p + c) within the kept groups
//   w = p[ids], renormalised or not, times scale
//   z = x Wdown          r = sum over j of w_j (W2 act(W1 z + b1) + b2)
//   y = norm(r) Wup + g shared(x)
//
// A file describes the layer as it ships. Benchmarks get its routed_part, or with --as-shipped its whole_block.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernels/common/weight_format.hpp"
#include "model/activation.hpp"
#include "support/arguments.hpp"

namespace moebench {

// Limits on every shape. They keep each product of sizes that a benchmark forms inside 64 bits.
constexpr std::int64_t kMaxWidth = std::int64_t{1} << 18;  // hidden and intermediate
constexpr std::int64_t kMaxExperts = 4096;
constexpr std::int64_t kMaxSharedWidth = kMaxWidth * kMaxExperts;
constexpr std::int64_t kMaxTopK = 32;
constexpr std::int64_t kMaxLayers = 4096;
constexpr std::int64_t kMaxTokens = std::int64_t{1} << 24;

// A gated activation is F(min(gate, limit)) (clamp(linear, -limit, limit) + linear_offset). SwiGLU's F(g) is
// g sigmoid(alpha g).
struct GluOptions {
  double limit = 0;  // 0 for no clamp
  double alpha = 1;
  double linear_offset = 0;

  bool operator==(const GluOptions&) const = default;
};

// How a logit becomes a score.
enum class RouterKind {
  softmax,
  grouped_sigmoid,  // sigmoid, as in DeepSeek-V3
  input_sigmoid,    // Llama-4: the sigmoid of the chosen logit scales the expert's input
  sqrt_softplus,    // DeepSeek-V4: sqrt(log(1 + e^l))
};

// The scores whose sum ranks a group of experts.
enum class GroupScore { best_two, best_one };

struct Router {
  RouterKind kind = RouterKind::softmax;
  bool renormalize = true;
  int groups = 1;
  int top_groups = 1;
  double scale = 1;
  GroupScore group_score = GroupScore::best_two;
  bool choice_bias = false;  // c: it takes part in the choice, and not in the weights
  bool logit_bias = false;   // br

  bool operator==(const Router&) const = default;
};

// A dense MLP that every token passes, with the routed experts' activation. The router's scale does not apply to it.
struct SharedExperts {
  std::int64_t intermediate = 0;  // of all of them together; 0 for none
  int count = 0;                  // 0 with a width: the model calls it a dense MLP
  bool gated = false;             // g = sigmoid(x . v) instead of 1
  WeightFormat quant;

  bool operator==(const SharedExperts&) const = default;
};

// Wdown and Wup, between the model's width and the narrower one of the routed experts.
struct LatentProjections {
  std::int64_t model_hidden = 0;  // 0 for no projections
  bool norm = false;              // an RMSNorm before Wup

  bool operator==(const LatentProjections&) const = default;
};

struct Layer {
  std::string name;         // empty when the shape comes from flags alone
  std::int64_t hidden = 0;  // as the routed experts see it
  std::int64_t intermediate = 0;
  std::int64_t experts = 0;
  std::int64_t top_k = 0;
  Activation activation = Activation::swiglu;
  Router router;
  GluOptions glu;
  bool expert_biases = false;  // b1 and b2
  WeightFormat quant;          // of the routed experts
  bool ue8m0_scales = false;   // the scales of fp8 activations are rounded up to powers of two
  SharedExperts shared;
  LatentProjections latent;
  std::vector<std::string> not_measured;   // what the model has beyond the fields above: "hash-routed layers"
  std::vector<std::string> assumed;        // what its config did not settle, each as "KEY = what was taken: why"
  std::int64_t moe_layers = 0;             // how many such layers the model has; 0 if unknown
  std::vector<std::int64_t> dense_layers;  // the numbers of its other layers, from 0 and rising
  bool as_shipped = false;                 // it is the whole block: the router GEMM and every field above count

  bool operator==(const Layer&) const = default;

  bool gated() const { return activation == Activation::swiglu || activation == Activation::geglu; }
  // N of the first GEMM.
  std::int64_t first_gemm_width() const { return gated() ? 2 * intermediate : intermediate; }
  // The width of x and y, which the router and the shared experts see.
  std::int64_t model_hidden() const { return latent.model_hidden > 0 ? latent.model_hidden : hidden; }
};

// The routed experts alone, in `format`, with the nearest router and activation that the kernels have. Its not_measured
// names whatever that leaves out or replaces: "2 shared experts", "fp8 weights".
Layer routed_part(const Layer& shipped, WeightFormat format = {});

// The shipped layer with as_shipped set; not_measured holds only what no field can say. A given `format` replaces that
// of the routed experts, and that of the shared ones where both shipped alike; not_measured then names the old one.
Layer whole_block(const Layer& shipped, std::optional<WeightFormat> format = {});

// One sentence on what --as-shipped would add to these routed parts. It reads their name, experts, top_k, router.kind,
// quant and not_measured, all of which a record holds.
std::string as_shipped_hint(const std::vector<Layer>& routed_parts);

// A block's shared experts as a plain layer of one expert, which every token chooses.
Layer shared_as_layer(const Layer& block);

// A built-in layer by name, a moebench layer file, or a Hugging Face config.json or its folder.
Layer load_shipped_layer(const std::string& name_or_path);
// The routed_part of that.
Layer load_layer(const std::string& name_or_path);
std::vector<std::string> builtin_layer_names();

// --model, --hidden, --intermediate, --experts, --top-k and --set.
std::vector<Flag> layer_flags();
// Whether any of those flags was given.
bool has_layer_flags(const Arguments& arguments);
// --as-shipped, for the commands that can take a whole block.
Flag as_shipped_flag();

// One layer per --model, as it ships, with the shape flags and --set applied. A flag also settles a config that is
// ambiguous about its value.
std::vector<Layer> shipped_layers_from(const Arguments& arguments);

// The routed_part of each of those, or without --model `fallbacks` with the shape flags applied, in each of `formats`.
// Layers that the flags make equal appear once. A nameless fallback's top-k shrinks to --experts unless --top-k is
// given. Throws an InputError for a shape outside the limits.
// With --as-shipped it is the whole_block of each model or fallback instead, and `formats` count only after --quant.
std::vector<Layer> layers_from(const Arguments& arguments, const std::vector<Layer>& fallbacks,
                               const std::vector<WeightFormat>& formats = {WeightFormat::none()});

}  // namespace moebench
