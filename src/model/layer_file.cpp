#include "model/layer_file.hpp"

#include <nlohmann/json.hpp>

#include "input/json.hpp"
#include "model/hugging_face.hpp"
#include "model/layer_keys.hpp"

namespace moebench {
namespace {

Layer read_own_layer(const JsonFields& fields, const ShapeFlags& flags) {
  fields.allow_only(block_keys_and({"name", "description", "hidden", "intermediate", "experts", "top_k"}));
  Layer layer;
  layer.name = fields.text("name").value_or("");
  layer.hidden = flags.hidden ? *flags.hidden : fields.required_integer("hidden", 1, kMaxWidth);
  layer.intermediate = flags.intermediate ? *flags.intermediate : fields.required_integer("intermediate", 1, kMaxWidth);
  layer.experts = flags.experts ? *flags.experts : fields.required_integer("experts", 1, kMaxExperts);
  layer.top_k = flags.top_k ? *flags.top_k : fields.required_integer("top_k", 1, kMaxTopK);
  layer.router = default_router(RouterKind::softmax);
  apply_block_keys(fields, layer);
  // Groups or a scale without a kind are more likely a sigmoid router with a key forgotten than a softmax one.
  const std::optional<JsonFields> router = fields.object("router");
  if (router && !router->has("kind") && (layer.router.groups != 1 || layer.router.scale != 1)) {
    throw InputError(R"({}: 'groups' and 'scale' need "kind": "grouped_sigmoid", or another kind by name)",
                     router->origin());
  }
  return layer;
}

// A file's name, and so the layer's, need not be UTF-8.
std::string document_text(const nlohmann::ordered_json& document) {
  return document.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Layer parse_layer(const ConfigText& config, const ShapeFlags& flags, const std::filesystem::path& file) {
  const nlohmann::json document = parse_json(config.text, config.origin);
  const JsonFields fields(document, config.origin);
  Layer layer = is_hugging_face(fields) ? read_hugging_face(fields, flags, file) : read_own_layer(fields, flags);
  if (layer.name.empty()) layer.name = config.name;
  if (layer.top_k > layer.experts) {
    throw InputError("{}: top-k {} is above the expert count {}; set --top-k or --experts", config.origin, layer.top_k,
                     layer.experts);
  }
  if (groups_fit(layer)) return layer;
  if (!flags.experts && !flags.top_k && routed_part(layer).router.groups > 1) refuse_groups(layer, config.origin);
  drop_groups(layer);
  return layer;
}

std::string layer_json(const Layer& layer) {
  return document_text(layer_document(layer));
}

std::string layer_json(const std::vector<Layer>& layers) {
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const Layer& layer : layers) list.push_back(layer_document(layer));
  return document_text(list);
}

std::string router_text(const Router& router) {
  std::string text = router_name(router.kind);
  if (router.groups > 1) text += fmt::format(", best {} of {} groups", router.top_groups, router.groups);
  if (router.kind != RouterKind::input_sigmoid) text += router.renormalize ? ", renormalised" : ", not renormalised";
  if (router.scale != 1) text += fmt::format(", scaled by {}", router.scale);
  return text;
}

Router default_router(RouterKind kind) {
  const bool biased = kind == RouterKind::grouped_sigmoid || kind == RouterKind::sqrt_softplus;
  return {.kind = kind,
          .renormalize = kind != RouterKind::input_sigmoid,
          .group_score = biased ? GroupScore::best_two : GroupScore::best_one,
          .choice_bias = biased};
}

bool groups_fit(const Layer& layer) {
  const Router& router = layer.router;
  const std::int64_t in_group = layer.experts / router.groups;
  const int scored = router.group_score == GroupScore::best_two ? 2 : 1;
  return router.groups == 1 ||
         (layer.experts % router.groups == 0 && in_group >= scored && in_group * router.top_groups >= layer.top_k);
}

void refuse_groups(const Layer& layer, const std::string& origin) {
  if (layer.router.groups == layer.experts && layer.router.group_score == GroupScore::best_two) {
    throw InputError("{}: {} equal groups have one expert each, and so cannot be ranked by their best two", origin,
                     layer.router.groups);
  }
  throw InputError("{}: the router cannot take {} of {} experts from the best {} of {} equal groups", origin,
                   layer.top_k, layer.experts, layer.router.top_groups, layer.router.groups);
}

void drop_groups(Layer& layer) {
  layer.not_measured.push_back(fmt::format("routing in {} of {} groups", layer.router.top_groups, layer.router.groups));
  layer.router.groups = 1;
  layer.router.top_groups = 1;
}

}  // namespace moebench
