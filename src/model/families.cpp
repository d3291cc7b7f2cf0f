#include "model/families.hpp"

#include <nlohmann/json.hpp>

#include "input/embedded.hpp"
#include "model/layer_file.hpp"
#include "model/layer_keys.hpp"

namespace moebench {
namespace {

std::vector<JsonFields> family_entries() {
  static const std::string kOrigin = "the table of families";
  static const nlohmann::json kTable = parse_json(embedded_config("families", "defaults").value_or(""), kOrigin);
  std::vector<JsonFields> entries;
  for (const nlohmann::json& entry : kTable.at("families")) entries.emplace_back(entry, kOrigin);
  return entries;
}

}  // namespace

void Family::apply(Layer& layer) const {
  layer.router = default_router(RouterKind::softmax);
  if (entry) apply_block_keys(*entry, layer);
}

Family find_family(const std::string& model_type) {
  Family family;
  std::string nearest;
  for (const JsonFields& entry : family_entries()) {
    for (const std::string& type : entry.texts("types")) {
      if (!model_type.starts_with(type) || type.size() <= nearest.size()) continue;
      nearest = type;
      family.entry = entry;
    }
  }
  if (model_type.empty()) {
    family.doubt = "there is no 'model_type'";
  } else if (nearest.empty() || (model_type != nearest && model_type != nearest + "_text")) {
    family.doubt = fmt::format("the 'model_type' {} is not a known family{}", excerpt(model_type),
                               nearest.empty() ? "" : " and was read as " + nearest);
  }
  if (!family.entry) return family;
  const JsonFields& entry = *family.entry;
  entry.allow_only(block_keys_and(
      {"types", "first_moe_layer", "moe_layer_step", "latent_key", "keeps_dense_mlp", "softmax_of_chosen"}));
  family.first_moe_layer = entry.integer("first_moe_layer", 0, kMaxLayers).value_or(0);
  family.moe_layer_step = entry.integer("moe_layer_step", 1, kMaxLayers).value_or(1);
  family.latent_key = entry.text("latent_key").value_or("");
  family.keeps_dense_mlp = entry.boolean("keeps_dense_mlp").value_or(false);
  family.softmax_of_chosen = entry.boolean("softmax_of_chosen").value_or(false);
  return family;
}

std::vector<std::string> known_model_types() {
  std::vector<std::string> types;
  for (const JsonFields& entry : family_entries()) {
    for (const std::string& type : entry.texts("types")) types.push_back(type);
  }
  return types;
}

}  // namespace moebench
