// The shape of a Hugging Face config's MoE layer, and the order in which the rest is read.
#include "model/hugging_face.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/hugging_face_parts.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

using Keys = std::vector<std::string>;

// One number of the shape, under the keys that model families give it.
struct Quantity {
  std::string what;
  std::string flag;
  std::int64_t most;
  Keys keys;
};

Quantity expert_count() {
  return {"expert count",
          "--experts",
          kMaxExperts,
          {"num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts", "num_routed_experts",
           "moe_num_primary_experts"}};
}

// A plain top_k is a sampling setting.
Quantity experts_per_token() {
  return {"top-k",
          "--top-k",
          kMaxTopK,
          {"num_experts_per_tok", "num_experts_per_token", "experts_per_token", "top_k_experts", "moe_topk", "moe_k",
           "moe_top_k", "moe_num_active_primary_experts"}};
}

Quantity expert_width(Keys keys) {
  return {"expert width", "--intermediate", kMaxWidth, std::move(keys)};
}

Quantity hidden_width(Keys keys) {
  return {"hidden width", "--hidden", kMaxWidth, std::move(keys)};
}

bool mentions(const std::string& text, const Keys& words) {
  return std::any_of(words.begin(), words.end(),
                     [&](const std::string& word) { return text.find(word) != std::string::npos; });
}

// A key's number, or the one number of its per-layer list. Dense layers and models write 0 or null, which gives 0.
std::int64_t value_of(const JsonFields& fields, const std::string& key, const Quantity& quantity) {
  std::int64_t found = 0;
  if (!fields.has(key)) return found;
  if (fields.required(key).is_object()) fields.refuse(key, "a number, or else set " + quantity.flag);
  for (const nlohmann::json& item : fields.required(key)) {  // a lone value iterates as a list of one
    const std::int64_t value = item.is_null() ? 0 : json_integer(item).value_or(-1);
    if (value < 0 || value > quantity.most) {
      throw InputError("{}: '{}' must be a whole number from 1 to {}, not {}; correct it or set {}", fields.origin(),
                       key, quantity.most, describe_json(item), quantity.flag);
    }
    if (found > 0 && value > 0 && value != found) {
      throw InputError("{}: '{}' lists both {} and {}; choose the {} with {}", fields.origin(), key, found, value,
                       quantity.what, quantity.flag);
    }
    found = std::max(found, value);
  }
  return found;
}

std::optional<std::int64_t> look_up(const JsonFields& fields, const Quantity& quantity) {
  std::optional<std::int64_t> found;
  std::string found_key;
  for (const std::string& key : quantity.keys) {
    const std::int64_t value = value_of(fields, key, quantity);
    if (value == 0) continue;
    if (found && value != *found) {
      throw InputError("{}: '{}' is {} but '{}' is {}; choose the {} with {}", fields.origin(), found_key, *found, key,
                       value, quantity.what, quantity.flag);
    }
    found = value;
    found_key = key;
  }
  return found;
}

std::int64_t required_value(const JsonFields& fields, const Quantity& quantity) {
  if (const std::optional<std::int64_t> value = look_up(fields, quantity)) return *value;
  throw InputError("{}: none of the keys {} gives the {}; set it with {}", fields.origin(), join(quantity.keys, ", "),
                   quantity.what, quantity.flag);
}

// Refuses a config with a key that is about experts, has one of `words` and none of `unless` in its name, and holds
// a number above 1 or a list: it may be this quantity under a name that we do not know.
void refuse_unknown_key(const JsonFields& fields, const Quantity& quantity, const Keys& words, const Keys& unless) {
  for (const std::string& key : fields.keys()) {
    if (!fields.has(key) || !mentions(key, {"expert", "moe"}) || !mentions(key, words) || mentions(key, unless))
      continue;
    const nlohmann::json& value = fields.required(key);
    if (json_integer(value).value_or(0) > 1 || (value.is_array() && !value.empty())) {
      throw InputError("{}: '{}' is not a key that moebench knows, and may give the {}; set that with {}",
                       fields.origin(), excerpt(key), quantity.what, quantity.flag);
    }
  }
}

// Multimodal configs nest the language model beside towers that have widths of their own.
JsonFields language_model(JsonFields part) {
  for (const char* key : {"thinker_config", "text_config", "language_config", "llm_config"}) {
    if (const std::optional<JsonFields> inner = part.object(key)) part = *inner;
  }
  return part;
}

bool is_mistral_params(const JsonFields& model) {
  return model.has("dim") && !model.has("hidden_size") && model.has("moe") && model.required("moe").is_object();
}

// DBRX and Mistral keep their experts in a part of their own.
JsonFields expert_part(const JsonFields& model) {
  return model.object(is_mistral_params(model) ? "moe" : "ffn_config").value_or(model);
}

// In lower case, from the language model's part if that has one.
std::string model_type(const JsonFields& config, const JsonFields& model) {
  const std::string fallback = is_mistral_params(model) ? "mistral_params" : "";
  return lower_case(model.text("model_type").value_or(config.text("model_type").value_or(fallback)));
}

