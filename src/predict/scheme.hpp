// One layer's time and memory in one layout: a speed of light, and a likely time. Nothing here is measured.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "predict/calibration.hpp"
#include "predict/replicas.hpp"
#include "predict/stages.hpp"

namespace moebench::predict {

struct Setup {
  Hardware hardware;
  int domain = 8;  // the ranks that reach each other without the network
  Routing routing;
  std::int64_t layers = 1;  // whose weights each GPU holds
  Replicas replicas;
  Calibration calibration;
};

// Where a time comes from: the built-in constants, or a fit to the user's results. `mixed` is for a sum of both.
enum class Basis : std::uint8_t { speed_of_light, predicted, calibrated, extrapolated, mixed };
std::string basis_name(Basis basis);

struct StageTime {
  std::string name;
  double sol_us = 0;
  std::string bound;
  double us = 0;  // the likely time, never below sol_us
  Basis basis = Basis::speed_of_light;
  bool communicates = false;
};

struct Scheme {
  Layout layout;
  std::int64_t slots = 0;  // of all groups
  std::vector<StageTime> stages;
  StageTime serial;      // the stages one after another; its bound is the limit that takes most of their sol_us
  StageTime overlapped;  // all of them fused and overlapped, as fused-moe counts its `layer`; only a speed of light
  double weight_bytes = 0;
  double activation_bytes = 0;
  bool fits = true;    // also where the GPU's memory is unknown
  int idle_ranks = 0;  // that hold no weights
};

// Routings [tokens, top_k] to average over. With few tokens, one draw decides how many experts meet on a rank.
using Draws = std::vector<std::vector<std::int32_t>>;
std::int64_t draw_count(std::int64_t pairs);
Draws draw_routings(const Layer& layer, const Routing& routing, int ranks, std::int64_t tokens);

Scheme predict_scheme(const Layer& layer, const Setup& setup, Layout layout, ExchangeChoice exchange,
                      const Draws& draws);

// These throw an InputError: for an unknown rate, which would make its link free, and for more pairs than are drawn.
void require_link_rates(const Setup& setup, std::int64_t ranks);
void require_drawable(const Layer& layer, std::int64_t tokens);

}  // namespace moebench::predict
