#include <nlohmann/json.hpp>

#include "commands/estimate/render.hpp"
#include "model/quant.hpp"
#include "results/fields_csv.hpp"
#include "results/json_text.hpp"
#include "support/text.hpp"

namespace moebench::estimate {
namespace {

Fields point_fields(const Report& report, const ModelEstimate& model, const Point& point, const Scheme& scheme) {
  const Setup& setup = report.setup;
  const Layer& layer = model.layer;
  return {{"kind", std::string("estimate")},
          {"model", layer.name},
          {"hidden", layer.hidden},
          {"intermediate", layer.intermediate},
          {"experts", layer.experts},
          {"top_k", layer.top_k},
          {"hardware", setup.hardware.name},
          {"routing", setup.routing.name},
          {"mode", std::string(setup.exchange.low_latency ? "low-latency" : "throughput")},
          {"dispatch_dtype", std::string(setup.exchange.fp8 ? "fp8" : "bf16")},
          {"ranks", std::int64_t{point.ranks}},
          {"nodes", std::int64_t{point.nodes}},
          {"tokens", point.tokens},
          {"parallel", scheme.layout.name()},
          {"winner", point.winner},
          {"layers", model.layers},
          {"weight_bytes", static_cast<std::int64_t>(scheme.weight_bytes)},
          {"activation_bytes", static_cast<std::int64_t>(scheme.activation_bytes)},
          {"fits", scheme.fits},
          {"idle_ranks", std::int64_t{scheme.idle_ranks}},
          {"not_estimated", join(layer.not_measured, "; ")}};
}

// In a CSV they follow the stage's.
Fields layout_fields(const Layer& layer, const Scheme& scheme) {
  return {{"tp", std::int64_t{scheme.layout.tp}},
          {"ep", std::int64_t{scheme.layout.ep}},
          {"slots", scheme.slots},
          {"quant", quant_name(layer.quant)},
          {"as_shipped", layer.as_shipped},
          {"assumed", join(layer.assumed, "; ")}};
}

double seven_digits(double value) {
  return json_measured(value).get<double>();
}

Fields stage_fields(const StageTime& stage) {
  return {{"stage", stage.name},
          {"sol_us", seven_digits(stage.sol_us)},
          {"bound", stage.bound},
          {"estimate_us", seven_digits(stage.us)},
          {"basis", basis_name(stage.basis)}};
}

// Calls visit(model, point, scheme).
template <typename Visit>
void for_each_scheme(const Report& report, Visit visit) {
  for (const ModelEstimate& model : report.models) {
    for (const Point& point : model.points) {
      for (const Scheme& scheme : point.schemes) visit(model, point, scheme);
    }
  }
}

OutputJson changes_json(const Report& report) {
  const auto place = [](const Point* point) {
    return json_fields({{"ranks", std::int64_t{point->ranks}}, {"tokens", point->tokens}, {"winner", point->winner}});
  };
  OutputJson changes = OutputJson::array();
  for (const ModelEstimate& model : report.models) {
    for (const WinnerChange& change : winner_changes(model.points)) {
      changes.push_back({{"model", model.layer.name}, {"from", place(change.from)}, {"to", place(change.to)}});
    }
  }
  return changes;
}

OutputJson calibration_json(const Report& report) {
  if (!report.calibrated()) return nullptr;
  OutputJson fits = OutputJson::array();
  for (const auto& [key, fit] : report.setup.calibration.fits()) {
    fits.push_back(json_fields({{"stage", key.first},
                                {"bound", key.second},
                                {"cases", static_cast<std::int64_t>(fit.cases)},
                                {"fixed_us", seven_digits(fit.fixed_us)},
                                {"efficiency", seven_digits(fit.efficiency)}}));
  }
  OutputJson errors = OutputJson::array();
  for (const predict::PredictionError& error : report.errors) {
    errors.push_back(json_fields({{"stage", error.stage},
                                  {"cases", static_cast<std::int64_t>(error.cases)},
                                  {"median_percent", seven_digits(error.median_percent)},
                                  {"p90_percent", seven_digits(error.p90_percent)},
                                  {"max_percent", seven_digits(error.max_percent)}}));
  }
  return {{"gpu", report.calibrated_on}, {"fits", fits}, {"error_on", report.error_source}, {"errors", errors}};
}

}  // namespace

std::string report_json(const Report& report) {
  const Hardware& hardware = report.setup.hardware;
  OutputJson document = json_fields({{"kind", std::string("estimate")}, {"schema_version", std::int64_t{1}}});
  document["hardware"] = json_fields({{"name", hardware.name},
                                      {"source", hardware.source},
                                      {"tensor_tflops", hardware.tensor_tflops},
                                      {"hbm_gbps", hardware.hbm_gbps},
                                      {"nvlink_gbps", hardware.nvlink_gbps},
                                      {"pcie_gbps", hardware.pcie_gbps},
                                      {"network_gbps", hardware.network_gbps},
                                      {"memory_bytes", hardware.memory_bytes},
                                      {"domain", std::int64_t{report.setup.domain}},
                                      {"launch_us", hardware.launch_us},
                                      {"link_latency_us", hardware.link_latency_us},
                                      {"link_efficiency", hardware.link_efficiency},
                                      {"network_latency_us", hardware.network_latency_us},
                                      {"network_efficiency", hardware.network_efficiency}});
  document["calibration"] = calibration_json(report);
  document["winner_changes"] = changes_json(report);
  OutputJson& estimates = document["estimates"] = OutputJson::array();
  for_each_scheme(report, [&](const ModelEstimate& model, const Point& point, const Scheme& scheme) {
    OutputJson entry = json_fields(point_fields(report, model, point, scheme));
    entry.update(json_fields(layout_fields(model.layer, scheme)));
    entry["serial"] = json_fields(stage_fields(scheme.serial));
    entry["overlapped"] = json_fields(stage_fields(scheme.overlapped));
    for (const StageTime& stage : scheme.stages) entry["stages"].push_back(json_fields(stage_fields(stage)));
    estimates.push_back(std::move(entry));
  });
  return json_text(document);
}

std::string report_csv(const Report& report) {
  std::vector<Fields> rows;
  for_each_scheme(report, [&](const ModelEstimate& model, const Point& point, const Scheme& scheme) {
    std::vector<StageTime> stages = scheme.stages;
    stages.insert(stages.end(), {scheme.serial, scheme.overlapped});
    for (const StageTime& stage : stages) {
      Fields& row = rows.emplace_back(point_fields(report, model, point, scheme));
      for (const Fields& more : {stage_fields(stage), layout_fields(model.layer, scheme)}) {
        row.insert(row.end(), more.begin(), more.end());
      }
    }
  });
  return fields_csv(rows);
}

}  // namespace moebench::estimate
