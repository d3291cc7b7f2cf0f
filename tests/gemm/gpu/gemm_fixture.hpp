// One grouped GEMM on the GPU, with its right result worked out on the host.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/gemm/grouped_gemm.hpp"
#include "tests/gemm/gpu/checkpoint.hpp"
#include "tests/gemm/gpu/row_checks.hpp"

namespace moebench::kernels {

class GemmTest : public testing::Test {
 protected:
  static constexpr int kTopK = 2;

  void SetUp() override {
    if (describe_device(nullptr, &launch) != cudaSuccess) GTEST_SKIP() << "needs a GPU";
    workspace_ = allocate(grouped_gemm_workspace_bytes(), 0);
  }

  // Deals pairs to experts in a scrambled order; the last pair gets no expert.
  void make(const std::vector<int>& rows_of_expert, GemmShape shape, DType type = DType::bf16) {
    offsets.assign(1, 0);
    for (const int rows : rows_of_expert) offsets.push_back(offsets.back() + rows);
    pairs.resize(offsets.back());
    std::iota(pairs.begin(), pairs.end(), 0);
    std::sort(pairs.begin(), pairs.end(), [](int x, int y) { return random_bits(1, x) < random_bits(1, y); });
    shape.rows = offsets.back() + 1;
    shape.experts = static_cast<int>(rows_of_expert.size());
    args = {type, shape};
    if (shape.format.four_bit()) {
      use(random_rows(shape, type), RandomCheckpoint::of(shape, type));
    } else {
      use(random_rows(shape, type), random_weights(shape, type));
    }
    args.c = allocate(c_bytes(), 0xff);
    args.offsets = upload(offsets);
    args.sorted_pairs = upload(pairs);
    args.top_k = kTopK;
    args.workspace = workspace_;
    scales_.assign(shape.rows, 1.0F);
  }

  void use(Operand rows, Operand matrices) {
    a = std::move(rows);
    weights = std::move(matrices);
    args.a = upload(a.bytes);
    args.weights = upload(weights.bytes);
    args.weight_scales = upload(weights.scales);
  }

  void use(Operand rows, const Checkpoint& checkpoint) {
    use(std::move(rows), Operand{checkpoint.numbers, {}, {}});
    const CheckpointMatrices linear{.layout = checkpoint.layout,
                                    .rows = checkpoint.rows,
                                    .columns = checkpoint.columns,
                                    .values = upload(checkpoint.values),
                                    .scales = upload(checkpoint.scales),
                                    .scale_type = args.type,
                                    .zero_points = upload(checkpoint.zero_points),
                                    .matrix_scales = upload(checkpoint.matrix_scales),
                                    .first_column = args.shape.k_offset};
    CheckpointMatrices gate = linear;
    gate.first_row = args.shape.n;
    gate.matrix_scales += args.shape.experts;
    use_checkpoint(linear, gate);
  }

  void use_checkpoint(const CheckpointMatrices& linear, const CheckpointMatrices& gate) {
    const PackedWeights layout{args.shape};
    void* values = allocate(args.shape.experts * layout.value_bytes(), 0xff);
    void* scales = allocate(args.shape.experts * layout.scale_bytes(), 0xff);
    EXPECT_EQ(repack({args.type, args.shape, linear, gate, values, scales}, launch), cudaSuccess);
    args.weights = values;
    args.weight_scales = scales;
  }

  // C becomes the fp8 rows of the next GEMM.
  void cast_c(bool power_of_two = false) {
    args.casts_c = true;
    args.c_rows = RowOf::sorted;
    args.c_scaling = {upload(std::vector{kGivenScale}), power_of_two};
    args.c = allocate(c_bytes(), 0xff);
  }

  void scale_pairs() {
    for (std::size_t pair = 0; pair < scales_.size(); ++pair) scales_[pair] = 0.25F * static_cast<float>(1 + pair % 7);
    args.pair_scales = upload(scales_);
  }

  // Each tactic that fits, with the workspace as the one before left it.
  void expect_right_with(const std::vector<ExpertTactic>& tactics) {
    const std::vector<double> expected = right_result();
    for (const ExpertTactic& tactic : tactics) {
      if (expert_tactic_unfit(tactic, args.shape, launch)) continue;
      cudaMemset(args.c, 0xff, c_bytes());
      ASSERT_EQ(multiply(tactic), cudaSuccess) << tactic_name(tactic);
      ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess) << tactic_name(tactic);
      const std::vector<int> wrong = wrong_rows(expected);
      EXPECT_TRUE(wrong.empty()) << tactic_name(tactic) << ", n " << args.shape.n << ", k " << args.shape.k << ": "
                                 << wrong.size() << " rows are wrong, first " << wrong.front();
    }
  }

