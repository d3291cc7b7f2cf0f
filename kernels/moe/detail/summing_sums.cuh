// The weighted sum inside the summing GEMM.
#pragma once

#include "kernels/moe/detail/summing_block.cuh"

namespace moebench::kernels {

// The block's share of the tokens. A warp adds four of them at a time, with eight lanes for each.
template <typename T>
class TokenSums {
 public:
  __device__ __forceinline__ explicit TokenSums(const SummingBlock& block) : block_(block), sum_(block.plan.sum) {
    const int all = static_cast<int>(sum_.tokens);
    const EvenSplit<int> tokens{sum_.valid_tokens == nullptr ? all : max(min(__ldcg(sum_.valid_tokens), all), 0),
                                static_cast<int>(gridDim.x)};
    first_ = tokens.first(blockIdx.x);
    count_ = tokens.count(blockIdx.x);
  }

  // Before a barrier of the block.
  __device__ __forceinline__ void load_choices(int thread, int threads) const {
    for (int i = thread; i < round_up(count_, kTokensOfWarp) * choices(); i += threads) {
      const int token = i / choices();
      const int pair = (first_ + token) * sum_.top_k + i % choices();
      const bool exists = token < count_ && i % choices() < sum_.top_k;
      const int slot = exists ? __ldcg(sum_.slots + pair) : -1;
      const float weight = exists && sum_.weights != nullptr ? __ldcg(sum_.weights + pair) : 1;
      slots()[i] = slot;
      weights()[i] = slot < 0 ? 0 : weight;
    }
  }

  // The turns of the warps carry over from band to band.
  __device__ __forceinline__ void run(int warp) const {
    SummingControl& control = block_.control();
    const int groups = ceil_div(count_, kTokensOfWarp);
    for (int band = 0, group = warp; band < block_.plan.bands; ++band, group -= groups) {
      wait_for_band(control.band_ready, band);
      for (; group < groups; group += kAddingWarps) add(band, group * kTokensOfWarp + lane_index() / kVectorsOfBox);
      __syncwarp();
      if (lane_index() == 0) arrive_for_band(control.band_summed, band);
    }
  }

 private:
  __device__ __forceinline__ int choices() const { return block_.plan.layout.choices; }
  __device__ __forceinline__ int* slots() const { return block_.at<int>(block_.plan.layout.slots_at); }
  __device__ __forceinline__ float* weights() const { return block_.at<float>(block_.plan.layout.weights_at); }

  // As weighted_sum does: in fp32, in the order of the choices, and then the addend.
  __device__ __forceinline__ void add(int band, int token) const {
    static_assert(kChoicesAtOnce == kVectorsOfBox, "each of a token's lanes discards one row");
    const int vector = lane_index() % kVectorsOfBox;
    const char* lines = block_.plan.band(band);
    Floats<T> sum{};
#pragma unroll 1
    for (int first = token * choices(); first < (token + 1) * choices(); first += kChoicesAtOnce) {
      uint4 rows[kChoicesAtOnce] = {};
      const auto own_slots = *reinterpret_cast<const Elements<int, kChoicesAtOnce>*>(slots() + first);
#pragma unroll
      for (int j = 0; j < kChoicesAtOnce; ++j) {
        load_16<false>(rows[j], lines + static_cast<unsigned>(own_slots.at[j] * kLineBytes + vector * kVectorBytes),
                       read_once_policy(), own_slots.at[j] >= 0);
      }
      __syncwarp();  // without it, ptxas starts a load only when it has added the one before last
#pragma unroll
      for (int j = 0; j < kChoicesAtOnce; ++j) sum.add(rows[j], weights()[first + j]);
      __syncwarp();
      if (const int slot = slots()[first + vector]; slot >= 0)
        discard_line(lines + static_cast<unsigned>(slot * kLineBytes));
    }
    if (token >= count_) return;
    const std::int64_t place =
        (std::int64_t{first_ + token} * sum_.hidden + band * kSummingBand) / kPerVector<T> + vector;
    if (sum_.addend != nullptr) {
      sum.add(__ldcg(static_cast<const uint4*>(sum_.addend) + place),
              sum_.addend_weights != nullptr ? __ldcg(sum_.addend_weights + first_ + token) : 1);
    }
    __stcs(static_cast<uint4*>(sum_.out) + place, sum.pack());
  }

  const SummingBlock& block_;
  const WeightedSumArgs& sum_;
  int first_;
  int count_;
};

}  // namespace moebench::kernels
