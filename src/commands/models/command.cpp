#include "commands/models/command.hpp"

#include <ostream>

#include "input/file.hpp"
#include "model/layer_file.hpp"
#include "model/quant.hpp"
#include "results/display.hpp"
#include "support/output_file.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

std::string activation_text(const Layer& layer) {
  std::string text = activation_name(layer.activation);
  if (layer.glu.limit > 0) text += fmt::format(", clamped at {}", layer.glu.limit);
  if (layer.glu.alpha != 1) text += fmt::format(", alpha {}", layer.glu.alpha);
  if (layer.glu.linear_offset != 0) text += fmt::format(", linear offset {}", layer.glu.linear_offset);
  return text;
}

std::string shared_text(const SharedExperts& shared) {
  return fmt::format("width {}, {}{}", shared.intermediate,
                     shared.quant.quantized() ? quant_name(shared.quant) : "16 bits", shared.gated ? ", gated" : "");
}

std::string layer_list(const std::vector<Layer>& layers) {
  std::string text;
  const auto line = [&](const auto&... cells) {
    text += fmt::format("{:<18}{:>7}{:>14}{:>9}{:>7}  {:<12}{}\n", cells...);
  };
  line("name", "hidden", "intermediate", "experts", "top-k", "activation", "router");
  for (const Layer& layer : layers) {
    line(layer.name, layer.hidden, layer.intermediate, layer.experts, layer.top_k, activation_name(layer.activation),
         router_name(layer.router.kind));
  }
  return text;
}

std::string layer_details(const Layer& layer) {
  const auto expert_bytes =
      static_cast<double>(WeightFormat::none().expert_bytes(layer.hidden, layer.intermediate, layer.gated()));
  std::string text;
  const auto line = [&](std::string_view label, const auto& value) { text += fmt::format("{:<14}{}\n", label, value); };
  line("name", printable(excerpt(layer.name)));
  line("hidden", layer.hidden);
  line("intermediate", layer.intermediate);
  line("experts", layer.experts);
  line("top-k", layer.top_k);
  line("activation", activation_text(layer));
  line("router", router_text(layer.router));
  line("weights", fmt::format("{} an expert and {} a layer, in bf16", format_bytes(expert_bytes),
                              format_bytes(expert_bytes * static_cast<double>(layer.experts))));
  if (layer.quant.quantized()) line("format", quant_name(layer.quant));
  if (layer.shared.intermediate > 0) line("shared", shared_text(layer.shared));
  if (layer.latent.model_hidden > 0) {
    line("latent",
         fmt::format("projected from {}{}", layer.latent.model_hidden, layer.latent.norm ? ", with a norm" : ""));
  }
  if (layer.moe_layers > 0) {
    line("MoE layers", fmt::format("{} of {}", layer.moe_layers, layer.moe_layers + std::ssize(layer.dense_layers)));
  }
  for (const std::string& part : routed_part(layer).not_measured) line("not measured", printable(part));
  for (const std::string& assumption : layer.assumed) line("assumed", printable(assumption));
  if (!layer.assumed.empty())
    text += "To settle what was assumed, use --set KEY=VALUE or edit the file that --json writes.\n";
  return text + printable(as_shipped_hint({routed_part(layer)})) + "\n";
}

std::vector<Layer> chosen_layers(Arguments arguments) {
  if (arguments.has("model")) arguments.add("--model", arguments.required_text("model"));
  if (arguments.texts("--model").size() > 1) throw InputError("models shows one model at a time");
  if (arguments.has("--model")) return shipped_layers_from(arguments);
  if (has_layer_flags(arguments)) throw InputError("the shape flags and --set need a model to apply to");
  std::vector<Layer> layers;
  for (const std::string& name : builtin_layer_names()) layers.push_back(load_shipped_layer(name));
  return layers;
}

ExitCode run_models(const Arguments& arguments) {
  const std::vector<Layer> layers = chosen_layers(arguments);
  const bool model = arguments.has("model") || arguments.has("--model");
  std::vector<OutputPath> outputs;
  if (arguments.has("--json")) outputs.push_back({"--json", arguments.required_text("--json")});
  std::vector<std::string> inputs;
  add_named_inputs(arguments, {"model", "--model"}, inputs);
  check_outputs(outputs, inputs);

  write_outputs(outputs, [&](const OutputPath& /*output*/) {
    return (model ? layer_json(layers.front()) : layer_json(layers)) + "\n";
  });
  table_stream_beside(outputs) << (model ? layer_details(layers.front()) : layer_list(layers)) << std::flush;
  return ExitCode::success;
}

}  // namespace

Command models_command() {
  std::vector<Flag> flags = layer_flags();
  flags.front().help = "The same as the argument";
  flags.insert(flags.begin(), {"model", "NAME|FILE|DIR",
                               "A built-in layer, a layer file, or a Hugging Face config.json or its folder"});
  flags.push_back({"--json", "FILE", "Write the layer as a layer file, or the list of all; - is standard output"});
  return {"models",
          "List the built-in layers, or show how one config is understood",
          {"moebench models", "moebench models deepseek-v3", "moebench models ./Qwen3-30B-A3B --json layer.json"},
          flags,
          run_models};
}

}  // namespace moebench
