#include <algorithm>
#include <array>

#include "commands/estimate/render.hpp"
#include "cost/layer.hpp"
#include "model/quant.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench::estimate {
namespace {

// The limit's first letter, and after it how the time came about.
std::string time_cell(const StageTime& time, bool calibrated) {
  constexpr std::array kMarks{' ', '*', ' ', '?', '+'};  // in the order of Basis
  return fmt::format("{:>8} {}{}", time.us < 0.01 ? "<0.01" : figure_text(time.us),
                     time.bound == "none" ? '-' : time.bound.front(),
                     calibrated ? kMarks[static_cast<std::size_t>(time.basis)] : ' ');
}

// A mixture has both an allreduce and a combine, which "reduce" adds up.
std::string stage_cell(const Scheme& scheme, const std::string& column, bool calibrated) {
  std::optional<StageTime> shown;
  for (const StageTime& stage : scheme.stages) {
    if (stage.name != column && !(column == "reduce" && (stage.name == "allreduce" || stage.name == "combine")))
      continue;
    const double us = stage.us + (shown ? shown->us : 0);
    if (!shown || stage.us > shown->us) shown = stage;
    shown->us = us;
  }
  return shown ? time_cell(*shown, calibrated) : fmt::format("{:>8}   ", "-");
}

std::string scheme_remarks(const Scheme& scheme, const Point& point) {
  std::vector<std::string> remarks;
  if (point.leads(scheme)) remarks.emplace_back(point.winner == "tie" ? "tie" : "wins");
  if (!scheme.fits) remarks.emplace_back("does not fit");
  if (scheme.idle_ranks > 0) remarks.push_back(count_text(scheme.idle_ranks, "idle rank"));
  return remarks.empty() ? "" : "  " + join(remarks, ", ");
}

std::vector<std::string> stage_columns(const Layer& layer) {
  std::vector<std::string> columns{layer.as_shipped ? "router" : "route",
                                   "down",
                                   "dispatch",
                                   "sort",
                                   "gemm1",
                                   "gemm2",
                                   "sum",
                                   "shared",
                                   "up",
                                   "reduce"};
  if (!has_stage(layer, Stage::down)) std::erase(columns, "down");
  if (!has_stage(layer, Stage::shared)) std::erase(columns, "shared");
  if (!has_stage(layer, Stage::up)) std::erase(columns, "up");
  return columns;
}

std::string points_table(const ModelEstimate& model, bool calibrated) {
  const std::vector<std::string> columns = stage_columns(model.layer);
  std::string text;
  int ranks = 0;
  for (const Point& point : model.points) {
    if (point.ranks != ranks) {
      ranks = point.ranks;
      text += fmt::format("\n{} on {}\n{:>8} {:<8}", count_text(ranks, "rank"), count_text(point.nodes, "node"),
                          "tokens", "split");
      for (const std::string& column : columns) text += fmt::format("{:>8}   ", column);
      text += fmt::format("{:>8}   {:>8}   {:>10}\n", "serial", "bound", "memory");
    }
    for (const Scheme& scheme : point.schemes) {
      text += fmt::format("{:>8} {:<8}", point.tokens, scheme.layout.name());
      for (const std::string& column : columns) text += stage_cell(scheme, column, calibrated);
      text +=
          fmt::format("{}{}{:>10}{}\n", time_cell(scheme.serial, calibrated), time_cell(scheme.overlapped, calibrated),
                      format_bytes(scheme.weight_bytes + scheme.activation_bytes), scheme_remarks(scheme, point));
    }
  }
  return text;
}

std::string changes_text(const std::vector<Point>& points) {
  if (std::all_of(points.begin(), points.end(), [](const Point& point) { return point.winner.empty(); })) return "";
  const std::vector<WinnerChange> changes = winner_changes(points);
  std::string text = changes.empty() ? "\nThe winner does not change here.\n" : "\nThe winner changes\n";
  for (const auto& [from, to] : changes) {
    const bool along_tokens = from->ranks == to->ranks;
    const auto tokens = [](const Point* point) { return count_text(point->tokens, "token"); };
    const auto ranks = [](const Point* point) { return count_text(point->ranks, "rank"); };
    text += fmt::format("  at {}: from {} at {} to {} at {}\n", along_tokens ? ranks(to) : tokens(to), from->winner,
                        along_tokens ? tokens(from) : ranks(from), to->winner, along_tokens ? tokens(to) : ranks(to));
  }
  return text;
}

std::string model_text(const ModelEstimate& model, bool calibrated) {
  const Layer& layer = model.layer;
  std::string text = fmt::format(
      "\n{}hidden {}, intermediate {}, top-{} of {} experts; {} weights of {}\n",
      layer.name.empty() ? "" : printable(layer.name) + ": ", layer.hidden, layer.intermediate, layer.top_k,
      layer.experts, layer.quant.quantized() ? quant_name(layer.quant) : "16-bit", count_text(model.layers, "layer"));
  if (!layer.not_measured.empty())
    text += fmt::format("Not estimated: {}\n", printable(join(layer.not_measured, ", ")));
  for (const std::string& assumed : layer.assumed) text += fmt::format("Assumed: {}\n", printable(assumed));
  return text + points_table(model, calibrated) + changes_text(model.points);
}

std::string calibration_text(const Report& report) {
  std::string text = fmt::format("\nCalibration from {}: time = fixed + speed of light / efficiency\n",
                                 printable(report.calibrated_on));
  text += "  stage       limit     cases  fixed us  efficiency\n";
  for (const auto& [key, fit] : report.setup.calibration.fits()) {
    text += fmt::format("  {:<12}{:<9}{:>6}{:>10.2f}{:>11.1f}%\n", printable(key.first), printable(key.second),
                        fit.cases, fit.fixed_us, 100 * fit.efficiency);
  }
  if (report.errors.empty()) return text + "Its error is unknown: there are too few cases to hold one out.\n";
  text += fmt::format("\nIts error on {}\n  stage        cases    median       p90       max\n",
                      printable(report.error_source));
  for (const predict::PredictionError& error : report.errors) {
    text += fmt::format("  {:<12}{:>6}{:>9.1f}%{:>9.1f}%{:>9.1f}%\n", printable(error.stage), error.cases,
                        error.median_percent, error.p90_percent, error.max_percent);
  }
  return text;
}

}  // namespace

