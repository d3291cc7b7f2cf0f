#include "commands/report/dataset.hpp"

#include <fmt/core.h>

#include <tuple>

#include "commands/report/peers.hpp"
#include "results/display.hpp"
#include "results/method.hpp"
#include "support/text.hpp"

namespace moebench::report {
namespace {

struct SourcedRecord {
  const Record* record;
  const Context* context;
};

Fields params_without(const Record& record, const std::string& key) {
  Fields params = record.params;
  std::erase_if(params, [&](const auto& field) { return field.first == key; });
  return params;
}

// A peer's file may give times alone.
void adopt_case(Record& record, const Record& shape) {
  record.stored_id.clear();
  record.params = shape.params;
  if (record.sol_us > 0) return;
  std::tie(record.flops, record.hbm_bytes, record.wire_bytes, record.logical_bytes) =
      std::tie(shape.flops, shape.hbm_bytes, shape.wire_bytes, shape.logical_bytes);
  std::tie(record.bus_factor, record.sol_us, record.bound) = std::tie(shape.bus_factor, shape.sol_us, shape.bound);
}

MergedCase merge_case(const std::vector<const SourcedRecord*>& members) {
  const auto ours = std::find_if(members.rbegin(), members.rend(),
                                 [](const SourcedRecord* member) { return member->record->role == Role::kernel; });
  const SourcedRecord& leader = ours != members.rend() ? **ours : *members.back();
  MergedCase merged{.setting = setting_of(*leader.record, *leader.context), .context = leader.context};
  std::unordered_map<std::string, std::size_t> index_of_variant;
  for (const SourcedRecord* member : members) {
    const auto [entry, is_new] = index_of_variant.try_emplace(member->record->variant, merged.records.size());
    if (is_new) merged.records.emplace_back();
    merged.records[entry->second] = *member->record;
    adopt_case(merged.records[entry->second], *leader.record);
  }
  std::erase_if(merged.records, is_fault);
  std::stable_partition(merged.records.begin(), merged.records.end(),
                        [](const Record& record) { return record.role == Role::kernel; });
  merged.figures = derive(merged.records);
  return merged;
}

}  // namespace

std::size_t MergedCase::best() const {
  const auto order = [](const Record& r) { return std::tuple(r.role != Role::kernel, r.ceiling, r.time_us.median); };
  const auto found = std::min_element(records.begin(), records.end(),
                                      [&](const Record& a, const Record& b) { return order(a) < order(b); });
  return static_cast<std::size_t>(found - records.begin());
}

const Record* MergedCase::best_baseline() const {
  const Derived& own = figures[best()];
  return own.speedup ? &*std::ranges::find(records, own.baseline, &Record::variant) : nullptr;
}

std::vector<MergedCase> merge_cases(const std::vector<ReportSource>& sources) {
  std::vector<SourcedRecord> timed;
  for (const ReportSource& source : sources) {
    for (const Record& record : source.file.results) {
      if (has_meaningful_time(record) || is_fault(record)) timed.push_back({&record, &source.file.context});
    }
  }
  const auto key_of = [](const SourcedRecord& item) {
    const std::string joined = field_text(item.record->details, kPeerJoins);
    return joined.empty() ? case_key(*item.record, *item.context) : joined;
  };
  std::vector<MergedCase> cases;
  for (const auto& members : group_by(timed, key_of)) cases.push_back(merge_case(members));
  std::erase_if(cases, [](const MergedCase& item) { return item.records.empty(); });
  return cases;
}

bool has_meaningful_time(const Record& record) {
  return record.status == Status::ok && record.speed_baseline;
}

bool is_fault(const Record& record) {
  return record.status == Status::wrong || record.status == Status::failed;
}

std::string case_key(const Record& record, const Context& context) {
  return join({operator_title(record), params_key(record), record.cache, setting_of(record, context)}, "\n");
}

std::string setting_of(const Record& record, const Context& context) {
  if (record.device == "cpu") return "CPU";
  const std::string gpu = field_text(context.facts, "gpu");
  if (record.device == kEstimated) {
    return (field_text(context.facts, "calibrated") == "true" ? "Calibrated estimate for " : "Estimate for ") + gpu;
  }
  if (gpu.empty() && record.device == kUnknownMethod) return "Unknown hardware";
  return (gpu.empty() ? "GPU" : gpu) + (record.transport == "shared-gpu" ? ", shared GPU" : "");
}

std::string params_key(const Record& record, const std::string& without) {
  Fields params = params_without(record, without);
  std::sort(params.begin(), params.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  return fmt::format("{}\n{}\n{}", fields_text(params, "\n"), record.ranks, record.nodes);
}

std::string params_title(const Record& record, const std::string& without) {
  std::string text = fields_text(params_without(record, without), " ");
  text += (text.empty() ? "" : ", ") + count_text(record.ranks, "rank");
  return record.nodes > 1 ? text + " on " + count_text(record.nodes, "node") : text;
}

}  // namespace moebench::report