  void expect_right_on_both_paths() {
    expect_right_with(expert_tactics(args.shape.format));
    const Launch native = std::exchange(launch, launch.portable());
    expect_right_with({choose_expert_tactic(args.shape, launch), StreamingTactic{}});
    launch = native;
  }

  // NaN where C must stay unwritten.
  std::vector<double> right_result() const {
    const GemmShape& shape = args.shape;
    std::vector<double> c(static_cast<std::size_t>(shape.rows) * shape.n, NAN);
    for (int expert = 0; expert < shape.experts; ++expert) {
      for (int position = offsets[expert]; position < offsets[expert + 1]; ++position) {
        double* row = &c[static_cast<std::size_t>(row_of(args.c_rows, position)) * shape.n];
        for (int column = 0; column < shape.n; ++column) row[column] = output(expert, position, column);
      }
    }
    return c;
  }

  std::vector<int> wrong_rows(const std::vector<double>& expected, cudaStream_t stream = nullptr) const {
    std::vector<std::uint8_t> c(c_bytes());
    cudaMemcpyAsync(c.data(), args.c, c_bytes(), cudaMemcpyDeviceToHost, stream);
    cudaStreamSynchronize(stream);
    std::vector<int> rows;
    for (int row = 0; row < args.shape.rows; ++row) {
      const std::span right(&expected[static_cast<std::size_t>(row) * args.shape.n], args.shape.n);
      if (!row_is_right(args, std::span(&c[row * c_pitch()], c_pitch()), right)) rows.push_back(row);
    }
    return rows;
  }

  void* allocate(std::size_t bytes, int fill) {
    void* memory = nullptr;
    EXPECT_EQ(cudaMalloc(&memory, bytes), cudaSuccess);
    cudaMemset(memory, fill, bytes);
    memory_.emplace_back(memory, cudaFree);
    return memory;
  }

  template <typename T>
  T* upload(const std::vector<T>& values) {
    void* memory = allocate(std::max<std::size_t>(values.size() * sizeof(T), 1), 0);
    cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
    return static_cast<T*>(memory);
  }

  Launch launch;
  GroupedGemmArgs args;
  int band = 0;  // if set, each launch computes only so many columns
  Operand a;
  Operand weights;
  std::vector<std::int32_t> offsets;
  std::vector<std::int32_t> pairs;

 private:
  cudaError_t multiply(const ExpertTactic& tactic) const {
    if (band == 0) return expert_gemm(args, tactic, false, launch);
    GroupedGemmArgs part = args;
    part.c_pitch = static_cast<int>(c_pitch());
    cudaError_t error = cudaSuccess;
    for (int first = 0; first < args.shape.n && error == cudaSuccess; first += band) {
      part.first_column = first;
      part.columns = std::min(band, args.shape.n - first);
      part.c = static_cast<std::uint16_t*>(args.c) + first;
      error = expert_gemm(part, tactic, false, launch);
    }
    return error;
  }

  std::size_t c_pitch() const { return args.casts_c ? args.shape.c_row().wide_pitch() : 2 * args.shape.n; }
  std::size_t c_bytes() const { return args.shape.rows * c_pitch(); }
  int row_of(RowOf kind, int position) const {
    return kind == RowOf::sorted ? position : kind == RowOf::pair ? pairs[position] : pairs[position] / kTopK;
  }

  double sum(int expert, int position, std::int64_t column) const {
    const std::int64_t depth = args.shape.k;
    const std::int64_t width = args.shape.weight_columns();
    const bool nk = args.shape.order == WeightOrder::nk;
    const float* row = &a.numbers[row_of(args.a_rows, position) * depth];
    const float* weight = &weights.numbers[expert * width * depth + (nk ? column * depth : column)];
    const std::int64_t stride = nk ? 1 : width;
    double total = 0;
    for (std::int64_t k = 0; k < depth; ++k) total += row[k] * weight[k * stride];
    return total * scales_[pairs[position]];
  }

  double output(int expert, int position, int column) const {
    const double linear = sum(expert, position, column);
    if (args.shape.activation == GemmActivation::relu2) return linear < 0 ? 0 : linear * linear;
    if (!args.shape.gated()) return linear;
    const double gate = sum(expert, position, column + args.shape.n);
    if (args.shape.activation == GemmActivation::swiglu) return linear * gate / (1 + exp(-gate));
    return linear * gate / 2 * (1 + tanh(sqrt(2 / M_PI) * (gate + 0.044715 * gate * gate * gate)));
  }

  std::vector<std::shared_ptr<void>> memory_;
  void* workspace_ = nullptr;
  std::vector<float> scales_;
};

}  // namespace moebench::kernels
