#include "results/derived.hpp"

#include <algorithm>
#include <unordered_map>

namespace moebench {
namespace {

bool is_timed(const Record& record) {
  return record.status == Status::ok && record.time_us.median > 0;
}

// Whether a ratio with this record's time, on either side, says anything.
bool competes(const Record& record) {
  return is_timed(record) && !record.ceiling && record.speed_baseline;
}

}  // namespace

double typical_time(std::vector<double> times) {
  const auto middle = times.begin() + (std::ssize(times) - 1) / 2;
  std::ranges::nth_element(times, middle);
  return *middle;
}

double quantile_of_sorted(const std::vector<double>& sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, sorted.size() - 1);
  return sorted[below] + (sorted[above] - sorted[below]) * (position - static_cast<double>(below));
}

Derived rates_of(const Record& record) {
  if (!is_timed(record)) return {};
  const auto per_us = [&](double amount, double unit) {
    return amount > 0 ? std::optional(amount / record.time_us.median / unit) : std::nullopt;
  };
  return {.tflops = per_us(record.flops, 1e6),
          .hbm_gbps = per_us(record.hbm_bytes, 1e3),
          .wire_gbps = per_us(record.wire_bytes, 1e3),
          .algbw_gbps = per_us(record.logical_bytes, 1e3),
          .busbw_gbps = per_us(record.logical_bytes * record.bus_factor, 1e3),
          .percent_of_sol = per_us(100 * record.sol_us, 1)};
}

std::vector<Derived> derive(const std::vector<Record>& records) {
  std::unordered_map<std::string, const Record*> best_baselines;
  for (const Record& record : records) {
    if (record.role != Role::baseline || !competes(record)) continue;
    const Record*& best = best_baselines[record.case_id()];
    if (best == nullptr || record.time_us.median < best->time_us.median) best = &record;
  }
  std::vector<Derived> figures;
  figures.reserve(records.size());
  for (const Record& record : records) {
    figures.push_back(rates_of(record));
    const auto best = best_baselines.find(record.case_id());
    if (best == best_baselines.end() || !competes(record)) continue;
    figures.back().speedup = best->second->time_us.median / record.time_us.median;
    figures.back().baseline = best->second->variant;
  }
  return figures;
}

}  // namespace moebench
