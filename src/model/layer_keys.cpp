#include "model/layer_keys.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "model/layer_file.hpp"
#include "model/quant.hpp"

namespace moebench {
namespace {

// In the order of the enumerators.
constexpr std::array kActivationNames{"swiglu", "geglu", "relu2", "relu"};
constexpr std::array kRouterNames{"softmax", "grouped_sigmoid", "input_sigmoid", "sqrt_softplus"};
constexpr std::array kGroupScoreNames{"best_two", "best_one"};

template <typename Enum, typename Names>
Enum read_enum(const JsonFields& fields, const std::string& key, const Names& names, Enum fallback) {
  const std::optional<std::string> name = fields.choice(key, {names.begin(), names.end()});
  return name ? static_cast<Enum>(std::find(names.begin(), names.end(), *name) - names.begin()) : fallback;
}

WeightFormat read_quant(const JsonFields& fields, const std::string& key, WeightFormat fallback) {
  const std::optional<std::string> name = fields.choice(key, quant_names());
  return name ? parse_quant(*name) : fallback;
}

void apply_router(const JsonFields& fields, Router& router) {
  fields.allow_only(
      {"kind", "renormalize", "groups", "top_groups", "scale", "group_score", "choice_bias", "logit_bias"});
  const RouterKind kind = read_enum(fields, "kind", kRouterNames, router.kind);
  if (kind != router.kind) {
    const Router usual = default_router(kind);
    router.kind = kind;
    router.renormalize = router.renormalize && usual.renormalize;
    router.group_score = usual.group_score;
    router.choice_bias = usual.choice_bias;
  }
  router.renormalize = fields.boolean("renormalize").value_or(router.renormalize);
  if (const std::optional<std::int64_t> groups = fields.integer("groups", 1, kMaxExperts)) {
    router.groups = router.top_groups = static_cast<int>(*groups);
  }
  router.top_groups = static_cast<int>(fields.integer("top_groups", 1, router.groups).value_or(router.top_groups));
  router.scale = fields.number("scale", kMinFactor, kMaxFactor).value_or(router.scale);
  router.group_score = read_enum(fields, "group_score", kGroupScoreNames, router.group_score);
  router.choice_bias = fields.boolean("choice_bias").value_or(router.choice_bias);
  router.logit_bias = fields.boolean("logit_bias").value_or(router.logit_bias);
}

void apply_glu(const JsonFields& fields, GluOptions& glu) {
  fields.allow_only({"limit", "alpha", "linear_offset"});
  glu.limit = fields.number("limit", 0, kMaxGluLimit).value_or(glu.limit);
  glu.alpha = fields.number("alpha", kMinFactor, kMaxFactor).value_or(glu.alpha);
  glu.linear_offset = fields.number("linear_offset", -kMaxFactor, kMaxFactor).value_or(glu.linear_offset);
}

void apply_shared(const JsonFields& fields, Layer& layer) {
  SharedExperts& shared = layer.shared;
  if (shared.intermediate == 0) shared = {.count = 1, .quant = layer.quant};
  if (const std::optional<std::int64_t> count = fields.integer("shared_experts", 0, kMaxExperts)) {
    shared.count = static_cast<int>(*count);
    shared.intermediate = *count * layer.intermediate;
  }
  shared.intermediate = fields.integer("shared_intermediate", 0, kMaxSharedWidth).value_or(shared.intermediate);
  shared.gated = fields.boolean("shared_gate").value_or(shared.gated);
  shared.quant = read_quant(fields, "shared_quant", shared.quant);
  if (shared.intermediate == 0) shared = {};
}

void apply_latent(const JsonFields& fields, LatentProjections& latent) {
  fields.allow_only({"model_hidden", "norm"});
  if (latent.model_hidden == 0 || fields.has("model_hidden")) {
    latent.model_hidden = fields.required_integer("model_hidden", 1, kMaxWidth);
  }
  latent.norm = fields.boolean("norm").value_or(latent.norm);
}

void apply_model_layers(const JsonFields& fields, Layer& layer) {
  layer.moe_layers = fields.integer("moe_layers", 1, kMaxLayers).value_or(layer.moe_layers);
  if (fields.has("dense_layers")) {
    layer.dense_layers.clear();
    for (const nlohmann::json& item : fields.required_list("dense_layers")) {
      layer.dense_layers.push_back(json_integer(item).value_or(-1));
    }
  }
  const std::vector<std::int64_t>& dense = layer.dense_layers;
  if (dense.empty()) return;
  if (layer.moe_layers == 0) throw InputError("{}: 'dense_layers' needs 'moe_layers'", fields.origin());
  const std::int64_t all = layer.moe_layers + std::ssize(dense);
  if (dense.front() < 0 || dense.back() >= all ||
      std::ranges::adjacent_find(dense, std::greater_equal{}) != dense.end()) {
    throw InputError("{}: beside {} MoE layers, 'dense_layers' must list rising numbers from 0 to {}", fields.origin(),
                     layer.moe_layers, all - 1);
  }
}

// A saved layer also lists what its other keys imply. The layer keeps only the rest.
void apply_remarks(const JsonFields& fields, Layer& layer) {
  layer.not_measured.clear();
  std::vector<std::string> remarks = fields.texts("not_measured");
  for (const std::string& implied : routed_part(layer).not_measured) {
    const auto found = std::ranges::find(remarks, implied);
    if (found != remarks.end()) remarks.erase(found);
  }
  layer.not_measured = remarks;
}

}  // namespace

std::vector<std::string> block_keys_and(const std::vector<std::string>& others) {
  std::vector<std::string> keys{"activation",   "glu",          "router",         "expert_biases",
                                "quant",        "ue8m0_scales", "shared_experts", "shared_intermediate",
                                "shared_gate",  "shared_quant", "latent",         "moe_layers",
                                "dense_layers", "not_measured", "assumed"};
  keys.insert(keys.end(), others.begin(), others.end());
  return keys;
}

void apply_block_keys(const JsonFields& fields, Layer& layer) {
  layer.activation = read_enum(fields, "activation", kActivationNames, layer.activation);
  if (const std::optional<JsonFields> glu = fields.object("glu")) apply_glu(*glu, layer.glu);
  if (!layer.gated() && layer.glu != GluOptions{}) {
    throw InputError("{}: 'glu' needs an activation with a gate, and {} has none", fields.origin(),
                     activation_name(layer.activation));
  }
  if (const std::optional<JsonFields> router = fields.object("router")) apply_router(*router, layer.router);
  layer.expert_biases = fields.boolean("expert_biases").value_or(layer.expert_biases);
  layer.quant = read_quant(fields, "quant", layer.quant);
  layer.ue8m0_scales = fields.boolean("ue8m0_scales").value_or(layer.ue8m0_scales);
  apply_shared(fields, layer);
  if (const std::optional<JsonFields> latent = fields.object("latent")) apply_latent(*latent, layer.latent);
  apply_model_layers(fields, layer);
  if (fields.has("not_measured")) apply_remarks(fields, layer);
  if (fields.has("assumed")) layer.assumed = fields.texts("assumed");
}

nlohmann::ordered_json layer_document(const Layer& layer) {
  using Json = nlohmann::ordered_json;
  const Router& router = layer.router;
  const LatentProjections& latent = layer.latent;
  return {
      {"name", layer.name},
      {"hidden", layer.hidden},
      {"intermediate", layer.intermediate},
      {"experts", layer.experts},
      {"top_k", layer.top_k},
      {"activation", activation_name(layer.activation)},
      {"glu", {{"limit", layer.glu.limit}, {"alpha", layer.glu.alpha}, {"linear_offset", layer.glu.linear_offset}}},
      {"router",
       {{"kind", router_name(router.kind)},
        {"renormalize", router.renormalize},
        {"groups", router.groups},
        {"top_groups", router.top_groups},
        {"scale", router.scale},
        {"group_score", kGroupScoreNames[static_cast<std::size_t>(router.group_score)]},
        {"choice_bias", router.choice_bias},
        {"logit_bias", router.logit_bias}}},
      {"expert_biases", layer.expert_biases},
      {"quant", quant_name(layer.quant)},
      {"ue8m0_scales", layer.ue8m0_scales},
      {"shared_experts", layer.shared.count},
      {"shared_intermediate", layer.shared.intermediate},
      {"shared_gate", layer.shared.gated},
      {"shared_quant", quant_name(layer.shared.quant)},
      {"latent", latent.model_hidden > 0 ? Json{{"model_hidden", latent.model_hidden}, {"norm", latent.norm}} : Json()},
      {"moe_layers", layer.moe_layers > 0 ? Json(layer.moe_layers) : Json()},
      {"dense_layers", layer.dense_layers},
      {"not_measured", routed_part(layer).not_measured},
      {"assumed", layer.assumed}};
}

std::string activation_name(Activation activation) {
  return kActivationNames[static_cast<std::size_t>(activation)];
}

std::string router_name(RouterKind kind) {
  return kRouterNames[static_cast<std::size_t>(kind)];
}

}  // namespace moebench
