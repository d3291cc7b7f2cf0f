// One warp routes one token. Its logits come into its own part of shared memory as scores, and as keys that order as
// the router's choice does. The warp takes the top k of those; lane j then works out the weight of choice j.
#pragma once

#include <cfloat>

#include "kernels/routing/route.hpp"
#include "kernels/shuffling/detail/top_k.cuh"

namespace moebench::kernels {

__device__ inline float sigmoid(float logit) {
  return __fdividef(1, 1 + expf(-logit));
}

// exp(logit - best), where NaN counts as -infinity and equal infinities as equal.
__device__ inline float softmax_term(float logit, float best) {
  logit = fmaxf(logit, -INFINITY);
  return logit == best ? 1 : expf(logit - best);
}

__device__ inline float sqrt_softplus(float logit) {
  constexpr float kLinearFrom = 20;
  return sqrtf(logit > kLinearFrom ? fminf(logit, FLT_MAX) : log1pf(expf(logit)));
}

// The others choose on the logits, and have no bias and no groups.
MOEBENCH_HOST_DEVICE inline bool chooses_on_scores(const RouteArgs& args) {
  return args.rule != RouterRule::softmax && args.rule != RouterRule::sigmoid;
}

MOEBENCH_HOST_DEVICE inline bool limits_groups(const RouteArgs& args) {
  return chooses_on_scores(args) && args.top_groups < args.groups;
}

// Words of shared memory for one token: its scores, the shared gate's logit, the scores' keys, and a key for each
// group.
MOEBENCH_HOST_DEVICE inline int words_per_token(const RouteArgs& args) {
  return 2 * args.experts + 1 + (limits_groups(args) ? args.groups : 0);
}

class TokenRouter {
 public:
  // `slot` is the token's place among those of its block.
  __device__ TokenRouter(const RouteArgs& args, int* shared, int slot)
      : args_(args),
        lane_(threadIdx.x % kWarpSize),
        values_(reinterpret_cast<float*>(shared) + slot * words_per_token(args)),
        keys_(reinterpret_cast<unsigned*>(values_ + args.experts + 1)) {}

  __device__ float bias_of(int expert) const {
    return args_.bias == nullptr || !chooses_on_scores(args_) ? 0 : args_.bias[expert];
  }

  // By any thread, before `route`. A softmax has to wait until all logits are there.
  __device__ void take(int expert, float logit, float bias) const {
    float value = logit;
    if (args_.rule == RouterRule::grouped_sigmoid) value = sigmoid(logit);
    if (args_.rule == RouterRule::sqrt_softplus) value = sqrt_softplus(logit);
    values_[expert] = value;
    keys_[expert] = order_key(value + bias);
  }
  __device__ void take_gate(float logit) const { values_[args_.experts] = logit; }

