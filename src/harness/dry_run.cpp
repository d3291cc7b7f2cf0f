#include "harness/dry_run.hpp"

#include <ostream>

#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench {

std::vector<Record> list_cases(const std::vector<PlannedCase>& cases, const Placement& placement,
                               const Hardware& hardware, bool gpu, std::ostream& out) {
  out << fmt::format("{} cases", cases.size());
  if (!hardware.name.empty())
    out << fmt::format(", with the ceilings of {} (--hardware names another)", printable(hardware.name));
  out << fmt::format("\n{:>11} {:>14} {:<8} case [variants]\n", "memory/rank", "speed of light", "limit");

  std::vector<Record> records;
  for (const PlannedCase& planned : cases) {
    Record record = planned.blank_record(placement, hardware);
    record.device = gpu ? "gpu" : "cpu";
    record.transport = placement.ranks() == 1 ? "none" : !gpu ? "host" : placement.nodes() > 1 ? "network" : "nvlink";
    record.launch = gpu && planned.method.graph ? "graph" : "eager";
    record.cache = gpu && planned.method.cold ? "cold" : "warm";
    record.status = Status::skipped;
    record.reason = kDryRun;
    double memory = planned.definition.set_bytes + planned.definition.fixed_bytes;
    std::vector<std::string> names;
    for (const Variant& variant : planned.definition.variants) {
      memory += variant.memory_bytes + variant.set_bytes;
      names.push_back(variant.name);
    }
    record.details.emplace_back("memory_bytes", memory);
    for (const Variant& variant : planned.definition.variants) records.push_back(for_variant(record, variant));
    out << fmt::format("{:>11} {:>11.2f} us {:<8} {} [{}]\n", format_bytes(memory), record.sol_us, record.bound,
                       printable(record.case_id()), join(names, " "));
  }
  return records;
}

}  // namespace moebench
