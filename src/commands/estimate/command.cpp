#include "commands/estimate/command.hpp"

#include <algorithm>
#include <iostream>

#include "commands/estimate/render.hpp"
#include "model/quant.hpp"
#include "predict/flags.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace moebench::estimate {
namespace {

constexpr std::size_t kMostPoints = 4096;

std::vector<Layer> read_layers(const Arguments& arguments) {
  const bool whole_shape = arguments.has("--hidden") && arguments.has("--intermediate") && arguments.has("--experts") &&
                           arguments.has("--top-k");
  if (!arguments.has("--model") && !whole_shape) {
    throw InputError("estimate needs --model, or all of --hidden, --intermediate, --experts and --top-k");
  }
  return layers_from(arguments, {Layer{}}, quants_from(arguments, quant_names()));
}

Setup read_setup(const Arguments& arguments) {
  Setup setup{predict::setup_from(arguments, load_hardware(arguments.text("--hardware").value_or("h100")))};
  setup.ranks_per_node = arguments.has("--ranks-per-node") ? setup.domain : setup.hardware.gpus_per_node;
  setup.exchange.low_latency = arguments.choice("--mode", {"throughput", "low-latency"}) == "low-latency";
  setup.exchange.fp8 = arguments.choice("--dtype", {"bf16", "fp8"}) == "fp8";
  const std::vector<std::string> kinds = arguments.choices("--parallel", {"tp", "ep", "mixed"}, {"tp", "ep"});
  const auto wanted = [&](const char* kind) { return std::count(kinds.begin(), kinds.end(), kind) > 0; };
  setup.kinds = {wanted("tp"), wanted("ep"), wanted("mixed")};
  setup.replicas.slots = static_cast<int>(arguments.size("--slots", 1, balance::kMaxSlots).value_or(0));
  if (arguments.has("--slots") && arguments.has("--placement")) {
    throw InputError("--placement says how many slots there are; leave out --slots");
  }
  return setup;
}

// Before any is worked out, so that a long sweep does not end in a refusal.
void check_sweep(const Layer& layer, const Setup& setup, const std::vector<std::int64_t>& ranks, std::int64_t tokens) {
  predict::require_drawable(layer, tokens);
  for (const std::int64_t count : ranks) {
    predict::require_link_rates(setup, count);
    const std::vector<predict::Layout> layouts =
        predict::layouts_of(static_cast<int>(count), setup.domain, setup.kinds);
    if (layouts.empty()) throw InputError("{} ranks have no mixture of tp and ep; see --parallel", count);
    for (const predict::Layout layout : layouts) predict::place_experts(setup.replicas, layer, setup.routing, layout);
  }
}

void read_calibration(const Arguments& arguments, Report& report) {
  if (!arguments.has("--calibrate")) {
    if (arguments.has("--check-on")) throw InputError("--check-on needs --calibrate");
    return;
  }
  const bool as_shipped = arguments.has("--as-shipped");
  predict::Calibration& calibration = report.setup.calibration;
  calibration =
      predict::Calibration(predict::measurements_from(arguments, "--calibrate", as_shipped, report.calibrated_on));
  if (!arguments.has("--check-on")) {
    report.errors = calibration.held_out_error();
    report.error_source = "its own cases, each held out of the fit";
    return;
  }
  std::string gpu;
  report.errors = calibration.error_on(predict::measurements_from(arguments, "--check-on", as_shipped, gpu));
  report.error_source = fmt::format("the other cases of {} ({})", join(arguments.texts("--check-on"), ", "), gpu);
  if (report.errors.empty()) throw InputError("--check-on has no new case of a stage and limit that --calibrate has");
}

ExitCode run_estimate(const Arguments& arguments) {
  const std::vector<Layer> layers = read_layers(arguments);
  const auto tokens = predict::ascending_sizes(arguments, "--tokens", kMaxTokens, {1, 16, 128, 1024, 8192, 65536});
  const auto ranks = predict::ascending_sizes(arguments, "--ranks", predict::kMostRanks, {8, 32});
  if (layers.size() * tokens.size() * ranks.size() > kMostPoints) {
    throw InputError("models x --ranks x --tokens is above the limit of {} cases", kMostPoints);
  }
  Report report{read_setup(arguments)};
  Setup& setup = report.setup;
  for (const Layer& layer : layers) {
    if (const auto path = arguments.text("--placement")) {
      setup.replicas.file = balance::read_placement_file(*path, static_cast<int>(layer.experts));
    }
    check_sweep(layer, setup, ranks, tokens.back());
  }
  const std::optional<std::int64_t> given_layers = arguments.size("--layers", 1, kMaxLayers);
  read_calibration(arguments, report);
  const std::vector<OutputPath> outputs = predict::checked_outputs(arguments);

  Progress progress(layers.size() * tokens.size() * ranks.size(), std::cerr);
  for (const Layer& layer : layers) {
    setup.layers = given_layers.value_or(layer.as_shipped ? std::max<std::int64_t>(layer.moe_layers, 1) : 1);
    ModelEstimate model{layer, setup.layers};
    for (const std::int64_t rank_count : ranks) {
      for (const std::int64_t count : tokens) {
        model.points.push_back(estimate_point(layer, setup, static_cast<int>(rank_count), count));
        progress.advance();
      }
    }
    report.models.push_back(std::move(model));
  }
  write_outputs(outputs, [&](const OutputPath& output) {
    return output.flag == "--json" ? report_json(report) : report_csv(report);
  });
  table_stream_beside(outputs) << report_table(report) << std::flush;
  return ExitCode::success;
}

std::vector<Flag> estimate_flags() {
  std::vector<Flag> flags = layer_flags();
  flags.insert(
      flags.end(),
      {{"--hardware", "NAME|FILE",
        "A profile file, or one of " + join(builtin_hardware_names(), ", ") + " (default h100)"},
       {"--tokens", "LIST", "Token counts of all ranks together (default 1,16,128,1K,8K,64K)", true},
       {"--ranks", "LIST", "GPU counts, up to 1024 (default 8,32)", true},
       {"--parallel", "LIST", "tp, ep, and mixed for their mixtures (default tp,ep)", true},
       {"--slots", "S", "Expert slots of all ranks together; the spare ones replicate the busiest experts"},
       {"--placement", "FILE", "The experts' slots, as plan wrote them in JSON"},
       as_shipped_flag(),
       {"--mode", "MODE", "Dispatch and combine: throughput (default) or low-latency"},
       {"--dtype", "TYPE", "What dispatch sends: bf16 (default) or fp8"},
       quant_flag(quant_names()),
       {"--layers", "N", "The MoE layers whose weights count in the memory (default 1; with --as-shipped, all)"},
       {"--check-on", "RESULTS", "State the calibration's error on the other cases of these results", true}});
  for (Flag& flag : predict::shared_flags()) flags.push_back(std::move(flag));
  return flags;
}

}  // namespace
}  // namespace moebench::estimate

namespace moebench {

Command estimate_command() {
  return {"estimate",
          "Estimate a layer's time and memory under tensor and expert parallelism; needs no GPU",
          {"moebench estimate --model deepseek-v3 --hardware h800 --ranks 8,32,256 --as-shipped",
           "moebench estimate --model qwen3-30b-a3b --routing loads.json --csv estimates.csv",
           "moebench estimate --model mixtral-8x7b --ranks 8 --calibrate stages.json"},
          estimate::estimate_flags(),
          estimate::run_estimate};
}

}  // namespace moebench
