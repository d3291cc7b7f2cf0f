#include "harness/blank_records.hpp"

#include <algorithm>

namespace moebench {
namespace {

// A bracketed call's costs need not be those of its timed part, which may also wait for untimed work of other ranks.
RankWork rank_work_of(const Case& definition, const Variant& variant) {
  const Cost& first = definition.costs.front();
  if (variant.bracketed || std::ranges::count(definition.costs, first) < std::ssize(definition.costs)) {
    return RankWork::uneven;
  }
  return first.wire_bytes > 0 ? RankWork::collective : RankWork::independent;
}

}  // namespace

std::vector<Record> blank_records(const Bench& bench, const PlannedCase& planned) {
  const Device& device = bench.device;
  Record blank = planned.blank_record(device.placement(), bench.hardware);
  blank.device = device.is_gpu() ? "gpu" : "cpu";
  blank.transport = device.transport();
  blank.cache = planned.method.cold && device.is_gpu() ? "cold" : "warm";
  std::vector<Record> records;
  for (const Variant& variant : planned.definition.variants) {
    Record& record = records.emplace_back(for_variant(blank, variant));
    record.rank_work = rank_work_of(planned.definition, variant);
    record.speed_baseline = !variant.check_only && !(variant.uses_nccl && device.nccl_uses_sockets());
    record.launch = planned.method.graph && device.is_gpu() && !variant.needs_host ? "graph" : "eager";
  }
  return records;
}

std::vector<Record> records_of_hung_plugin(const Bench& bench, const std::vector<PlannedCase>& cases,
                                           const std::string& reason) {
  const Variant* hung = bench.running_plugin;
  for (const PlannedCase& planned : cases) {
    if (std::ranges::none_of(planned.definition.variants, [&](const Variant& own) { return &own == hung; })) continue;
    std::vector<Record> records = blank_records(bench, planned);
    for (Record& record : records) {
      record.status = record.variant == hung->name ? Status::failed : Status::skipped;
      record.reason = record.variant == hung->name ? reason : kNotFinished;
    }
    return records;
  }
  return {};
}

}  // namespace moebench
