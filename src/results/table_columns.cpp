#include "results/table_columns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "results/display.hpp"
#include "results/links.hpp"

namespace moebench {
namespace {

bool any_record(const Record& /*record*/) {
  return true;
}

bool is_collective(const Record& record) {
  return record.logical_bytes > 0 && (record.bus_factor > 0 || find_field(record.params, "elements") != nullptr);
}

// The receive phase of an exchange may move no bytes.
bool is_exchange(const Record& record) {
  return record.benchmark == "dispatch-combine" ||
         (record.logical_bytes > 0 && !is_collective(record) && !is_link(record));
}

bool has_limit(const Record& record) {
  return record.sol_us > 0;
}

bool is_true_baseline(const Record& record) {
  return record.role == Role::baseline && !record.ceiling && record.speed_baseline && !is_link(record);
}

template <double TimeSummary::*kTime>
std::string time_cell(const Record& record, const Derived& /*figures*/) {
  return figure_text(record.time_us.*kTime);
}

template <std::optional<double> Derived::*kRate>
std::string rate_cell(const Record& /*record*/, const Derived& figures) {
  const std::optional<double> rate = figures.*kRate;
  return rate ? figure_text(*rate) : "-";
}

// "12.3 #5": the time, and whose it is.
template <bool kSlowest>
std::string rank_cell(const Record& record, const Derived& /*figures*/) {
  const std::vector<double>& times = record.rank_time_us;
  if (times.empty()) return "-";
  const auto rank = kSlowest ? std::ranges::max_element(times) : std::ranges::min_element(times);
  return fmt::format("{} #{}", figure_text(*rank), rank - times.begin());
}

std::string percent_cell(const Record& /*record*/, const Derived& figures) {
  return figures.percent_of_sol ? fmt::format("{:.1f}", *figures.percent_of_sol) : "-";
}

std::string limit_cell(const Record& record, const Derived& /*figures*/) {
  return has_limit(record) ? printable(record.bound) : "-";
}

std::string speedup_cell(const Record& /*record*/, const Derived& figures) {
  return figures.speedup ? fmt::format("{:.2f}x", *figures.speedup) : "-";
}

constexpr auto kFigureColumns = std::to_array<FigureColumn>({
    {"time", "us", 7, any_record, time_cell<&TimeSummary::median>},
    {"p90", "us", 7, [](const Record& r) { return !is_exchange(r); }, time_cell<&TimeSummary::p90>},
    {"mean", "us", 7, is_exchange, time_cell<&TimeSummary::mean>},
    {"min", "us", 7, is_exchange, time_cell<&TimeSummary::min>},
    {"max", "us", 7, is_exchange, time_cell<&TimeSummary::max>},
    {"tensor", "TFLOP/s", 8, [](const Record& r) { return r.flops > 0; }, rate_cell<&Derived::tflops>},
    {"memory", "GB/s", 8, [](const Record& r) { return !is_exchange(r) && !is_collective(r) && !is_link(r); },
     rate_cell<&Derived::hbm_gbps>},
    {"algbw", "GB/s", 8, is_collective, rate_cell<&Derived::algbw_gbps>},
    {"busbw", "GB/s", 8, is_collective, rate_cell<&Derived::busbw_gbps>},
    {"logical", "GB/s", 8, is_exchange, rate_cell<&Derived::algbw_gbps>},
    {"wire", "GB/s", 8, is_exchange, rate_cell<&Derived::wire_gbps>},
    {"each way", "GB/s", 9, is_link, rate_cell<&Derived::algbw_gbps>},
    {"fast rank", "us", 9, [](const Record& r) { return r.ranks > 1 && is_collective(r); }, rank_cell<false>},
    {"slow rank", "us", 9, [](const Record& r) { return r.ranks > 1 && r.logical_bytes > 0 && !is_link(r); },
     rank_cell<true>},
    {"of SoL", "%", 7, has_limit, percent_cell},
    {"limit", "", 7, has_limit, limit_cell},
    {"speed-up", "", 9, is_true_baseline, speedup_cell},
});

}  // namespace

std::span<const FigureColumn> figure_columns() {
  return kFigureColumns;
}

}  // namespace moebench
