#include "commands/advise/advice.hpp"

#include <algorithm>
#include <set>

#include "cost/layer.hpp"
#include "support/progress.hpp"

namespace moebench::advise {
namespace {

using predict::Layout;
using predict::Scheme;

constexpr double kUsableMemory = 0.9;            // a server needs the rest for attention's weights and its buffers
constexpr std::int64_t kLowLatencyTokens = 256;  // a rank's most; that mode's buffers hold them all for every expert

// Of a time: what nine in ten lie within, as far as that is known.
constexpr double kMeasuredError = 0.03;
constexpr double kPredictedError = 0.15;
constexpr double kUncheckedError = 0.3;  // for what no published time covers

// Layouts without an idle rank, or else all.
std::vector<Layout> layouts_to_weigh(const AdviceRequest& request, int ranks) {
  const std::vector<Layout> all = predict::layouts_of(ranks, request.setup.domain, {true, true, true});
  std::vector<Layout> busy = all;
  std::erase_if(
      busy, [&](Layout layout) { return layout.ep > request.layer.experts || layout.tp > request.layer.intermediate; });
  return busy.empty() ? all : busy;
}

double communication_us_of(const Scheme& scheme) {
  double us = 0;
  for (const predict::StageTime& stage : scheme.stages) us += stage.communicates ? stage.us : 0;
  return us;
}

bool splits_scale_blocks(const Layer& layer, int tp) {
  const int block = std::max({layer.quant.block_rows, layer.quant.block_columns, 1});
  return tp > 1 && layer.intermediate % (std::int64_t{tp} * block) != 0;
}

Option predict_option(const AdviceRequest& request, Layout layout, std::int64_t tokens, const predict::Draws& draws) {
  const auto scheme_in = [&](bool low_latency) {
    return predict::predict_scheme(request.layer, request.setup, layout, {low_latency, request.layer.quant.fp8()},
                                   draws);
  };
  const Scheme scheme = scheme_in(false);
  Option option{.layout = layout, .communication_us = communication_us_of(scheme), .weight_bytes = scheme.weight_bytes};
  for (const predict::StageTime& stage : scheme.stages) {
    if (!stage.communicates) option.compute_us += stage.us;
  }
  if (layout.ep > 1 && tokens <= kLowLatencyTokens * layout.ranks()) {
    const double us = communication_us_of(scheme_in(true));
    option.low_latency = us < option.communication_us;
    option.communication_us = std::min(option.communication_us, us);
  }
  if (const double memory = request.setup.hardware.memory_bytes; memory > 0) {
    option.free_bytes = memory - scheme.weight_bytes - scheme.activation_bytes;
    option.fits = option.free_bytes >= (1 - kUsableMemory) * memory;
  }
  option.splits_blocks = splits_scale_blocks(request.layer, layout.tp);
  return option;
}

double uncertainty_us_of(const Option& option, const predict::Setup& setup) {
  const bool unchecked =
      option.layout.tp > setup.domain || setup.hardware.nvlink_gbps == 0 || !setup.hardware.nvlink_switch;
  return (option.measured ? kMeasuredError : kPredictedError) * option.compute_us +
         (unchecked ? kUncheckedError : kPredictedError) * option.communication_us;
}

// Much of the error is common to all layouts, so half of it decides a tie.
void rank_options(std::vector<Option>& options) {
  std::ranges::stable_sort(options, {},
                           [](const Option& option) { return std::pair(!option.fits, option.layer_us()); });
  const Option& first = options.front();
  const double margin_us = std::max(first.uncertainty_us / 2, kMeasuredError * first.layer_us());
  for (Option& option : options) option.best = option.fits && option.layer_us() <= first.layer_us() + margin_us;
}

}  // namespace

Advice make_advice(const AdviceRequest& request, const ShareTimer& timer, std::ostream& progress_out) {
  Advice advice{.notes = request.notes};
  std::set<std::string> obstacles;
  Progress progress(request.ranks.size() * request.tokens.size(), progress_out);
  for (const std::int64_t ranks : request.ranks) {
    for (const std::int64_t tokens : request.tokens) {
      const predict::Draws draws =
          predict::draw_routings(request.layer, request.setup.routing, static_cast<int>(ranks), tokens);
      Choice choice{ranks, tokens};
      for (const Layout layout : layouts_to_weigh(request, static_cast<int>(ranks))) {
        Option& option = choice.options.emplace_back(predict_option(request, layout, tokens, draws));
        if (timer.time && option.fits) {
          const ShareTime time = timer.time(layout, tokens);
          option.measured = time.obstacle.empty();
          if (option.measured) option.compute_us = time.us;
          if (option.measured) advice.measured_on = timer.device;
          if (!option.measured) obstacles.insert(time.obstacle);
        }
        option.uncertainty_us = uncertainty_us_of(option, request.setup);
      }
      rank_options(choice.options);
      advice.choices.push_back(std::move(choice));
      progress.advance();
    }
  }
  for (const std::string& obstacle : obstacles)
    advice.notes.push_back("Predicted, not measured, where " + obstacle + ".");
  return advice;
}

}  // namespace moebench::advise
