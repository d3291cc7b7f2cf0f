#include "results/read.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "input/json.hpp"
#include "results/method.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

constexpr std::size_t kMaxResultBytes = std::size_t{1} << 30;
// Wide enough for any measurement, and narrow enough that no ratio of two overflows.
constexpr double kLeastTimeUs = 1e-9;
constexpr double kMostFigure = 1e30;
constexpr std::int64_t kMostCount = std::numeric_limits<int>::max();

// What a Value cannot hold is kept as its JSON text.
Value stored_value(const nlohmann::json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number()) {
    const std::optional<std::int64_t> whole = json_integer(value);
    return whole ? Value(*whole) : Value(value.get<double>());
  }
  if (value.is_array() && std::all_of(value.begin(), value.end(), [](const auto& item) { return item.is_number(); })) {
    return value.get<std::vector<double>>();
  }
  return value.dump();
}

Fields stored_fields(const JsonFields& parent, const std::string& key) {
  Fields fields;
  const nlohmann::json* object = parent.find(key);
  if (object == nullptr) return fields;
  if (!object->is_object()) parent.refuse(key, "an object");
  for (auto field = object->begin(); field != object->end(); ++field) {
    if (!field->is_null()) fields.emplace_back(field.key(), stored_value(*field));
  }
  return fields;
}

std::vector<double> stored_times(const JsonFields& fields, const std::string& key) {
  std::vector<double> times;
  if (!fields.has(key)) return times;
  for (const nlohmann::json& item : fields.required_list(key)) {
    const std::optional<double> time = json_number(item);
    if (!time || *time < 0 || *time > kMostFigure) {
      throw InputError("{}: '{}' must hold times, not {}", fields.origin(), key, describe_json(item));
    }
    times.push_back(*time);
  }
  return times;
}

// Takes the first of `all` when the key is absent.
template <typename Enum>
Enum stored_choice(const JsonFields& fields, const std::string& key, const std::vector<Enum>& all,
                   std::string (*name_of)(Enum)) {
  std::vector<std::string> names(all.size());
  std::transform(all.begin(), all.end(), names.begin(), name_of);
  return all[std::find(names.begin(), names.end(), fields.choice(key, names).value_or(names.front())) - names.begin()];
}

std::string stored_method(const JsonFields& fields, const std::string& key) {
  const std::string text = lower_case(fields.text(key).value_or(""));
  return text.empty() ? kUnknownMethod : text;
}

void read_identity(const JsonFields& fields, Record& record) {
  const std::string& id = record.stored_id = fields.required_text("id");
  if (id.empty()) fields.refuse("id", "a name");
  record.benchmark = fields.text("benchmark").value_or(id.substr(0, id.find('/')));
  record.op = fields.text("op").value_or(record.benchmark);
  record.variant = fields.text("variant").value_or(id.substr(id.rfind('/') + 1));
  record.role = stored_choice<Role>(fields, "role", {Role::kernel, Role::baseline}, role_name);
  record.ceiling = fields.boolean("ceiling").value_or(false);
  record.speed_baseline = fields.boolean("speed_baseline").value_or(true);
  record.ranks = static_cast<int>(fields.integer("ranks", 1, kMostCount).value_or(1));
  record.nodes = static_cast<int>(fields.integer("nodes", 1, kMostCount).value_or(1));
  record.device = stored_method(fields, "device");
  record.transport = stored_method(fields, "transport");
  record.launch = stored_method(fields, "launch");
  record.cache = stored_method(fields, "cache");

  // A JSON object has no order, but the id has.
  record.params = stored_fields(fields, "params");
  const auto place = [&](const std::string& key) {
    return std::min(id.find("/" + key + "="), id.find("," + key + "="));
  };
  std::stable_sort(record.params.begin(), record.params.end(),
                   [&](const auto& a, const auto& b) { return place(a.first) < place(b.first); });
}

// For a record that does not say. In the other benchmarks it depends on the routing.
RankWork usual_rank_work(const std::string& benchmark) {
  if (benchmark == "gather-scatter" || benchmark == "shuffling") return RankWork::independent;
  return benchmark == "allreduce" || benchmark == "reduce-scatter" ? RankWork::collective : RankWork::uneven;
}

void read_times(const JsonFields& fields, Record& record) {
  const JsonFields summary(fields.required("time_us"), fields.origin() + ", 'time_us'");
  const double median = summary.required_number("median", kLeastTimeUs, kMostFigure);
  const auto time = [&](const char* key) { return summary.number(key, 0, kMostFigure).value_or(median); };
  record.time_us = {median, time("mean"), time("min"), time("p90"), time("max")};
  record.samples_us = stored_times(fields, "samples_us");
  record.rank_time_us = stored_times(fields, "rank_time_us");
  const std::vector<RankWork> kinds{RankWork::uneven, RankWork::independent, RankWork::collective};
  record.rank_work = fields.has("rank_work") ? stored_choice(fields, "rank_work", kinds, rank_work_name)
                                             : usual_rank_work(record.benchmark);
  record.calls_per_sample = fields.integer("calls_per_sample", 0, kMostCount).value_or(0);
  record.launches_per_call = fields.integer("launches_per_call", 0, kMostCount).value_or(0);
  record.launches_in_series = fields.integer("launches_in_series", 0, kMostCount).value_or(0);
  record.launch_us = fields.number("launch_us", 0, kMostFigure).value_or(0);
}