  // Takes all of a token's logits, by its warp.
  __device__ void load(const float* logits) const {
    constexpr int kInFlight = 12;
    for (int first = lane_; first < args_.experts; first += kInFlight * kWarpSize) {
      float loaded[kInFlight];
      float biases[kInFlight];
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const int expert = first + i * kWarpSize;
        if (expert >= args_.experts) break;
        loaded[i] = logits[expert];
        biases[i] = bias_of(expert);
      }
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const int expert = first + i * kWarpSize;
        if (expert >= args_.experts) break;
        const float value = args_.rule == RouterRule::grouped_sigmoid ? sigmoid(loaded[i]) : loaded[i];
        values_[expert] = value;
        keys_[expert] = order_key(value + biases[i]);
      }
    }
    // A loop of its own keeps the one above short, which counts where it runs once.
    for (int expert = lane_; args_.rule == RouterRule::sqrt_softplus && expert < args_.experts; expert += kWarpSize) {
      take(expert, values_[expert], bias_of(expert));
    }
    __syncwarp();
  }

  // Writes the token's outputs. Lane j returns the expert of choice j, or -1.
  __device__ int route(std::int64_t token) const {
    if (args_.rule == RouterRule::grouped_softmax) take_softmax();
    if (limits_groups(args_) && !has_warp_groups()) mask_groups();
    int expert = choose();
    float weight = weight_of(expert);
    const float shared_weight = args_.shared_gate ? fmaxf(sigmoid(values_[args_.experts]), 0) : 1;
    if (lane_ >= args_.top_k && lane_ < args_.choices()) {
      expert = args_.experts + lane_ - args_.top_k;
      weight = shared_weight;
    }
    if (expert >= 0) {
      args_.ids[token * args_.choices() + lane_] = expert;
      args_.weights[token * args_.choices() + lane_] = weight;
    }
    if (lane_ == 0 && args_.shared_weights != nullptr) args_.shared_weights[token] = shared_weight;
    return expert;
  }

 private:
  static constexpr int kMostWarpGroups = 8;

  __device__ float softmax_total(float best) const {
    float own = 0;
    for (int expert = lane_; expert < args_.experts; expert += kWarpSize) own += softmax_term(values_[expert], best);
    return sum_of_warp(own);
  }

  __device__ void take_softmax() const {
    float best = -INFINITY;
    for (int expert = lane_; expert < args_.experts; expert += kWarpSize) best = fmaxf(best, values_[expert]);
    best = score_of(__reduce_max_sync(kAllLanes, order_key(best)));
    const float total = softmax_total(best);
    for (int expert = lane_; expert < args_.experts; expert += kWarpSize) {
      const float logit = values_[expert];
      values_[expert] = softmax_term(logit, best) / total;
      keys_[expert] = order_key(isnan(logit) ? logit : values_[expert] + bias_of(expert));
    }
    __syncwarp();
  }

  template <int kPerLane>
  __device__ int choose_in_registers() const {
    unsigned keys[kPerLane];
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) {
      keys[i] = i * kWarpSize + lane_ < args_.experts ? keys_[i * kWarpSize + lane_] : kNoKey;
    }
    if constexpr (kPerLane == kMostWarpGroups) {
      if (has_warp_groups()) mask_warp_groups(keys);
    }
    return warp_top_k(keys, args_.top_k);
  }

  // Groups of 32 experts, as DeepSeek-V3 has them, are one register of each lane.
  __device__ bool has_warp_groups() const {
    return limits_groups(args_) && args_.experts == args_.groups * kWarpSize && args_.groups > kMostWarpGroups / 2 &&
           args_.groups <= kMostWarpGroups;
  }

  // Lane g works out the place of group g. Groups past the last have the lowest key.
  __device__ void mask_warp_groups(unsigned (&keys)[kMostWarpGroups]) const {
    unsigned best = kNoKey;
    unsigned second = kNoKey;
#pragma unroll
    for (int group = 0; group < kMostWarpGroups; ++group) {
      const unsigned top = __reduce_max_sync(kAllLanes, keys[group]);
      const unsigned holders = __ballot_sync(kAllLanes, keys[group] == top);
      const unsigned next = __reduce_max_sync(kAllLanes, holders == 1U << lane_ ? kNoKey : keys[group]);
      if (lane_ == group) {
        best = top;
        second = next;
      }
    }
    const unsigned own = lane_ < args_.groups ? key_of_group(best, second) : kNoKey;
    int better = 0;
#pragma unroll
    for (int other = 0; other < kMostWarpGroups; ++other) {
      better += __shfl_sync(kAllLanes, own, other) + (other < lane_) > own;
    }
    const unsigned kept = __ballot_sync(kAllLanes, better < args_.top_groups);
#pragma unroll
    for (int group = 0; group < kMostWarpGroups; ++group) keys[group] = kept >> group & 1U ? keys[group] : kNoKey;
  }

  // The group's best score, or the sum of its best two.
  __device__ unsigned key_of_group(unsigned best, unsigned second) const {
    return args_.groups_by_best_one ? best : order_key(score_of(best) + score_of(second));
  }

  __device__ int choose() const {
    if (args_.experts <= 4 * kWarpSize) return choose_in_registers<4>();
    if (args_.experts <= 8 * kWarpSize) return choose_in_registers<8>();
    if (args_.experts <= 12 * kWarpSize) return choose_in_registers<12>();
    return warp_top_k(args_.experts, args_.top_k, [&](int candidate) { return keys_[candidate]; });
  }

  // Neighbouring lanes share a group. They start at different members, which spreads them over the banks.
  struct Team {
    int lanes;  // a power of two that divides the group
    int size;   // of a group

    template <typename Visit>
    __device__ void for_own_members(int group, int lane, Visit&& visit) const {
      int member = lane < size ? lane : lane & (lanes - 1);
#pragma unroll 8
      for (int i = 0; i < size; i += lanes) {
        visit(group * size + member);
        member += member + lanes < size ? lanes : lanes - size;
      }
    }
  };

  __device__ unsigned group_key(const Team& team, int group) const {
    unsigned best = kNoKey;
    unsigned second = kNoKey;
    const auto consider = [&](unsigned key) {
      second = max(second, min(best, key));
      best = max(best, key);
    };
    team.for_own_members(group, lane_, [&](int expert) { consider(keys_[expert]); });
    for (int distance = 1; distance < team.lanes; distance *= 2) {
      const unsigned other_second = __shfl_xor_sync(kAllLanes, second, distance);
      consider(__shfl_xor_sync(kAllLanes, best, distance));
      second = max(second, other_second);
    }
    return team.size == 1 ? best : key_of_group(best, second);
  }

  __device__ void mask_groups() const {
    const int size = args_.experts / args_.groups;
    const int teams_shift = min(32 - __clz(args_.groups - 1), 5);
    const int lanes_shift = min(5 - teams_shift, __ffs(size) - 1);
    const Team team{1 << lanes_shift, size};
    unsigned* group_keys = keys_ + args_.experts;
    for (int first = 0; first < args_.groups; first += kWarpSize >> lanes_shift) {
      const int group = first + (lane_ >> lanes_shift);
      const unsigned key = group_key(team, min(group, args_.groups - 1));
      if (group < args_.groups && lane_ % team.lanes == 0) group_keys[group] = key;
    }
    __syncwarp();
    for (int group = lane_ >> lanes_shift; group < args_.groups; group += kWarpSize >> lanes_shift) {
      const unsigned own = group_keys[group];
      int better = 0;
#pragma unroll 8
      for (int other = 0; other < args_.groups; ++other) better += group_keys[other] + (other < group) > own;
      if (better >= args_.top_groups) team.for_own_members(group, lane_, [&](int expert) { keys_[expert] = kNoKey; });
    }
    __syncwarp();
  }

  // `expert` is -1 in the lanes past top_k.
  __device__ float weight_of(int expert) const {
    const float value = values_[max(expert, 0)];
    float weight = 0;
    float total = 1;
    if (args_.rule == RouterRule::softmax) {
      const float best = fmaxf(__shfl_sync(kAllLanes, value, 0), -INFINITY);
      weight = softmax_term(value, best);
      if (!args_.renormalize) total = softmax_total(best);
    } else {
      weight = fmaxf(args_.rule == RouterRule::sigmoid ? sigmoid(value) : value, 0);  // NaN becomes 0
    }
    constexpr float kLeastTotal = 1e-20F;
    if (args_.renormalize) total = sum_of_warp(expert < 0 ? 0 : weight) + kLeastTotal;
    return weight / total * args_.scale;
  }

  const RouteArgs& args_;
  int lane_;
  float* values_;
  unsigned* keys_;
};

}  // namespace moebench::kernels
