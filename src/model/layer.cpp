#include "model/layer.hpp"

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "input/embedded.hpp"
#include "model/hugging_face.hpp"
#include "model/layer_file.hpp"

namespace moebench {
namespace {

// Mistral's own checkpoints have a params.json instead.
std::filesystem::path config_in(const std::filesystem::path& folder) {
  std::error_code ignored;
  const bool mistral = !std::filesystem::exists(folder / "config.json", ignored) &&
                       std::filesystem::exists(folder / "params.json", ignored);
  return folder / (mistral ? "params.json" : "config.json");
}

Layer load_with_flags(const std::string& name_or_path, const ShapeFlags& flags) {
  std::filesystem::path path(name_or_path);
  std::error_code ignored;
  if (embedded_config("models", name_or_path)) return parse_layer(find_config("models", "model", name_or_path), flags);
  if (std::filesystem::is_directory(path, ignored)) path = config_in(path);
  ConfigText config = find_config("models", "model", path.string());
  if (path.filename() == "config.json") config.name = model_folder_name(path);
  return parse_layer(config, flags, path);
}

Layer fallback_with_flags(Layer layer, const ShapeFlags& flags) {
  layer.hidden = flags.hidden.value_or(layer.hidden);
  layer.intermediate = flags.intermediate.value_or(layer.intermediate);
  layer.experts = flags.experts.value_or(layer.experts);
  if (layer.name.empty() && flags.experts) layer.top_k = std::min(layer.top_k, layer.experts);
  layer.top_k = flags.top_k.value_or(layer.top_k);
  // A benchmark leaves at 0 what it does not use.
  if (layer.experts > 0 && layer.top_k > layer.experts) {
    throw InputError("top-k {} is above the expert count {}{}; set --top-k or --experts", layer.top_k, layer.experts,
                     layer.name.empty() ? "" : " for " + layer.name);
  }
  if (!groups_fit(layer)) drop_groups(layer);
  return layer;
}

bool same_computation(const Layer& a, const Layer& b) {
  const auto fields = [](const Layer& layer) {
    return std::tie(layer.hidden, layer.intermediate, layer.experts, layer.top_k, layer.activation, layer.router,
                    layer.quant, layer.ue8m0_scales, layer.glu, layer.expert_biases, layer.shared, layer.latent);
  };
  return fields(a) == fields(b);
}

ShapeFlags shape_flags_of(const Arguments& arguments) {
  return {arguments.size("--hidden", 1, kMaxWidth), arguments.size("--intermediate", 1, kMaxWidth),
          arguments.size("--experts", 1, kMaxExperts), arguments.size("--top-k", 1, kMaxTopK)};
}

}  // namespace

Layer load_shipped_layer(const std::string& name_or_path) {
  return load_with_flags(name_or_path, {});
}

Layer load_layer(const std::string& name_or_path) {
  return routed_part(load_shipped_layer(name_or_path));
}

std::vector<std::string> builtin_layer_names() {
  return embedded_config_names("models");
}

std::vector<Flag> layer_flags() {
  return {{"--model", "NAME|FILE|DIR",
           "A built-in layer (see 'moebench models'), a layer file, or a Hugging Face config.json or its folder", true},
          {"--hidden", "H", "The hidden width that the experts see"},
          {"--intermediate", "I", "The intermediate width of one expert"},
          {"--experts", "E", "The number of routed experts"},
          {"--top-k", "K", "The experts that each token chooses"},
          {"--set", "KEY=VALUE",
           "Set a layer file's key on each --model, such as router.kind=softmax; settles what was assumed", true}};
}

bool has_layer_flags(const Arguments& arguments) {
  const std::vector<Flag> flags = layer_flags();
  return std::any_of(flags.begin(), flags.end(), [&](const Flag& flag) { return arguments.has(flag_key(flag)); });
}

Flag as_shipped_flag() {
  return {"--as-shipped", "",
          "The model's whole block in its checkpoint's formats: router GEMM, shared experts, biases and the rest"};
}

std::vector<Layer> shipped_layers_from(const Arguments& arguments) {
  const ShapeFlags flags = shape_flags_of(arguments);
  std::vector<Layer> layers;
  for (const std::string& model : arguments.texts("--model")) {
    layers.push_back(load_with_flags(model, flags));
    apply_settings(arguments.texts("--set"), layers.back());
  }
  if (layers.empty() && arguments.has("--set")) throw InputError("--set needs a --model to apply to");
  return layers;
}

std::vector<Layer> layers_from(const Arguments& arguments, const std::vector<Layer>& fallbacks,
                               const std::vector<WeightFormat>& formats) {
  const ShapeFlags flags = shape_flags_of(arguments);
  const bool reshaped = flags.hidden || flags.intermediate || flags.experts || flags.top_k;
  std::vector<Layer> layers;
  const auto add = [&](const Layer& layer) {
    const auto repeats = [&](const Layer& other) {
      return same_computation(layer, other) && (reshaped || layer.name == other.name);
    };
    if (std::none_of(layers.begin(), layers.end(), repeats)) layers.push_back(layer);
  };
  const bool whole = arguments.has("--as-shipped");
  const auto add_shipped = [&](const Layer& shipped) {
    if (whole && !arguments.has("--quant")) {
      add(whole_block(shipped));
      return;
    }
    for (const WeightFormat& format : formats) add(whole ? whole_block(shipped, format) : routed_part(shipped, format));
  };
  for (const Layer& shipped : shipped_layers_from(arguments)) add_shipped(shipped);
  if (!layers.empty()) return layers;
  for (Layer fallback : fallbacks) {
    if (whole) {
      add_shipped(fallback_with_flags(fallback, flags));
      continue;
    }
    for (const WeightFormat& format : formats) {
      fallback.quant = format;
      add(fallback_with_flags(fallback, flags));
    }
  }
  return layers;
}

}  // namespace moebench
