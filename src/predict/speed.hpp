// The likely time of a stage that one GPU computes. It never rises when a ceiling does.
#pragma once

#include <cmath>
#include <string>

#include "roofline/cost.hpp"

namespace moebench::predict {

// Where the two limits are about equal, a kernel overlaps them imperfectly.
inline double blend(double a_us, double b_us) {
  return std::cbrt(a_us * a_us * a_us + b_us * b_us * b_us);
}

struct Speed {
  double fixed_us = 0;
  double hbm_efficiency = 1;
  double tensor_efficiency = 1;

  double time_us(const GpuTimes& least) const {
    return fixed_us + blend(least.hbm_us / hbm_efficiency, least.tensor_us / tensor_efficiency);
  }
};

// What our kernels for route, sort, gemm1, gemm2 and sum reach on an H100. A block's stages are put together from them.
inline Speed usual_speed(const std::string& stage, const Hardware& hardware) {
  const double launch = hardware.launch_us;
  const Speed route{launch + 1, 0.17};
  if (stage == "route") return route;
  if (stage == "sort") return {launch + 0.4, 0.05};
  if (stage == "sum") return {launch + 0.5, 0.82};
  const Speed gemm{launch + 2.5, stage == "gemm1" ? 0.93 : 0.91, 0.77};
  if (stage == "router") return {gemm.fixed_us + route.fixed_us, gemm.hbm_efficiency, gemm.tensor_efficiency};
  if (stage == "shared") return {2 * gemm.fixed_us, gemm.hbm_efficiency, gemm.tensor_efficiency};
  return gemm;
}

}  // namespace moebench::predict
