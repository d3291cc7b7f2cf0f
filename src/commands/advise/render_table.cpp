#include <algorithm>

#include "commands/advise/render.hpp"
#include "model/quant.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench::advise {
namespace {

std::string layout_text(const Option& option) {
  const predict::Layout layout = option.layout;
  if (layout.ranks() == 1) return "1 GPU";
  return (layout.tp > 1 ? fmt::format("tp{}", layout.tp) : "") + (layout.ep > 1 ? fmt::format("ep{}", layout.ep) : "") +
         (option.splits_blocks ? "!" : "");
}

std::string verdict(const Choice& choice) {
  const std::vector<Option>& options = choice.options;
  std::vector<std::string> equals;
  for (std::size_t i = 1; i < options.size() && options[i].best; ++i) equals.push_back(layout_text(options[i]));
  if (!equals.empty()) return "ties with " + join(equals, ", ");
  if (options.size() == 1) return "no other layout";
  if (!options[1].fits) return "no other fits";
  return fmt::format("{} takes {:.0f}% longer", layout_text(options[1]),
                     100 * (options[1].layer_us() / options[0].layer_us() - 1));
}

std::string choice_row(const AdviceRequest& request, const Choice& choice) {
  const std::string size = fmt::format("{:>5} {:>7}  ", choice.ranks, choice.tokens);
  const Option& best = choice.options.front();
  if (!best.fits) {
    const Option& lightest = *std::ranges::max_element(choice.options, {}, &Option::free_bytes);
    const double memory = request.setup.hardware.memory_bytes;
    return size + fmt::format("nothing fits: experts and activations take {} of {}, and a server needs a tenth\n",
                              format_bytes(memory - lightest.free_bytes), format_bytes(memory));
  }
  return size + fmt::format("{:<9}{:>9}{:>7.0f}%{:>10}{:>10}{:>10}{:>10}  {:<10} {}\n", layout_text(best),
                            time_text(best.layer_us()), 100 * best.uncertainty_us / best.layer_us(),
                            time_text(best.communication_us),
                            time_text(best.layer_us() * static_cast<double>(request.setup.layers)),
                            format_bytes(best.weight_bytes), best.free_bytes > 0 ? format_bytes(best.free_bytes) : "-",
                            best.basis(), verdict(choice));
}

}  // namespace

std::string basis_sentence(const AdviceRequest& request, const Advice& advice) {
  const std::string& hardware = request.setup.hardware.name;
  if (advice.measured_on.empty()) return fmt::format("ESTIMATES for {}: nothing here was measured.", hardware);
  return fmt::format("The busiest rank's share was measured on {}, and verified. Communication is predicted for {}.",
                     advice.measured_on, hardware);
}

std::string advice_table(const AdviceRequest& request, const Advice& advice) {
  const Layer& layer = request.layer;
  std::string text = fmt::format("{}: {} of {} with {} weights, routing {}\n{}\n\n", printable(layer.name),
                                 count_text(request.setup.layers, "MoE layer"), count_text(layer.experts, "expert"),
                                 layer.quant.quantized() ? quant_name(layer.quant) : "16-bit",
                                 printable(request.setup.routing.name), printable(basis_sentence(request, advice)));
  text += fmt::format("{:>5} {:>7}  {:<9}{:>9}{:>8}{:>10}{:>10}{:>10}{:>10}  {:<10} {}\n", "GPUs", "tokens", "best",
                      "layer", "+/-", "comm", "step", "experts", "left", "basis", "next best");
  bool splits_blocks = false;
  for (const Choice& choice : advice.choices) {
    const std::string row = choice_row(request, choice);
    splits_blocks = splits_blocks || row.find('!') != std::string::npos;
    text += row;
  }
  text +=
      "\ncomm is the part of a layer that communicates; step is all MoE layers; experts and left are memory of a "
      "GPU.\n";
  if (splits_blocks) text += "! splits a block of the weights' scales, which a server must pad or may refuse.\n";
  std::vector<std::string> left_out{"attention", "dense layers"};
  left_out.insert(left_out.end(), layer.not_measured.begin(), layer.not_measured.end());
  text += "Not counted: " + printable(join(left_out, ", ")) + ".\n";
  for (const std::string& note : advice.notes) text += printable(note) + "\n";
  return text;
}

}  // namespace moebench::advise
