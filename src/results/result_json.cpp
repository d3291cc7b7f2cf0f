#include <nlohmann/json.hpp>

#include "results/formats.hpp"
#include "results/json_text.hpp"

namespace moebench {
namespace {

OutputJson json_times(const std::vector<double>& times) {
  OutputJson list = OutputJson::array();
  for (const double time : times) list.push_back(json_measured(time));
  return list;
}

OutputJson text_or_null(const std::string& text) {
  return text.empty() ? OutputJson() : OutputJson(text);
}

void add_times(OutputJson& object, const Record& record) {
  OutputJson& summary = object["time_us"];
  summary["median"] = json_measured(record.time_us.median);
  summary["mean"] = json_measured(record.time_us.mean);
  summary["min"] = json_measured(record.time_us.min);
  summary["p90"] = json_measured(record.time_us.p90);
  summary["max"] = json_measured(record.time_us.max);
  object["samples_us"] = json_times(record.samples_us);
  object["rank_time_us"] = json_times(record.rank_time_us);
  if (record.ranks > 1) object["rank_work"] = rank_work_name(record.rank_work);
  object["calls_per_sample"] = record.calls_per_sample;
  if (record.launch_us == 0) return;
  object["launches_per_call"] = record.launches_per_call;
  if (record.launches_in_series > 0) object["launches_in_series"] = record.launches_in_series;
  object["launch_us"] = json_measured(record.launch_us);
}

OutputJson json_sites(const std::vector<RankSite>& sites) {
  OutputJson list = OutputJson::array();
  for (const RankSite& site : sites) {
    list.push_back({{"rank", list.size()},
                    {"host", site.host},
                    {"gpu", text_or_null(site.gpu)},
                    {"uuid", text_or_null(site.uuid)}});
  }
  return list;
}

OutputJson json_record(const Record& record) {
  OutputJson object;
  object["id"] = record.id();
  object["benchmark"] = record.benchmark;
  object["op"] = record.op;
  object["variant"] = record.variant;
  object["role"] = role_name(record.role);
  object["ceiling"] = record.ceiling;
  object["speed_baseline"] = record.speed_baseline;
  object["params"] = json_fields(record.params);
  object["ranks"] = record.ranks;
  object["nodes"] = record.nodes;
  object["device"] = record.device;
  object["transport"] = record.transport;
  object["launch"] = record.launch;
  object["cache"] = record.cache;
  object["status"] = status_name(record.status);
  object["reason"] = text_or_null(record.reason);
  object["max_error"] = json_measured(record.max_error);
  if (record.status == Status::ok) add_times(object, record);
  object["flops"] = json_exact(record.flops);
  object["hbm_bytes"] = json_exact(record.hbm_bytes);
  object["wire_bytes"] = json_exact(record.wire_bytes);
  object["logical_bytes"] = json_exact(record.logical_bytes);
  object["bus_factor"] = json_exact(record.bus_factor);
  object["sol_us"] = json_measured(record.sol_us);
  object["bound"] = record.bound;
  object["details"] = json_fields(record.details);
  return object;
}

}  // namespace

std::string to_result_json(const ResultFile& file) {
  OutputJson document;
  document["schema_version"] = kSchemaVersion;
  document["complete"] = file.complete;
  document["incomplete_reason"] = text_or_null(file.incomplete_reason);
  document["context"] = json_fields(file.context.facts);
  document["context"]["ceilings"] = json_fields(file.context.ceilings);
  document["context"]["environment"] = json_fields(file.context.environment);
  if (!file.context.sites.empty()) document["context"]["sites"] = json_sites(file.context.sites);
  OutputJson& results = document["results"] = OutputJson::array();
  for (const Record& record : file.results) results.push_back(json_record(record));
  return json_text_by_id(document);
}

}  // namespace moebench
