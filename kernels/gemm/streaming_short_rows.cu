// The streaming GEMM for weight rows of up to 256 bytes, as the second GEMM of a thin shard has them. A ring of stages
// would never fill, so the weights go from global memory straight into the operand b of mma.sync, and a block keeps up
// to 16 of an expert's tokens in shared memory for all its columns.
//
// In a step, the four lanes of a weight row load 64 bytes of it. The tokens' values are laid out in the same order of
// k, which a sum cannot tell from the usual one.
#include "kernels/gemm/detail/activation.cuh"
#include "kernels/gemm/detail/fp8_scales.cuh"
#include "kernels/gemm/detail/mma.cuh"
#include "kernels/gemm/detail/short_rows_kernel.cuh"

namespace moebench::kernels::streaming {
namespace {

constexpr int kRunColumns = 16;  // two products of eight, dealt so that a lane gets four neighbouring columns

// A lane has kSteps loads along k in flight, for each half of kRuns runs.
template <typename T, int kSteps>
class ShortRows {
  static constexpr bool kFp8 = std::is_same_v<T, e4m3>;
  static constexpr int kRuns = (kFp8 ? 1 : 2) * kShortRowSteps / kSteps;  // that the registers hold
  static constexpr int kProducts = kFp8 ? 4 : 2;                          // in a step

 public:
  static constexpr int kBlocksPerSm = 2;

  struct Memory {
    uint4 tokens[kSteps][kProducts][kWarpSize];  // each lane's operand a
    float2 token_scales[kSteps][8];              // of token i, and of token i + 8
  };

  __device__ ShortRows(const GroupedGemmArgs& args, const Tile& tile, int first_column, int end_column, Memory& memory)
      : args_(args),
        tile_(tile),
        memory_(memory),
        column_(first_column + static_cast<int>(threadIdx.x) / kWarpSize * kRuns * kRunColumns),
        end_column_(end_column) {}

  __device__ void run() {
    const int token = threadIdx.x / kWarpSize % 2 * 8 + lane_index() / 4;
    const int row_of_a = token < tile_.tokens ? row_of(args_, args_.a_rows, tile_.first_position + token) : -1;
    find_destinations();
    load();
    if (!args_.beside) wait_for_previous_kernel();
    if (threadIdx.x < 2 * kSteps * kWarpSize) keep_token(row_of_a);
    __syncthreads();
#pragma unroll 1
    while (column_ < end_column_) {
#pragma unroll
      for (int run = 0; run < kRuns; ++run) multiply(run);
      column_ += kWarps * kRuns * kRunColumns;
      load();
    }
  }

 private:
  // Steps end where blocks of scales do, so the first may begin before the row.
  __device__ int byte_of(int step) const {
    return step * kShortRowStepBytes + lane_index() % 4 * kVectorBytes - short_row_lead(shape_);
  }
  __device__ int row_bytes() const {
    return shape_.k * static_cast<int>(sizeof(T));
  }
  __device__ bool inside(int step) const {
    return static_cast<unsigned>(byte_of(step)) < row_bytes();
  }
  __device__ int scale_of(int step) const {
    return shape_.a_row().scale_of(min(step * kShortRowStepBytes - short_row_lead(shape_), shape_.k - 1));
  }

  __device__ void find_destinations() {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int token = lane_index() / 4 + 8 * half;
      destinations_[half] = token < tile_.tokens ? destination_of(args_, tile_.first_position + token) : Destination{};
    }
  }

  __device__ void load() {
    const int first = column_ + lane_index() / 8 * 4 + lane_index() / 4 % 2;
    const char* from =
        static_cast<const char*>(args_.weights) + (std::int64_t{tile_.expert} * shape_.n + first) * row_bytes();
#pragma unroll
    for (int i = 0; i < 2 * kRuns; ++i) {
      const int later = i / 2 * kRunColumns + i % 2 * 2;
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        load_16<true>(weights_[i][step], from + later * row_bytes() + byte_of(step), policy_,
                      first + later < end_column_ && inside(step));
      }
    }
    if constexpr (kFp8) {
      const bool live = column_ < end_column_ && !scales_by_channel(shape_);
      weight_scale_ = live ? __ldg(weight_scales_of(args_, tile_.expert, 0, column_) + scale_of(lane_index() % 4)) : 1;
    }
  }

