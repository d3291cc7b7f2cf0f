#include "benchmarks/collectives/winners.hpp"

#include <fmt/core.h>

#include <map>
#include <ostream>

#include "benchmarks/collectives/norm_cases.hpp"
#include "support/text.hpp"

namespace moebench::collectives {
namespace {

std::string series_name(const Record& record) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : record.params) {
    if (key != "elements" && key != "tokens") parts.push_back(key + "=" + to_text(value));
  }
  return fmt::format("{} {}", record.op == kNormOp ? record.op : record.benchmark, join(parts, " "));
}

}  // namespace

void print_winners(const std::vector<Record>& records, std::ostream& out) {
  std::map<std::string, std::map<double, const Record*>> series;
  for (const Record& record : records) {
    if (record.status != Status::ok || !record.speed_baseline) continue;
    const Record*& best = series[series_name(record)][record.logical_bytes];
    if (best == nullptr || record.time_us.median < best->time_us.median) best = &record;
  }
  for (const auto& [name, by_size] : series) {
    if (by_size.size() < 2) continue;
    out << fmt::format("\nFastest by size, {}:\n", name);
    for (auto first = by_size.begin(); first != by_size.end();) {
      auto last = first;
      while (std::next(last) != by_size.end() && std::next(last)->second->variant == first->second->variant) ++last;
      out << fmt::format("  {:>10} to {:<10} {}\n", format_bytes(first->first), format_bytes(last->first),
                         first->second->variant);
      first = std::next(last);
    }
  }
}

}  // namespace moebench::collectives
