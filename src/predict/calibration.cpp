#include "predict/calibration.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "results/derived.hpp"
#include "results/display.hpp"
#include "results/other_limits.hpp"
#include "support/text.hpp"

namespace moebench::predict {
namespace {

bool times_a_transfer(const Record& record) {
  const bool exchange = record.benchmark == "dispatch-combine" && record.op != "round_trip" &&
                        find_field(record.params, "phase") == nullptr;
  return record.ranks > 1 && (exchange || (record.benchmark == "allreduce" && record.op == "allreduce"));
}

bool times_a_stage(const Record& record) {
  const bool is_stage = (record.benchmark == "fused-moe" && record.op != "layer") || times_a_transfer(record);
  return is_stage && record.status == Status::ok && record.role == Role::kernel && record.device == "gpu" &&
         record.transport != "shared-gpu" && record.sol_us > 0;
}

// The router and the latent projections are never quantised.
bool computes_in_fp8(const Record& record) {
  if (record.op == "router" || record.op == "down" || record.op == "up") return false;
  const bool own_format = record.op == "shared" && find_field(record.details, "shared_quant") != nullptr;
  return (own_format ? field_text(record.details, "shared_quant") : field_text(record.params, "quant"))
      .starts_with("fp8");
}

Measurement measurement_of(const Record& record, const Fields& ceilings) {
  Measurement measured{record.case_id(), record.op, record.bound, record.sol_us, record.time_us.median};
  if (times_a_transfer(record)) {
    const std::optional<double> straight_us = parse_number(field_text(record.details, kSolStraight));
    if (field_text(record.params, "mode") == "low-latency") {
      measured.stage = "ll-" + record.op;
      measured.sol_us = straight_us.value_or(record.sol_us);
    } else {
      measured.relayed = straight_us.has_value();
    }
    measured.bound = record.nodes > 1 ? "network" : "link";
    return measured;
  }
  measured.as_shipped = field_text(record.params, "as_shipped") == "true";
  const auto ceiling = [&](const char* key) { return parse_number(field_text(ceilings, key)).value_or(0); };
  const bool fp8 = computes_in_fp8(record);
  const GpuTimes least =
      gpu_times({.flops = record.flops, .hbm_bytes = record.hbm_bytes},
                {.tensor_tflops = ceiling(fp8 ? "fp8_tflops" : "tensor_tflops"), .hbm_gbps = ceiling("hbm_gbps")});
  measured.other_us = std::min(record.sol_us, record.bound == "tensor" ? least.hbm_us : least.tensor_us);
  return measured;
}

bool on_one_gpu(const Measurement& measured) {
  return measured.bound == "hbm" || measured.bound == "tensor";
}

GpuTimes least_times_of(const Measurement& measured) {
  return measured.bound == "tensor" ? GpuTimes{measured.other_us, measured.sol_us}
                                    : GpuTimes{measured.sol_us, measured.other_us};
}

// Least squares on the relative error, so that short cases count as much as long ones. With x = 1 / time and
// y = sol / time, it minimises the sum of (fixed x + slope y - 1)^2, for fixed >= 0 and slope >= 1.
Fit fit_line(const std::vector<Measurement>& points) {
  Fit fit{.cases = points.size(), .least_sol_us = points.front().sol_us, .relayed = points.front().relayed};
  double x = 0;
  double y = 0;
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (const Measurement& point : points) {
    const double rate = 1 / point.us;
    const double share = point.sol_us / point.us;
    x += rate;
    y += share;
    xx += rate * rate;
    xy += rate * share;
    yy += share * share;
    fit.least_sol_us = std::min(fit.least_sol_us, point.sol_us);
    fit.most_sol_us = std::max(fit.most_sol_us, point.sol_us);
  }
  // Cases of about one size cannot tell the two apart: far from the speed of light the time counts as fixed.
  const bool spread = fit.most_sol_us >= 2 * fit.least_sol_us;
  const double proportional = y / yy;
  const double one_size = proportional > 4 ? 1 : proportional;
  double slope = std::max(1.0, spread ? (y * xx - x * xy) / (xx * yy - xy * xy) : one_size);
  fit.fixed_us = (x - slope * xy) / xx;
  if (!(fit.fixed_us > 0)) {
    fit.fixed_us = 0;
    slope = std::max(1.0, proportional);
  }
  fit.efficiency = 1 / slope;
  return fit;
}

// With the HBM's efficiency `ratio` times the tensor cores'.
Speed fit_speed_at(double ratio, std::vector<Measurement> points) {
  for (Measurement& point : points) point.sol_us = Speed{0, 1, 1 / ratio}.time_us(least_times_of(point));
  const Fit line = fit_line(points);
  return {line.fixed_us, line.efficiency, line.efficiency / ratio};
}

// Only cases under both limits can tell the two efficiencies apart.
Speed fit_speed(const std::vector<Measurement>& points) {
  const auto tensor_bound = std::ranges::count(points, "tensor", &Measurement::bound);
  if (tensor_bound == 0) {
    const Speed usual = usual_speed(points.front().stage, {});
    return fit_speed_at(std::max(1.0, usual.hbm_efficiency / usual.tensor_efficiency), points);
  }
  const auto misfit = [&](const Speed& speed) {
    double sum = 0;
    for (const Measurement& point : points) sum += std::pow(speed.time_us(least_times_of(point)) / point.us - 1, 2);
    return sum;
  };
  Speed best = fit_speed_at(1, points);
  constexpr int kRatioSteps = 50;  // for each doubling
  for (int step = -kRatioSteps; tensor_bound < std::ssize(points) && step <= 2 * kRatioSteps; ++step) {
    const Speed speed = fit_speed_at(std::exp2(static_cast<double>(step) / kRatioSteps), points);
    if (speed.tensor_efficiency <= 1 && misfit(speed) < misfit(best)) best = speed;
  }
  return best;
}

using ErrorsByStage = std::map<std::string, std::vector<double>>;

void add_errors(const Calibration& calibration, const std::vector<Measurement>& cases, ErrorsByStage& errors) {
  for (const Measurement& measured : cases) {
    const std::optional<Fit> fit = calibration.fit(measured.stage, measured.bound);
    if (!fit || fit->relayed != measured.relayed) continue;
    const std::optional<Speed> speed = calibration.speed(measured.stage);
    const double us = speed ? speed->time_us(least_times_of(measured)) : fit->time_us(measured.sol_us);
    errors[measured.stage].push_back(100 * std::abs(us / measured.us - 1));
  }
}

std::vector<PredictionError> summarize_errors(const ErrorsByStage& errors) {
  std::vector<PredictionError> summary;
  const auto add = [&](const std::string& stage, std::vector<double> percents) {
    std::sort(percents.begin(), percents.end());
    summary.push_back({stage, percents.size(), quantile_of_sorted(percents, 0.5), quantile_of_sorted(percents, 0.9),
                       percents.back()});
  };
  std::vector<double> all;
  for (const auto& [stage, percents] : errors) {
    add(stage, percents);
    all.insert(all.end(), percents.begin(), percents.end());
  }
  if (!all.empty()) add("all", all);
  return summary;
}

}  // namespace

std::vector<Measurement> measurements_of(const ResultFile& file) {
  std::map<std::string, Measurement> fastest;
  for (const Record& record : file.results) {
    if (!times_a_stage(record)) continue;
    const Measurement measured = measurement_of(record, file.context.ceilings);
    Measurement& kept = fastest.try_emplace(measured.case_id, measured).first->second;
    if (measured.us < kept.us) kept = measured;
  }
  std::vector<Measurement> measurements;
  measurements.reserve(fastest.size());
  for (auto& entry : fastest) measurements.push_back(std::move(entry.second));
  return measurements;
}

std::vector<Measurement> measurements_for(bool as_shipped, std::vector<Measurement> measurements) {
  std::set<std::string> from_blocks;
  for (const Measurement& measured : measurements) {
    if (as_shipped && measured.as_shipped) from_blocks.insert(measured.stage);
  }
  std::erase_if(measurements, [&](const Measurement& measured) {
    return measured.as_shipped != from_blocks.contains(measured.stage);
  });
  return measurements;
}

Calibration::Calibration(std::vector<Measurement> measurements) : measurements_(std::move(measurements)) {
  std::map<Fits::key_type, std::vector<Measurement>> groups;
  std::map<std::string, std::vector<Measurement>> gpu_stages;
  for (const Measurement& measured : measurements_) {
    groups[{measured.stage, measured.bound}].push_back(measured);
    if (on_one_gpu(measured)) gpu_stages[measured.stage].push_back(measured);
  }
  for (const auto& [stage, points] : gpu_stages) speeds_[stage] = fit_speed(points);
  for (auto& [key, points] : groups) {
    if (std::ranges::any_of(points, &Measurement::relayed)) {
      std::erase_if(points, [](const Measurement& point) { return !point.relayed; });
    }
    Fit& fit = fits_[key] = fit_line(points);
    if (!on_one_gpu(points.front())) continue;
    const Speed& both = speeds_.at(key.first);
    fit.fixed_us = both.fixed_us;
    fit.efficiency = key.second == "tensor" ? both.tensor_efficiency : both.hbm_efficiency;
  }
}

std::optional<Speed> Calibration::speed(const std::string& stage) const {
  const auto found = speeds_.find(stage);
  return found == speeds_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Fit> Calibration::fit(const std::string& stage, const std::string& bound) const {
  const auto found = fits_.find({stage, bound});
  return found == fits_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<PredictionError> Calibration::error_on(const std::vector<Measurement>& others) const {
  std::set<std::string> seen;
  for (const Measurement& measured : measurements_) seen.insert(measured.case_id);
  std::vector<Measurement> unseen = others;
  std::erase_if(unseen, [&](const Measurement& measured) { return seen.contains(measured.case_id); });
  ErrorsByStage errors;
  add_errors(*this, unseen, errors);
  return summarize_errors(errors);
}

std::vector<PredictionError> Calibration::held_out_error() const {
  // Cases with one speed of light, such as a shape in bf16 and in fp16, leave together: each gives the other away.
  constexpr std::size_t kFolds = 10;
  std::map<double, std::size_t> fold_of;
  for (const Measurement& measured : measurements_) fold_of.try_emplace(measured.sol_us, fold_of.size() % kFolds);
  ErrorsByStage errors;
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    std::vector<Measurement> kept;
    std::vector<Measurement> left_out;
    for (const Measurement& measured : measurements_) {
      (fold_of[measured.sol_us] == fold ? left_out : kept).push_back(measured);
    }
    add_errors(Calibration(std::move(kept)), left_out, errors);
  }
  return summarize_errors(errors);
}

}  // namespace moebench::predict
