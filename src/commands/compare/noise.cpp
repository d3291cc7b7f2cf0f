#include "commands/compare/noise.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "results/derived.hpp"

namespace moebench::compare {
namespace {

constexpr double kLeastEagerSpread = 0.04;
constexpr double kLeastLaunchChange = 0.1;
constexpr std::size_t kRunsToDropOne = 5;
constexpr std::size_t kShortestStretch = 3;
constexpr std::size_t kLongestStretch = 9;
constexpr std::size_t kRunsForGap = 3;

double standard_deviation(const std::vector<double>& values) {
  if (values.size() < 2) return 0;
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / (count - 1));
}

// From the interquartile range, which a few interrupted samples do not move.
double standard_error_of_median(std::vector<double> samples) {
  if (samples.empty()) return 0;
  constexpr double kErrorPerRange = 1.2533 / 1.349;  // for a normal distribution
  std::sort(samples.begin(), samples.end());
  const double range = quantile_of_sorted(samples, 0.75) - quantile_of_sorted(samples, 0.25);
  return kErrorPerRange * range / std::sqrt(static_cast<double>(samples.size()));
}

double median_of(std::vector<double> values) {
  return summarize_times(std::move(values)).median;
}

// From the median absolute deviation of the steps from one run to the next.
double deviation_without_trend(const std::vector<double>& in_order) {
  constexpr double kStepDeviationPerSigma = 0.6745 * std::numbers::sqrt2;  // for a normal distribution
  std::vector<double> steps;
  for (std::size_t i = 1; i < in_order.size(); ++i) steps.push_back(in_order[i] - in_order[i - 1]);
  const double trend = median_of(steps);
  for (double& step : steps) step = std::abs(step - trend);
  return median_of(steps) / kStepDeviationPerSigma;
}

// The best of many short stretches would be a lucky one, so a longer history is cut into longer stretches.
double best_stretch_of(const std::vector<double>& in_order) {
  const std::size_t length = std::clamp(in_order.size() / 3, kShortestStretch, kLongestStretch);
  if (in_order.size() < length) return median_of(in_order);
  double best = INFINITY;
  for (std::size_t i = 0; i + length <= in_order.size(); ++i) {
    best = std::min(best, median_of({&in_order[i], &in_order[i] + length}));
  }
  return best;
}

}  // namespace

Timing timing_of(const Repeats& timed) {
  std::vector<double> medians;
  std::vector<double> tails;
  std::vector<double> errors;
  std::vector<double> launch_times;
  for (const Record* record : timed) {
    if (record->launch_us > 0) launch_times.push_back(record->launch_us);
    medians.push_back(record->time_us.median);
    tails.push_back(record->time_us.p90);
    errors.push_back(standard_error_of_median(record->samples_us));
  }
  Timing timing{.runs = medians.size(),
                .median = median_of(medians),
                .p90 = median_of(tails),
                .fastest = std::ranges::min(medians),
                .slowest = std::ranges::max(medians),
                .best_stretch = best_stretch_of(medians),
                .between_runs = standard_deviation(medians),
                .without_trend = standard_deviation(medians),
                .within_run = median_of(errors),
                .eager_on_gpu = timed.front()->device == "gpu" && timed.front()->launch == "eager",
                .launch = median_of(launch_times),
                .launches = static_cast<double>(timed.front()->launch_gaps())};
  if (medians.size() >= kRunsToDropOne) {
    timing.without_trend = deviation_without_trend(medians);
    medians.erase(std::ranges::max_element(medians));  // one disturbed run among many says little about the build
    timing.between_runs = standard_deviation(medians);
  }
  return timing;
}

double noise_us(const Timing& base, std::size_t new_runs) {
  double spread = std::max(base.without_trend, base.within_run);
  // Launching from the host takes longer in some runs than in others, which one run's samples cannot show.
  if (base.runs == 1 && base.eager_on_gpu) spread = std::max(spread, kLeastEagerSpread * base.median);
  return kStandardErrors * spread * std::sqrt(1 / static_cast<double>(base.runs) + 1 / static_cast<double>(new_runs));
}

double standard_error_us(const Timing& base, const Timing& now) {
  return std::hypot(std::max(base.without_trend, base.within_run) / std::sqrt(static_cast<double>(base.runs)),
                    std::max(now.between_runs, now.within_run) / std::sqrt(static_cast<double>(now.runs)));
}

double launch_shift_us(const Timing& base, const Timing& now) {
  const double change = now.launch - base.launch;
  if (base.launch == 0 || now.launch == 0 || std::abs(change) < kLeastLaunchChange * base.launch) return 0;
  return change * std::min(base.launches, now.launches);
}

double clear_gap_us(const Timing& base, const Timing& now) {
  if (std::min(base.runs, now.runs) < kRunsForGap) return 0;
  return std::max({now.fastest - base.slowest, base.fastest - now.slowest, 0.0});
}

}  // namespace moebench::compare
