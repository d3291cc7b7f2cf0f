#include "commands/report/standing.hpp"

#include <algorithm>

#include "commands/report/peers.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench::report {
namespace {

// An eager record does not count its launches, but the baseline of the shuffles gives its copies.
double launches_of(const Record& record) {
  const double copies = parse_number(field_text(record.details, "copies")).value_or(1);
  return std::max(static_cast<double>(record.launches_per_call), copies);
}

// It makes many more launches than the kernel, and they alone outlast both the work and the rest of its time.
bool is_launch_bound(const Record& baseline, const Record& kernel) {
  constexpr double kManyTimes = 4;
  constexpr double kUsualLaunchUs = 1.2;  // of a copy in a graph on an H100, for a record that did not measure it
  const double launches_us = launches_of(baseline) * (baseline.launch_us > 0 ? baseline.launch_us : kUsualLaunchUs);
  return launches_of(baseline) >= kManyTimes * launches_of(kernel) &&
         launches_us > std::max(baseline.sol_us, baseline.time_us.median / 2);
}

// A library has to expand 4-bit weights before it can multiply, which is slower than not quantising them at all. So
// only our own 16-bit layer is a fair baseline.
bool lacks_16_bit_baseline(const MergedCase& item) {
  const std::string quant = field_text(item.shape().params, "quant");
  if (!quant.ends_with("fp4") && !quant.starts_with("int4")) return false;
  return std::ranges::none_of(item.records, [](const Record& record) { return record.variant.ends_with("16-bit"); });
}

}  // namespace

const char* speedup_class(double speedup) {
  if (speedup > kTieRatio) return "good";
  return speedup < 1 / kTieRatio ? "bad" : "tie";
}

std::string why_no_headline(const MergedCase& item) {
  const Record* baseline = item.best_baseline();
  if (baseline == nullptr || item.figures[item.best()].speedup.value_or(0) <= kTieRatio) return "";
  if (field_text(baseline->details, kPeerLaunch) == "eager") return "eager peer";
  if (lacks_16_bit_baseline(item)) return "no 16-bit baseline";
  return is_launch_bound(*baseline, item.records[item.best()]) ? "launch-bound baseline" : "";
}

}  // namespace moebench::report
