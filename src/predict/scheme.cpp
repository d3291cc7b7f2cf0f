#include "predict/scheme.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace moebench::predict {
namespace {

// Adds up times, and keeps which limit took how much of them.
class TimeSum {
 public:
  void add(const StageTime& time, double weight = 1) {
    sum_.sol_us += weight * time.sol_us;
    sum_.us += weight * time.us;
    const bool mixes = !by_bound_.empty() && (sum_.basis <= Basis::predicted) != (time.basis <= Basis::predicted);
    sum_.basis = mixes ? Basis::mixed : std::max(sum_.basis, time.basis);
    by_bound_[time.bound] += weight * time.sol_us;
  }

  StageTime total(std::string name) const {
    StageTime time = sum_;
    time.name = std::move(name);
    const auto less_time = [](const auto& a, const auto& b) { return a.second < b.second; };
    time.bound = std::max_element(by_bound_.begin(), by_bound_.end(), less_time)->first;
    return time;
  }

 private:
  StageTime sum_;
  std::map<std::string, double> by_bound_;
};

StageTime least_time(const std::vector<Cost>& ranks, const Hardware& hardware, const Fabric& fabric) {
  const SpeedOfLight light = speed_of_light(ranks, hardware, fabric.placement());
  return {"", light.us, light.bound, light.us};
}

void time_transfer(StageTime& time, const Transfer& transfer, const Setup& setup, const Fabric& fabric) {
  time.us = transfer.likely_us;
  const std::optional<Fit> fit =
      setup.calibration.fit(transfer.measured_as, transfer.uses_network ? "network" : "link");
  if (!fit) return;
  const double sol_us = fit->relayed ? time.sol_us : least_time(transfer.ranks, setup.hardware, fabric).sol_us;
  time.us = fit->time_us(sol_us);
  time.basis = fit->extrapolates(sol_us) ? Basis::extrapolated : Basis::calibrated;
}

void time_kernel(StageTime& time, const StageWork& stage, const Setup& setup) {
  const std::optional<Speed> measured = setup.calibration.speed(stage.name);
  const Speed speed = measured.value_or(usual_speed(stage.name, setup.hardware));
  for (const Cost& cost : stage.ranks) time.us = std::max(time.us, speed.time_us(gpu_times(cost, setup.hardware)));
  if (!measured) return;
  const std::optional<Fit> fit = setup.calibration.fit(stage.name, time.bound);
  time.basis = fit && !fit->extrapolates(time.sol_us) ? Basis::calibrated : Basis::extrapolated;
}

StageTime time_stage(const StageWork& stage, const Setup& setup, const Fabric& fabric) {
  StageTime time = least_time(stage.ranks, setup.hardware, fabric);
  time.basis = Basis::predicted;
  if (stage.transfer) {
    time_transfer(time, *stage.transfer, setup, fabric);
  } else {
    time_kernel(time, stage, setup);
  }
  time.us = std::max(time.us, time.sol_us);
  return time;
}

int count_idle_ranks(const Layer& layer, Layout layout, std::int64_t slots) {
  const std::int64_t busy =
      std::min<std::int64_t>(layout.ep, slots) * std::min<std::int64_t>(layout.tp, layer.intermediate);
  return layout.ranks() - static_cast<int>(busy);
}

}  // namespace

std::string basis_name(Basis basis) {
  constexpr std::array kNames{"speed-of-light", "predicted", "calibrated", "extrapolated", "mixed"};
  return kNames.at(static_cast<std::size_t>(basis));
}

std::int64_t draw_count(std::int64_t pairs) {
  constexpr std::int64_t kMostDraws = 32;
  return std::clamp<std::int64_t>((std::int64_t{1} << 16) / pairs, 1, kMostDraws);
}

Draws draw_routings(const Layer& layer, const Routing& routing, int ranks, std::int64_t tokens) {
  Draws draws(draw_count(tokens * layer.top_k));
  for (std::size_t draw = 0; draw < draws.size(); ++draw) {
    draws[draw] = draw_expert_ids(routing, {tokens, layer.experts, layer.top_k, ranks}, draw);
  }
  return draws;
}

Scheme predict_scheme(const Layer& layer, const Setup& setup, Layout layout, ExchangeChoice exchange,
                      const Draws& draws) {
  const Fabric fabric(setup.hardware, layout.ranks(), setup.domain);
  const balance::SlotMap map = place_experts(setup.replicas, layer, setup.routing, layout);
  const bool nearest = setup.replicas.file && setup.replicas.file->nearest;
  Scheme scheme{.layout = layout, .slots = map.empty() ? layer.experts : std::ssize(map)};
  scheme.idle_ranks = count_idle_ranks(layer, layout, scheme.slots);
  const double weight = 1 / static_cast<double>(draws.size());
  LayerWork work;
  std::map<std::string, TimeSum> stages;
  TimeSum whole;
  for (const std::vector<std::int32_t>& experts : draws) {
    std::vector<std::int32_t> slots;
    if (!map.empty())
      slots = choose_slots(experts, layer, map, layout, nearest ? std::optional(setup.domain) : std::nullopt);
    work = layer_work(layer, layout, exchange, map.empty() ? experts : slots, scheme.slots, fabric);
    for (const StageWork& stage : work.stages) stages[stage.name].add(time_stage(stage, setup, fabric), weight);
    whole.add(least_time(work.whole, setup.hardware, fabric), weight);
    scheme.activation_bytes = std::max(scheme.activation_bytes, work.activation_bytes);
  }
  TimeSum serial;
  for (const StageWork& stage : work.stages) {
    scheme.stages.push_back(stages[stage.name].total(stage.name));
    scheme.stages.back().communicates = stage.transfer.has_value();
    serial.add(scheme.stages.back());
  }
  scheme.serial = serial.total("serial");
  scheme.overlapped = whole.total("overlapped");
  scheme.weight_bytes = work.weight_bytes * static_cast<double>(setup.layers);
  const double memory = setup.hardware.memory_bytes;
  scheme.fits = memory == 0 || scheme.weight_bytes + scheme.activation_bytes <= memory;
  return scheme;
}

void require_link_rates(const Setup& setup, std::int64_t ranks) {
  const Hardware& hardware = setup.hardware;
  const bool bridged = hardware.nvlink_domain > 0 && hardware.nvlink_domain < hardware.gpus_per_node;
  if (ranks > 1 && setup.domain > 1 && hardware.nvlink_gbps == 0 && hardware.pcie_gbps == 0) {
    throw InputError("hardware '{}' needs 'nvlink_gbps' or 'pcie_gbps' for several ranks", hardware.name);
  }
  if (bridged && ranks > hardware.nvlink_domain && hardware.pcie_gbps == 0) {
    throw InputError("hardware '{}' needs 'pcie_gbps' for more than {} ranks", hardware.name, hardware.nvlink_domain);
  }
  if (ranks > setup.domain && hardware.network_gbps == 0) {
    throw InputError(
        "hardware '{}' needs 'network_gbps' for more than {} ranks; give fewer --ranks, or --hardware with a profile "
        "that has it",
        hardware.name, setup.domain);
  }
}

void require_drawable(const Layer& layer, std::int64_t tokens) {
  constexpr std::int64_t kMostPairs = std::int64_t{1} << 27;  // the routing is held in memory
  if (tokens * layer.top_k > kMostPairs) {
    throw InputError("--tokens takes at most {} with top-k {}", kMostPairs / layer.top_k, layer.top_k);
  }
}

}  // namespace moebench::predict
