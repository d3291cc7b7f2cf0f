// The least work of each stage of a layer on each rank, from the cost functions that the benchmarks use too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/layer.hpp"
#include "predict/communication.hpp"

namespace moebench::predict {

// How expert parallelism moves tokens, as in dispatch-combine.
struct ExchangeChoice {
  bool low_latency = false;
  bool fp8 = false;
};

// What a stage between ranks has beyond its least work.
struct Transfer {
  double likely_us = 0;
  std::string measured_as;  // the stage of a calibration that stands for it
  bool uses_network = false;
  std::vector<Cost> ranks;  // what a fit scales: an allreduce as its benchmark counts it, an exchange sent straight
};

struct StageWork {
  std::string name;  // the op of the benchmark that measures it
  std::vector<Cost> ranks;
  std::optional<Transfer> transfer;
};

struct LayerWork {
  std::vector<StageWork> stages;  // in order
  std::vector<Cost> whole;        // with nothing stored between the stages
  double weight_bytes = 0;        // of the rank that holds most, as is the next
  double activation_bytes = 0;
};

// `ids` is [tokens, top_k], for the tokens of all ranks. They name `slots` slots, which are dealt to the groups in
// order.
LayerWork layer_work(const Layer& layer, Layout layout, ExchangeChoice exchange, const std::vector<std::int32_t>& ids,
                     std::int64_t slots, const Fabric& fabric);

}  // namespace moebench::predict