Record stored_record(const JsonFields& fields) {
  Record record;
  read_identity(fields, record);
  fields.required("status");
  record.status = stored_choice<Status>(fields, "status", {Status::ok, Status::wrong, Status::skipped, Status::failed},
                                        status_name);
  record.reason = fields.text("reason").value_or("");
  const nlohmann::json* error = fields.find("max_error");
  record.max_error = (error != nullptr ? json_number(*error) : std::nullopt).value_or(NAN);
  if (record.status == Status::ok) read_times(fields, record);

  const auto amount = [&](const char* key) { return fields.number(key, 0, kMostFigure).value_or(0); };
  record.flops = amount("flops");
  record.hbm_bytes = amount("hbm_bytes");
  record.wire_bytes = amount("wire_bytes");
  record.logical_bytes = amount("logical_bytes");
  record.bus_factor = amount("bus_factor");
  record.sol_us = amount("sol_us");
  record.bound = fields.text("bound").value_or("none");
  record.details = stored_fields(fields, "details");
  return record;
}

std::vector<RankSite> stored_sites(const JsonFields& context) {
  std::vector<RankSite> sites;
  if (!context.has("sites")) return sites;
  for (const nlohmann::json& entry : context.required_list("sites")) {
    const JsonFields fields(entry, fmt::format("{}, entry {} of 'sites'", context.origin(), sites.size() + 1));
    if (fields.required_integer("rank", 0, kMostCount) != std::ssize(sites)) {
      fields.refuse("rank", fmt::format("{}, since the ranks come in order", sites.size()));
    }
    sites.push_back({fields.required_text("host"), fields.text("gpu").value_or(""), fields.text("uuid").value_or("")});
  }
  return sites;
}

Context stored_context(const JsonFields& top) {
  const JsonFields fields(top.required("context"), top.origin() + ", 'context'");
  Context context{stored_fields(top, "context"), stored_fields(fields, "ceilings"),
                  stored_fields(fields, "environment"), stored_sites(fields)};
  std::erase_if(context.facts, [](const auto& fact) {
    return fact.first == "ceilings" || fact.first == "environment" || fact.first == "sites";
  });
  return context;
}

void check_schema_version(const nlohmann::json& document, const std::string& origin) {
  if (!document.is_object() || !document.contains("schema_version")) {
    throw InputError("{} has no 'schema_version', so it is not what a benchmark's --json writes", origin);
  }
  const std::int64_t version = JsonFields(document, origin).required_integer("schema_version", 1, kMostCount);
  if (version > kSchemaVersion) {
    throw InputError("{} has schema version {}, and this moebench reads up to version {}; use a newer moebench", origin,
                     version, kSchemaVersion);
  }
}

}  // namespace

ResultFile read_result_file(const std::string& path) {
  return result_file_from(read_result_document(path), path);
}

nlohmann::json read_result_document(const std::string& path) {
  return read_json_file(path, "result file", kMaxResultBytes);
}

ResultFile result_file_from(const nlohmann::json& document, const std::string& path) {
  const std::string origin = file_origin(path, "result file");
  check_schema_version(document, origin);
  if (document.contains("advice") || document.contains("estimates")) {
    throw InputError("{} was written by advise or estimate, not by a benchmark; only report reads it", origin);
  }
  const JsonFields top(document, origin);
  ResultFile file{stored_context(top), top.boolean("complete").value_or(true),
                  top.text("incomplete_reason").value_or("")};
  const nlohmann::json& entries = top.required_list("results");
  file.results.reserve(entries.size());
  std::unordered_set<std::string> ids;
  for (const nlohmann::json& entry : entries) {
    const JsonFields fields(entry, fmt::format("{}, record {}", origin, file.results.size() + 1));
    file.results.push_back(stored_record(fields));
    if (!ids.insert(file.results.back().stored_id).second) fields.refuse("id", "unique in the file");
  }
  return file;
}

std::vector<std::string> result_paths(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return {path};
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    const std::string name = lower_case(entry.path().filename().string());
    if (name.ends_with(".json") && !name.starts_with('.')) paths.push_back(entry.path().string());
  }
  if (error) throw InputError("cannot read the folder '{}': {}", path, error.message());
  if (paths.empty()) throw InputError("the folder '{}' holds no .json file", path);
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace moebench
