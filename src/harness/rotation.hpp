// How many copies of a case's data are kept, and how many calls make a sample.
#pragma once

#include <functional>
#include <optional>

namespace moebench {

constexpr int kMostCalls = 256;

struct Rotation {
  int sets = 1;
  bool cold = false;
  bool covers_cache = false;  // one pass over the sets touches three times the cache
};

// `cache_bytes` is 0 for a warm run. `room_bytes` is the memory that all sets may take.
Rotation plan_rotation(double touched_bytes, double set_bytes, double cache_bytes, double room_bytes);

struct SamplePlan {
  int calls = 1;       // call i uses set i % sets
  bool evict = false;  // empty the cache before each sample, where the calls alone would not
};

// Enough calls for a sample to last about a millisecond, which hides the cost of reading the clock.
SamplePlan plan_sample(const Rotation& rotation, double call_us, bool single_call);

// A sample also has a fixed cost, which a call alone seems to take: with many ranks, the skew of their starts can be
// ten times a call. So a plan is made again from its own sample's time, for as long as that adds a quarter to its
// calls. `try_out` makes a plan the present one, and returns its sample's microseconds, or nothing after a failure.
void lengthen_sample(const Rotation& rotation, SamplePlan plan,
                     const std::function<std::optional<double>(const SamplePlan&)>& try_out);

}  // namespace moebench
