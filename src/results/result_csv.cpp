#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "input/csv.hpp"
#include "results/derived.hpp"
#include "results/display.hpp"
#include "results/formats.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

constexpr std::array kParamColumns{"model",   "tokens", "hidden",   "intermediate",
                                   "experts", "top_k",  "elements", "dtype"};

// One row with its column names, so that a name and its value stand together in the code.
class CsvLine {
 public:
  void text(std::string_view name, std::string_view value) { add(name, csv_cell(printable(value))); }
  void number(std::string_view name, std::optional<double> value, int digits = 7) {
    add(name, value && std::isfinite(*value) ? fmt::format("{:.{}g}", *value, digits) : "");
  }
  void amount(std::string_view name, double value) { number(name, value, 16); }
  void flag(std::string_view name, bool value) { add(name, value ? "true" : "false"); }

  bool has(const std::string& name) const { return std::ranges::find(names_, name) != names_.end(); }
  std::string header() const { return join(names_, ",") + "\r\n"; }
  std::string line() const { return join(cells_, ",") + "\r\n"; }

 private:
  void add(std::string_view name, std::string cell) {
    names_.push_back(csv_cell(printable(name)));
    cells_.push_back(std::move(cell));
  }

  std::vector<std::string> names_;
  std::vector<std::string> cells_;
};

void add_csv_identity(CsvLine& row, const Record& record) {
  row.text("id", record.id());
  row.text("benchmark", record.benchmark);
  row.text("op", record.op);
  row.text("variant", record.variant);
  row.text("role", role_name(record.role));
  row.flag("ceiling", record.ceiling);
  for (const char* key : kParamColumns) row.text(key, field_text(record.params, key));
  row.text("params", fields_text(record.params, " "));
  row.amount("ranks", record.ranks);
  row.amount("nodes", record.nodes);
  row.text("device", record.device);
  row.text("transport", record.transport);
  row.text("launch", record.launch);
  row.text("cache", record.cache);
}

void add_csv_outcome(CsvLine& row, const Record& record) {
  const auto if_ok = [&](double value) { return record.status == Status::ok ? std::optional(value) : std::nullopt; };
  row.text("status", status_name(record.status));
  row.text("reason", record.reason);
  row.number("max_error", record.max_error);
  row.number("median_us", if_ok(record.time_us.median));
  row.number("mean_us", if_ok(record.time_us.mean));
  row.number("min_us", if_ok(record.time_us.min));
  row.number("p90_us", if_ok(record.time_us.p90));
  row.number("max_us", if_ok(record.time_us.max));
  row.number("samples", if_ok(static_cast<double>(record.samples_us.size())));
}

CsvLine csv_line(const ResultFile& file, const Record& record, const Derived& figures) {
  CsvLine row;
  add_csv_identity(row, record);
  add_csv_outcome(row, record);
  row.amount("flops", record.flops);
  row.amount("hbm_bytes", record.hbm_bytes);
  row.amount("wire_bytes", record.wire_bytes);
  row.amount("logical_bytes", record.logical_bytes);
  row.number("sol_us", record.sol_us);
  row.text("bound", record.bound);
  row.number("tflops", figures.tflops);
  row.number("gbps", figures.hbm_gbps);
  row.number("wire_gbps", figures.wire_gbps);
  row.number("algbw_gbps", figures.algbw_gbps);
  row.number("busbw_gbps", figures.busbw_gbps);
  row.number("percent_of_sol", figures.percent_of_sol);
  row.number("speedup", figures.speedup);
  row.text("speedup_over", figures.baseline);
  row.text("details", fields_text(record.details, " "));
  for (const char* key : {"gpu", "commit", "date"}) row.text(key, field_text(file.context.facts, key));
  row.flag("complete", file.complete);
  row.flag("speed_baseline", record.speed_baseline);
  std::vector<std::string> rank_times;
  for (const double us : record.rank_time_us) rank_times.push_back(fmt::format("{:.7g}", us));
  row.text("rank_time_us", join(rank_times, " "));
  return row;
}

// Those without a column in every CSV, in the order in which they first appear.
std::vector<std::string> further_params(const std::vector<NamedFile>& files) {
  std::vector<std::string> keys(kParamColumns.begin(), kParamColumns.end());
  for (const NamedFile& named : files) {
    for (const Record& record : named.file.results) {
      for (const auto& param : record.params) {
        if (std::ranges::find(keys, param.first) == keys.end()) keys.push_back(param.first);
      }
    }
  }
  return {keys.begin() + kParamColumns.size(), keys.end()};
}

}  // namespace

std::string to_wide_csv(const std::vector<NamedFile>& files) {
  const std::vector<std::string> keys = further_params(files);
  const auto wide_line = [&](const NamedFile& named, const Record& record, const Derived& figures) {
    CsvLine row = csv_line(named.file, record, figures);
    row.text("file", named.name);
    for (const std::string& key : keys) row.text(row.has(key) ? "param_" + key : key, field_text(record.params, key));
    return row;
  };
  std::string text = wide_line({}, {}, {}).header();
  for (const NamedFile& named : files) {
    const std::vector<Derived> figures = derive(named.file.results);
    for (std::size_t i = 0; i < figures.size(); ++i) text += wide_line(named, named.file.results[i], figures[i]).line();
  }
  return text;
}

std::string to_result_csv(const ResultFile& file) {
  std::string text = csv_line(file, {}, {}).header();
  const std::vector<Derived> figures = derive(file.results);
  for (std::size_t i = 0; i < figures.size(); ++i) text += csv_line(file, file.results[i], figures[i]).line();
  return text;
}

}  // namespace moebench
