// One id's times over the runs of one side, and how far they move by chance. docs/ci-gate.md gives the rules in words.
#pragma once

#include <cstddef>

#include "commands/compare/runs.hpp"

namespace moebench::compare {

// A difference of more standard errors than this is not taken for chance.
constexpr double kStandardErrors = 3;

// In microseconds.
struct Timing {
  std::size_t runs = 0;
  double median = 0;  // of the runs' medians
  double p90 = 0;     // the median of the runs' 90th percentiles
  double fastest = 0;
  double slowest = 0;
  double best_stretch = 0;   // the least median of several runs in a row; `median` if there are few
  double between_runs = 0;   // standard deviation of the runs' medians
  double without_trend = 0;  // the same, but a trend, a step or one disturbed run does not widen it
  double within_run = 0;     // standard error of one run's median, from its samples
  bool eager_on_gpu = false;
  double launch = 0;    // the median of the runs' launch_us; 0 if not known
  double launches = 0;  // of a call, that follow one another
};

// `timed` is not empty, the oldest first, and all of it is ok.
Timing timing_of(const Repeats& timed);

// The largest change that chance explains, if `new_runs` new runs vary as the base does. How much they really vary
// plays no part, so that it cannot excuse them.
double noise_us(const Timing& base, std::size_t new_runs);

// The standard error of the change, from how much each side really varies.
double standard_error_us(const Timing& base, const Timing& now);

// How much longer a call's launches take in `now` than in `base`, going by launch_us; 0 if they take about as long.
double launch_shift_us(const Timing& base, const Timing& now);

// The distance between the two sides' nearest runs, if each has enough runs for that to mean something; else 0.
double clear_gap_us(const Timing& base, const Timing& now);

}  // namespace moebench::compare
