// Which layout is best for each number of GPUs and tokens, and how sure that is.
#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "commands/advise/request.hpp"

namespace moebench::advise {

// A verified time of the block on a layout's busiest rank, or why there is none.
struct ShareTime {
  double us = 0;
  std::string obstacle;
};

// Without `time`, everything is predicted.
struct ShareTimer {
  std::string device;  // "NVIDIA H100 80GB HBM3"
  std::function<ShareTime(predict::Layout, std::int64_t tokens)> time;
};

// One layout at one size. Times are of one layer.
struct Option {
  predict::Layout layout;
  bool low_latency = false;  // the faster mode of dispatch and combine
  bool measured = false;     // `compute_us` is
  double compute_us = 0;     // every stage that does not communicate
  double communication_us = 0;
  double uncertainty_us = 0;
  double weight_bytes = 0;  // of all MoE layers, on the fullest GPU
  double free_bytes = 0;    // after those and a layer's activations; 0 where the GPU's memory is unknown
  bool fits = true;
  bool splits_blocks = false;  // a rank's columns end inside a block of the format's scales
  bool best = false;           // also each of those that tie

  double layer_us() const { return compute_us + communication_us; }
  std::string basis() const { return measured ? "measured" : "predicted"; }
};

struct Choice {
  std::int64_t ranks = 1;
  std::int64_t tokens = 1;
  std::vector<Option> options;  // those that fit first, and then the fastest first

  bool is_tie() const { return options.size() > 1 && options[1].best; }
};

struct Advice {
  std::string measured_on;      // empty if nothing was
  std::vector<Choice> choices;  // by ranks, then by tokens
  std::vector<std::string> notes;
};

// Tells `progress` how far it is.
Advice make_advice(const AdviceRequest& request, const ShareTimer& timer, std::ostream& progress);

}  // namespace moebench::advise
