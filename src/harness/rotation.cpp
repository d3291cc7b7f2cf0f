#include "harness/rotation.hpp"

#include <algorithm>
#include <cmath>

namespace moebench {

Rotation plan_rotation(double touched_bytes, double set_bytes, double cache_bytes, double room_bytes) {
  if (cache_bytes == 0) return {};
  const double needed = std::ceil(3 * cache_bytes / std::max(touched_bytes, 1.0));
  const double possible = std::clamp<double>(std::floor(room_bytes / std::max(set_bytes, 1.0)), 1, kMostCalls);
  if (needed <= possible) return {static_cast<int>(needed), true, true};
  // Fewer sets are cold too if the cache is emptied and each is used once, but then they limit a sample's calls.
  constexpr int kFewestCalls = 32;
  return possible >= kFewestCalls ? Rotation{static_cast<int>(possible), true, false} : Rotation{};
}

SamplePlan plan_sample(const Rotation& rotation, double call_us, bool single_call) {
  constexpr double kSampleUs = 1000;
  const int wanted =
      single_call ? 1 : static_cast<int>(std::clamp<double>(std::ceil(kSampleUs / call_us), 1, kMostCalls));
  if (!rotation.cold) return {wanted, false};
  const int sets = rotation.sets;
  const bool whole_passes = rotation.covers_cache && (sets == 1 || (!single_call && sets <= 4 * wanted));
  if (whole_passes) return {std::clamp((wanted + sets - 1) / sets, 1, kMostCalls / sets) * sets, false};
  return {std::min(wanted, sets), true};
}

void lengthen_sample(const Rotation& rotation, SamplePlan plan,
                     const std::function<std::optional<double>(const SamplePlan&)>& try_out) {
  while (const std::optional<double> sample_us = try_out(plan)) {
    const SamplePlan longer = plan_sample(rotation, *sample_us / plan.calls, false);
    if (4 * longer.calls < 5 * plan.calls) return;
    plan = longer;
  }
}

}  // namespace moebench
