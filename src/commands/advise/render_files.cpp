#include <iostream>
#include <nlohmann/json.hpp>

#include "commands/advise/render.hpp"
#include "model/quant.hpp"
#include "results/fields_csv.hpp"
#include "results/json_text.hpp"

namespace moebench::advise {
namespace {

Fields request_fields(const AdviceRequest& request, const Advice& advice) {
  return {{"kind", std::string("advice")},
          {"model", request.layer.name},
          {"quant", quant_name(request.layer.quant)},
          {"layers", request.setup.layers},
          {"routing", request.setup.routing.name},
          {"hardware", request.setup.hardware.name},
          {"measured_on", advice.measured_on},
          {"not_counted", join(request.layer.not_measured, "; ")}};
}

Fields option_fields(const AdviceRequest& request, const Choice& choice, const Option& option) {
  const auto time = [](double us) { return json_measured(us).get<double>(); };
  const char* mode = option.low_latency ? "low-latency" : "throughput";
  return {{"ranks", choice.ranks},
          {"tokens", choice.tokens},
          {"tp", std::int64_t{option.layout.tp}},
          {"ep", std::int64_t{option.layout.ep}},
          {"best", option.best},
          {"tie", option.best && choice.is_tie()},
          {"fits", option.fits},
          {"weight_bytes", static_cast<std::int64_t>(option.weight_bytes)},
          {"free_bytes", static_cast<std::int64_t>(option.free_bytes)},
          {"layer_us", time(option.layer_us())},
          {"step_us", time(option.layer_us() * static_cast<double>(request.setup.layers))},
          {"basis", option.basis()},
          {"compute_us", time(option.compute_us)},
          {"communication_us", time(option.communication_us)},
          {"uncertainty_us", time(option.uncertainty_us)},
          {"mode", std::string(option.layout.ep > 1 ? mode : "")},
          {"splits_blocks", option.splits_blocks}};
}

}  // namespace

std::string advice_json(const AdviceRequest& request, const Advice& advice) {
  OutputJson document = json_fields(request_fields(request, advice));
  document["schema_version"] = 1;
  document["summary"] = basis_sentence(request, advice);
  document["notes"] = advice.notes;
  for (const Choice& choice : advice.choices) {
    for (const Option& option : choice.options)
      document["advice"].push_back(json_fields(option_fields(request, choice, option)));
  }
  return json_text(document);
}

std::string advice_csv(const AdviceRequest& request, const Advice& advice) {
  std::vector<Fields> rows;
  for (const Choice& choice : advice.choices) {
    for (const Option& option : choice.options) {
      Fields& row = rows.emplace_back(request_fields(request, advice));
      for (auto& field : option_fields(request, choice, option)) row.push_back(std::move(field));
    }
  }
  return fields_csv(rows);
}

void write_advice(const AdviceRequest& request, const Advice& advice) {
  write_outputs(request.outputs, [&](const OutputPath& output) {
    return output.flag == "--json" ? advice_json(request, advice) : advice_csv(request, advice);
  });
  table_stream_beside(request.outputs) << advice_table(request, advice) << std::flush;
}

}  // namespace moebench::advise
