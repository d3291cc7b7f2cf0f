// The figures that follow from a record's work and its median time. Rates are decimal.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "results/record.hpp"

namespace moebench {

// Each is absent where the record is not ok or the figure has no meaning for it.
struct Derived {
  std::optional<double> tflops;
  std::optional<double> hbm_gbps;
  std::optional<double> wire_gbps;
  std::optional<double> algbw_gbps;
  std::optional<double> busbw_gbps;
  std::optional<double> percent_of_sol;
  std::optional<double> speedup;  // over the fastest baseline that does the same job in the same case
  std::string baseline;           // that baseline's variant
};

// All but the speed-up, which takes the other records of the case.
Derived rates_of(const Record& record);
// One entry for each record, in the same order.
std::vector<Derived> derive(const std::vector<Record>& records);

// The lower median, which is a healthy one while at most half of `times` are too long. `times` is not empty.
double typical_time(std::vector<double> times);

// Interpolates between the two nearest values. `sorted` is not empty.
double quantile_of_sorted(const std::vector<double>& sorted, double fraction);

}  // namespace moebench
