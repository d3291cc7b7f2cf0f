// The flags that `estimate` and `advise` share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "predict/scheme.hpp"
#include "support/output_file.hpp"

namespace moebench::predict {

constexpr std::int64_t kMostRanks = 1024;

// --ranks-per-node, --routing, --calibrate, --json and --csv.
std::vector<Flag> shared_flags();

// Without `layers`, `replicas` and `calibration`.
Setup setup_from(const Arguments& arguments, Hardware hardware);

// The values of a flag, ascending and each once.
std::vector<std::int64_t> ascending_sizes(const Arguments& arguments, const std::string& flag, std::int64_t most,
                                          std::vector<std::int64_t> fallback);

// The stages that the result files of `flag` time. They must be of one GPU, whose name `gpu` gets.
std::vector<Measurement> measurements_from(const Arguments& arguments, const std::string& flag, bool as_shipped,
                                           std::string& gpu);

// --json and --csv, which may replace no input.
std::vector<OutputPath> checked_outputs(const Arguments& arguments);

}  // namespace moebench::predict