  // Two warps take a step, each for eight tokens.
  __device__ void keep_token(int row) const {
    const int step = threadIdx.x / kWarpSize / 2;
    const int half = threadIdx.x / kWarpSize % 2;
    const char* from = static_cast<const char*>(args_.a) + std::int64_t{row} * args_.a_pitch + byte_of(step);
    const uint4 loaded = row >= 0 && inside(step) ? __ldcg(reinterpret_cast<const uint4*>(from)) : uint4{};
    const unsigned words[] = {loaded.x, loaded.y, loaded.z, loaded.w};
    if constexpr (kFp8) {
      (&memory_.token_scales[step][lane_index() / 4].x)[half] =
          row >= 0 ? __ldcg(row_scales_of(args_, row) + scale_of(step)) : 0;
    }
#pragma unroll
    for (int i = 0; i < kProducts; ++i) {
      const uint2 pairs = kFp8 ? widen(words[i]) : uint2{words[2 * i % 4], words[2 * i % 4 + 1]};
      unsigned* own = &memory_.tokens[step][i][lane_index()].x;
      own[half] = pairs.x;
      own[2 + half] = pairs.y;
    }
  }

  __device__ void add_step(float (&sums)[2][4], int run, int step) const {
#pragma unroll
    for (int i = 0; i < kProducts; ++i) {
      const uint4 tokens = memory_.tokens[step][i][lane_index()];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const uint4& loaded = weights_[2 * run + half][step];
        const unsigned words[] = {loaded.x, loaded.y, loaded.z, loaded.w};
        const uint2 pairs = kFp8 ? widen(words[i]) : uint2{words[2 * i % 4], words[2 * i % 4 + 1]};
        mma<std::conditional_t<kFp8, fp16, T>>(sums[half], tokens, pairs.x, pairs.y);
      }
    }
  }

  __device__ void multiply(int run) const {
    float sums[2][4] = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if constexpr (kFp8) {
        float part[2][4] = {};
        add_step(part, run, step);
        const float weight_scale = __shfl_sync(kAllLanes, weight_scale_, step);
        const float2 scales = memory_.token_scales[step][lane_index() / 4];
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          sums[i / 4][i % 4] += part[i / 4][i % 4] * (weight_scale * (i / 2 % 2 == 0 ? scales.x : scales.y));
        }
      } else {
        add_step(sums, run, step);
      }
    }
    const int column = column_ + run * kRunColumns + lane_index() % 4 * 4;
    float values[8];  // four columns of each of the lane's two tokens
#pragma unroll
    for (int i = 0; i < 8; ++i) values[i] = sums[i / 2 % 2][i / 4 * 2 + i % 2] * destinations_[i / 4].scale;
    if (kFp8 && scales_by_channel(shape_)) {
#pragma unroll
      for (int i = 0; i < 8; ++i) values[i] *= __ldg(weight_scales_of(args_, tile_.expert, 0, column + i % 4));
    }
    if (args_.bias != nullptr) {
#pragma unroll
      for (int i = 0; i < 8; ++i) values[i] += BiasRow(args_, tile_.expert).at(0, column + i % 4);
    }
    store(values, column);
  }

  __device__ void store(const float (&values)[8], int column) const {
    const auto word = [&](int i) {
      const bool is_bf16 = kFp8 ? args_.type == DType::bf16 : std::is_same_v<T, bf16>;
      return is_bf16 ? pack_pair<bf16>(values[i], values[i + 1]) : pack_pair<fp16>(values[i], values[i + 1]);
    };
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      char* to = static_cast<char*>(args_.c) + std::int64_t{destinations_[half].row} * args_.c_pitch + 2 * column;
      if (lane_index() / 4 + 8 * half < tile_.tokens && column < end_column_) {
        *reinterpret_cast<uint2*>(to) = {word(4 * half), word(4 * half + 2)};
      }
    }
  }

  const GroupedGemmArgs& args_;
  const GemmShape& shape_ = args_.shape;
  const Tile& tile_;
  Memory& memory_;
  int column_;
  int end_column_;
  std::uint64_t policy_ = read_once_policy();
  uint4 weights_[2 * kRuns][kSteps] = {};
  float weight_scale_ = 1;  // lane i has that of step i
  Destination destinations_[2];
};

template <typename T>
cudaError_t launch_for(const GroupedGemmArgs& args, int block_columns, bool chained, const Launch& launch) {
  const int steps = short_row_steps(args.shape);
  auto* launcher = steps == 1   ? launch_with_short_rows<ShortRows<T, 1>>
                   : steps == 2 ? launch_with_short_rows<ShortRows<T, 2>>
                                : launch_with_short_rows<ShortRows<T, 4>>;
  return launcher(args, block_columns, 0, chained, launch);
}

}  // namespace

cudaError_t launch_short_rows(const GroupedGemmArgs& args, const StreamingTactic& tactic, bool chained,
                              const Launch& launch) {
  return with_16_bit_type(args.type, [&](auto zero) {
    return (args.shape.format.fp8() ? launch_for<e4m3> : launch_for<decltype(zero)>)(args, tactic.rows, chained,
                                                                                     launch);
  });
}

}  // namespace moebench::kernels::streaming