std::string report_table(const Report& report) {
  const Setup& setup = report.setup;
  std::string text = fmt::format(
      "ESTIMATES, not measurements: {} of one layer on {}, in microseconds\n"
      "Routing {}; {} dispatch in {}; tokens of all ranks; memory per GPU\n"
      "Limits: t tensor, h hbm, l link, n network. reduce is the allreduce of tp, and the combine of ep.\n"
      "serial is the stages one after another; bound is the speed of light with all of them overlapped.\n",
      report.calibrated() ? "calibrated times" : "predicted times", printable(setup.hardware.name),
      printable(setup.routing.name), setup.exchange.low_latency ? "low-latency" : "throughput",
      setup.exchange.fp8 ? "fp8" : "bf16");
  if (!setup.exchange.low_latency) text += "With few tokens, ep is faster in --mode low-latency.\n";
  if (report.calibrated()) {
    text += "* not calibrated, so predicted; + includes such stages; ? far from the measured sizes\n";
  }
  std::vector<Layer> routed_parts;
  for (const ModelEstimate& model : report.models) {
    text += model_text(model, report.calibrated());
    if (!model.layer.as_shipped) routed_parts.push_back(model.layer);
  }
  if (report.calibrated()) text += calibration_text(report);
  return routed_parts.empty() ? text : text + "\n" + printable(as_shipped_hint(routed_parts)) + "\n";
}

}  // namespace moebench::estimate