std::int64_t read_experts(const JsonFields& model) {
  const JsonFields fields = expert_part(model);
  const std::optional<std::int64_t> experts = look_up(fields, expert_count());
  if (!experts) {
    Keys unless = experts_per_token().keys;
    unless.insert(unless.end(), {"shared", "size", "dim", "layer"});
    refuse_unknown_key(fields, expert_count(), {"expert", "moe"}, unless);
    for (const std::string& key : model.keys()) {
      const nlohmann::json* part = model.find(key);
      if (part == nullptr || !part->is_object() || !look_up(JsonFields(*part, model.origin()), expert_count()))
        continue;
      throw InputError(
          "{}: the experts are under '{}', a layout that moebench does not know; set the shape with "
          "--hidden, --intermediate, --experts and --top-k",
          model.origin(), excerpt(key));
    }
  }
  if (experts.value_or(1) == 1 || !fields.boolean("enable_moe_block").value_or(true)) {
    throw InputError("{} describes a dense model: it has no routed experts. To give it some, set --experts and --top-k",
                     model.origin());
  }
  return *experts;
}

Keys expert_width_keys() {
  return {"moe_intermediate_size", "expert_intermediate_size", "expert_ffn_hidden_size", "moe_ffn_hidden_size",
          "expert_hidden_dim"};
}

std::int64_t read_intermediate(const JsonFields& model, const std::string& family) {
  const JsonFields fields = expert_part(model);
  const Quantity own = expert_width(expert_width_keys());
  // In these families intermediate_size is the width of the dense layers.
  if (fields.has("n_routed_experts") ||
      (mentions(family, {"qwen", "deepseek", "glm", "ernie"}) && mentions(family, {"moe", "next"}))) {
    return required_value(fields, own);
  }
  if (const std::optional<std::int64_t> width = look_up(fields, own)) return *width;
  refuse_unknown_key(fields, own, {"size", "dim", "width"},
                     {"share", "group", "router", "latent", "routed_expert_hidden"});
  if (is_mistral_params(model)) return required_value(model, expert_width({"hidden_dim"}));
  const Quantity dense = expert_width({"intermediate_size", "ffn_hidden_size"});
  return required_value(fields, !look_up(fields, dense) && fields.has("d_ff") ? expert_width({"d_ff"}) : dense);
}

std::int64_t read_model_hidden(const JsonFields& model) {
  const Quantity usual = hidden_width({"hidden_size", "d_model"});
  return required_value(model, !look_up(model, usual) && model.has("dim") ? hidden_width({"dim"}) : usual);
}

// With latent projections the experts see a narrower width than the model's.
void read_hidden(const JsonFields& model, const Family& family, const ShapeFlags& flags, ConfigKeys& keys,
                 Layer& layer) {
  Keys latent_keys{"routed_expert_hidden_size", "moe_latent_size"};
  if (!family.latent_key.empty()) latent_keys.push_back(family.latent_key);
  const auto latent = flags.hidden ? keys.integer("latent", latent_keys, kMaxWidth).value_or(0)
                                   : look_up(model, hidden_width(latent_keys)).value_or(0);
  keys.pass_over(latent_keys);
  if (latent > 0) {
    layer.latent = {read_model_hidden(model), keys.boolean("latent", {"latent_moe_use_norm"}).value_or(false)};
  }
  layer.hidden = flags.hidden ? *flags.hidden : latent > 0 ? latent : read_model_hidden(model);
}

}  // namespace

bool is_hugging_face(const JsonFields& config) {
  const Keys marks{"model_type", "architectures",   "hidden_size",          "d_model", "text_config",
                   "llm_config", "language_config", "transformers_version", "dim"};
  // "top_k" is in both formats, and "hidden_size" beside one of our keys is more likely a slip.
  const Keys keys = config.keys();  // also those that are null
  return !config.has("intermediate") && !config.has("experts") && std::ranges::find_first_of(keys, marks) != keys.end();
}

std::string model_folder_name(const std::filesystem::path& config) {
  std::error_code ignored;
  std::filesystem::path folder = std::filesystem::absolute(config, ignored).lexically_normal().parent_path();
  if (folder.parent_path().filename() == "snapshots") folder = folder.parent_path().parent_path();
  const std::string name = folder.filename().string();
  if (name.empty()) return "config";
  return name.starts_with("models--") ? name.substr(name.rfind("--") + 2) : name;
}

Layer read_hugging_face(const JsonFields& config, const ShapeFlags& flags, const std::filesystem::path& file) {
  const JsonFields model = language_model(config);
  const std::string type = model_type(config, model);
  const Family family = find_family(type);
  Assumptions assumptions;
  ConfigKeys keys({expert_part(model), model}, assumptions);
  for (const Keys& shape : {expert_count().keys, experts_per_token().keys, expert_width_keys(), Keys{"moe"}}) {
    keys.pass_over(shape);
  }

  Layer layer;
  if (file.filename() == "params.json") layer.name = model_folder_name(file);
  layer.experts = flags.experts ? *flags.experts : read_experts(model);
  layer.top_k = flags.top_k ? *flags.top_k : required_value(expert_part(model), experts_per_token());
  read_hidden(model, family, flags, keys, layer);
  layer.intermediate = flags.intermediate ? *flags.intermediate : read_intermediate(model, type);
  family.apply(layer);
  read_block(model, family, keys, layer);
  read_moe_layers(family, keys, layer);
  read_formats(config, file, keys, layer);
  keys.report_unused(config);
  layer.assumed = assumptions.texts(layer);
  return layer;
}

}  // namespace moebench
