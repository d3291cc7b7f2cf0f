// Turns a speed of light into a likely time: a fixed time, plus the speed of light over an efficiency. Both are fitted
// to measured results. A GPU's stage has one fit for both of its limits, so that no time jumps where the limit changes.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "predict/speed.hpp"
#include "results/record.hpp"

namespace moebench::predict {

// A case's fastest kernel of ours.
struct Measurement {
  std::string case_id;
  std::string stage;  // the op; "ll-dispatch" and "ll-combine" in low-latency mode
  std::string bound;  // between ranks, "network" on several nodes and else "link", whichever limit binds
  double sol_us = 0;
  double us = 0;
  double other_us = 0;      // on one GPU: the least time under the limit that does not bind
  bool as_shipped = false;  // a stage of a whole block
  // Throughput mode on several nodes, with a token sent once to a node. The sol_us of any other exchange is that of
  // messages sent straight, since its time follows their number.
  bool relayed = false;
};

// The cases that time a stage on GPUs of their own. Ranks that share a GPU say nothing about links.
std::vector<Measurement> measurements_of(const ResultFile& file);

// Those that speak for a whole block, or else for routed experts alone. A block takes a stage of the routed experts
// alone where no block's was measured; never the other way round, since a block's stages may do more.
std::vector<Measurement> measurements_for(bool as_shipped, std::vector<Measurement> measurements);

struct Fit {
  double fixed_us = 0;
  double efficiency = 1;  // at most 1, so that no time lies below its speed of light
  std::size_t cases = 0;
  double least_sol_us = 0;
  double most_sol_us = 0;
  bool relayed = false;  // as its measurements

  double time_us(double sol_us) const { return fixed_us + sol_us / efficiency; }
  // Whether that is more than four times beyond what was measured.
  bool extrapolates(double sol_us) const { return sol_us > 4 * most_sol_us || 4 * sol_us < least_sol_us; }
};

// Of |predicted - measured| / measured.
struct PredictionError {
  std::string stage;  // or "all"
  std::size_t cases = 0;
  double median_percent = 0;
  double p90_percent = 0;
  double max_percent = 0;
};

class Calibration {
 public:
  using Fits = std::map<std::pair<std::string, std::string>, Fit>;  // by stage and bound

  Calibration() = default;
  // A stage that has relayed measurements is fitted to those alone.
  explicit Calibration(std::vector<Measurement> measurements);

  const Fits& fits() const { return fits_; }
  // Nothing where no such case was measured.
  std::optional<Fit> fit(const std::string& stage, const std::string& bound) const;
  // Of a GPU's stage; nothing where it was measured under neither limit.
  std::optional<Speed> speed(const std::string& stage) const;

  // On those of `others` that have a fit and were not fitted to: one entry per stage, then "all". Empty without any.
  std::vector<PredictionError> error_on(const std::vector<Measurement>& others) const;
  // The same on its own cases, each predicted by a fit that has not seen it.
  std::vector<PredictionError> held_out_error() const;

 private:
  std::vector<Measurement> measurements_;
  Fits fits_;
  std::map<std::string, Speed> speeds_;
};

}  // namespace moebench::predict
