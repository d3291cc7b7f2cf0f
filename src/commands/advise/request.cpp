#include "commands/advise/request.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace moebench::advise {

std::vector<Flag> advice_flags() {
  std::vector<Flag> flags = layer_flags();
  flags.insert(flags.end(),
               {{"--ranks", "LIST", "GPU counts, up to 1024 (default 8,16,32)", true},
                {"--tokens", "LIST",
                 "Tokens of a step, on all GPUs together (default: 32 and 512 for decode, 8K for prefill)", true},
                {"--layers", "N", "The model's MoE layers (default: as its config says)"},
                {"--hardware", "NAME|FILE",
                 "Estimate for a profile file, or for one of " + join(builtin_hardware_names(), ", ")},
                {"--device", "auto|gpu|cpu", "auto measures on a GPU, unless there is none or --hardware is given"}});
  for (Flag& flag : predict::shared_flags()) flags.push_back(std::move(flag));
  return flags;
}

AdviceRequest read_advice_request(const Arguments& arguments, const Hardware& hardware) {
  constexpr std::size_t kMostPoints = 1024;
  const std::vector<Layer> models = shipped_layers_from(arguments);
  if (models.size() != 1) throw InputError("advise takes one --model: a built-in name, or a config.json");
  AdviceRequest request{whole_block(models.front()), predict::setup_from(arguments, hardware),
                        predict::ascending_sizes(arguments, "--ranks", predict::kMostRanks, {8, 16, 32}),
                        predict::ascending_sizes(arguments, "--tokens", kMaxTokens, {32, 512, 8192})};
  if (request.ranks.size() * request.tokens.size() > kMostPoints) {
    throw InputError("--ranks x --tokens is above the limit of {} cases", kMostPoints);
  }
  predict::require_drawable(request.layer, request.tokens.back());
  for (const std::int64_t ranks : request.ranks) predict::require_link_rates(request.setup, ranks);

  request.setup.layers = arguments.size("--layers", 1, kMaxLayers).value_or(request.layer.moe_layers);
  if (request.setup.layers == 0) {
    request.setup.layers = 1;
    request.notes.emplace_back("The model does not say how many MoE layers it has, so one is counted; give --layers.");
  }
  for (const std::string& assumed : request.layer.assumed) request.notes.push_back("Assumed: " + assumed);
  if (arguments.has("--calibrate")) {
    std::string gpu;
    request.setup.calibration =
        predict::Calibration(predict::measurements_from(arguments, "--calibrate", /*as_shipped=*/true, gpu));
    request.notes.push_back("Predictions are fitted to the stages that --calibrate has, from " + gpu + ".");
  }
  request.outputs = predict::checked_outputs(arguments);
  return request;
}

}  // namespace moebench::advise
