#include "layer/row_checker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "layer/block.hpp"
#include "layer/dense_weights.hpp"

#if MOEBENCH_HAS_CUDA
#include "layer/gpu/gpu_oracle.hpp"
#endif

namespace moebench {
namespace {

std::vector<float> transposed_pool(const PooledWeights& weights) {
  std::vector<float> pool(weights.depth * kPoolRows);
  for (std::int64_t i = 0; i < std::ssize(pool); ++i) {
    pool[i] = static_cast<float>(weights.pool_value(static_cast<int>(i % kPoolRows), i / kPoolRows));
  }
  return pool;
}

// Without its pools.
ExpertOracle expert_oracle(const LayerWorkload& workload, const Share& share) {
  return {.activation = workload.layer.activation,
          .glu = glu_form(workload.layer),
          .first = {first_weights(workload)},
          .second = {second_weights(workload)},
          .first_column = share.first_column,
          .columns = share.columns,
          .token_cast = input_cast(workload, Stage::gemm1, share),
          .middle_cast = input_cast(workload, Stage::gemm2, share)};
}

}  // namespace

Verdict describe_row(const std::string& name, DType type, std::int64_t row, const RowVerdict& verdict) {
  if (verdict.wrong_column < 0) return {{}, {}, verdict.max_error};
  const bool overflow = type == DType::fp16 && !std::isfinite(verdict.found);
  return {
      fmt::format("{}{}[{}, {}] is {:.6g}, expected {:.6g} within {:.3g}{}", verdict.wrong_scale ? "the scale of " : "",
                  name, row, verdict.wrong_column, verdict.found, verdict.expected.value, verdict.expected.tolerance,
                  overflow ? "; if a value on the way overflowed fp16, try --dtype bf16" : ""),
      {row, verdict.wrong_column},
      verdict.max_error};
}

RowChecker::RowChecker(Device& device, const LayerWorkload& workload, RowOracle::Of of, const Share& share,
                       int partial_sums)
    : device_(&device), random_(workload.seed) {
  oracle_.of = of;
  oracle_.roundings.partial_sums = partial_sums;
  oracle_.routed = expert_oracle(workload, share);
  if (share.columns == 0) return;
  const bool summed = of == RowOracle::Of::summed_parts;
  oracle_.terms_per_row = of == RowOracle::Of::layer || summed ? static_cast<int>(workload.layer.top_k) : 1;
  if (of != RowOracle::Of::second_gemm && !summed) make_pool(oracle_.routed.first);
  if (of != RowOracle::Of::first_gemm) make_pool(oracle_.routed.second);
}

RowChecker::RowChecker(Device& device, const LayerWorkload& workload, const std::vector<Stage>& dense,
                       const Share& share, int partial_sums)
    : RowChecker(device, expert_workload(workload), RowOracle::Of::layer, share, partial_sums) {
  for (const Stage stage : dense) {
    if (stage == Stage::down || stage == Stage::up) {
      PooledMatrix& matrix = stage == Stage::down ? oracle_.down : oracle_.up;
      matrix.weights = dense_slice(workload, stage).weights;
      make_pool(matrix);
    }
    if (stage == Stage::up && workload.layer.latent.norm) {
      oracle_.norm = norm_weights(workload);
      oracle_.norm_epsilon = kNormEpsilon;
    }
    if (stage != Stage::shared) continue;
    const LayerWorkload shared = shared_workload(workload, 0);
    oracle_.shared =
        expert_oracle(shared, workload.shard ? shared.share(0) : share_of(shared.layer, Parallel::none, 0, 1));
    make_pool(oracle_.shared.first);
    make_pool(oracle_.shared.second);
    ++oracle_.terms_per_row;
  }
}

RowChecker::RowChecker(Device& device, const WeightSlice& weights, const OperandCast& cast)
    : device_(&device), random_(weights.weights.pool.key) {
  oracle_.of = RowOracle::Of::plain_gemm;
  oracle_.routed = {
      .first = {weights.weights}, .first_column = weights.first_row, .columns = weights.rows, .token_cast = cast};
  make_pool(oracle_.routed.first);
}

void RowChecker::make_pool(PooledMatrix& matrix) {
  matrix.pool = pools_.emplace_back(std::make_shared<std::vector<float>>(transposed_pool(matrix.weights)))->data();
}

double RowChecker::memory_bytes(const LayerWorkload& workload) {
  const Layer& layer = workload.layer;
  return memory_bytes(workload.tokens * layer.top_k, layer.hidden + layer.latent.model_hidden,
                      layer.intermediate + layer.shared.intermediate);
}

double RowChecker::memory_bytes(std::int64_t pairs, std::int64_t hidden, std::int64_t columns) {
  const auto terms = static_cast<double>(pairs);
  const auto widths = static_cast<double>(2 * hidden + columns);
  return std::min<double>(kOracleScratchBytes, terms * (widths + 2 * kScaledPoolSums) * sizeof(Noisy)) +
         terms * sizeof(ExpertTerm) + widths * kPoolRows * sizeof(float);
}

void RowChecker::expect(const Source& input, std::vector<ExpertTerm> terms, std::vector<std::int64_t> edges) {
  oracle_.input = input;
  oracle_.roundings.type = input.type;
  terms_ = std::move(terms);
  edges_ = std::move(edges);
}

void RowChecker::expect(std::vector<SummedPart> parts, std::vector<ExpertTerm> terms) {
  parts_ = std::move(parts);
  expect(parts_.front().input, std::move(terms));
}

Verdict RowChecker::check(const std::string& name, const Matrix& output, Expansion expansion) {
  if (rows() == 0) return {};
  for (ExpertOracle* experts : {&oracle_.routed, &oracle_.shared}) {
    const WeightFormat& format = experts->first.weights.scales.format;
    experts->rounds_weights = format.values == WeightFormat::Values::uint4 ||
                              (format.matrix_scale && expansion == Expansion::in_memory) ||
                              (rounds_all_weights_ && (format.matrix_scale || format.fp8()));
  }
  Verdict verdict;
#if MOEBENCH_HAS_CUDA
  if (device_->is_gpu()) {
    const BlockVerdict whole = GpuOracle(*device_, host_oracle(), rows()).check(output);
    verdict = describe_row(name, oracle_.input.type, whole.row, whole.verdict);
  }
#endif
  const std::vector<std::int64_t> sample = host_rows();
  for (const std::int64_t row : sample) {
    if (verdict.ok()) verdict &= check_on_host(name, output, row);
  }
  const auto casts = [](const ExpertOracle& experts) { return experts.columns > 0 && experts.token_cast.active(); };
  if (verdict.ok() && (casts(oracle_.routed) || casts(oracle_.shared)))
    verdict.quantization_error = quantization_error(output, sample);
  return verdict;
}

RowChecker RowChecker::allowing(const ExtraRoundings& extra) const {
  RowChecker wider = *this;
  if (extra.expert_sums) wider.oracle_.roundings.partial_sums += oracle_.terms_per_row;
  wider.oracle_.roundings.own_casts = extra.own_casts;
  wider.oracle_.roundings.skips_casts = extra.skips_casts;
  wider.oracle_.roundings.between_parts = extra.between_parts;
  wider.rounds_all_weights_ = extra.weights;
  return wider;
}

std::vector<std::int64_t> RowChecker::host_rows() {
  constexpr std::int64_t kMultiplications = 4'000'000;
  const std::int64_t per_row = (oracle_.routed.hidden() + oracle_.routed.columns) * kPoolRows * oracle_.terms_per_row *
                               std::max<std::int64_t>(std::ssize(parts_), 1);
  const std::int64_t affordable = std::clamp<std::int64_t>(kMultiplications / per_row, 3, 256);
  if (!device_->is_gpu() || rows() <= affordable) {
    std::vector<std::int64_t> all(rows());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  std::vector<std::int64_t> chosen{0, rows() - 1};
  random_.shuffle(edges_);
  chosen.insert(chosen.end(), edges_.begin(), edges_.begin() + std::min(std::ssize(edges_), (affordable - 2) / 2));
  while (std::ssize(chosen) < affordable) chosen.push_back(random_.below(rows()));
  return chosen;
}

std::vector<std::uint16_t> RowChecker::download_row(const Matrix& output, std::int64_t row) const {
  std::vector<std::uint16_t> found(output.columns);
  device_->download(found.data(), output.address(row, 0), output.columns * size_of(output.type));
  return found;
}

Verdict RowChecker::check_on_host(const std::string& name, const Matrix& output, std::int64_t row) const {
  const RowOracle oracle = host_oracle();
  std::vector<Noisy> scratch(oracle.scratch_size());
  return describe_row(name, oracle_.input.type, row,
                      oracle.check<HostTeam>(row, download_row(output, row).data(), scratch.data()));
}

double RowChecker::quantization_error(const Matrix& output, const std::vector<std::int64_t>& sample) const {
  RowOracle oracle = host_oracle();
  oracle.roundings.skips_casts = true;
  std::vector<Noisy> scratch(oracle.scratch_size());
  std::vector<float> unquantized(oracle.output_width());
  double errors = 0;
  double squares = 0;
  for (const std::int64_t row : sample) {
    const std::vector<std::uint16_t> found = download_row(output, row);
    oracle.write<HostTeam>(row, unquantized.data(), scratch.data());
    for (std::int64_t column = 0; column < std::ssize(unquantized); ++column) {
      errors += std::pow(oracle.stored_value(found.data(), column) - unquantized[column], 2);
      squares += std::pow(unquantized[column], 2);
    }
  }
  return squares > 0 ? std::sqrt(errors / squares) : 0;
}

std::vector<float> RowChecker::expected_values() const {
  const RowOracle oracle = host_oracle();
#if MOEBENCH_HAS_CUDA
  if (device_->is_gpu() && rows() > 0) return GpuOracle(*device_, oracle, rows()).values();
#endif
  std::vector<float> values(rows() * oracle.output_width());
  std::vector<Noisy> scratch(oracle.scratch_size());
  for (std::int64_t row = 0; row < rows(); ++row) {
    oracle.write<HostTeam>(row, values.data() + row * oracle.output_width(), scratch.data());
  }
  return values;
}

RowOracle RowChecker::host_oracle() const {
  RowOracle oracle = oracle_;
  oracle.terms = terms_.data();
  oracle.parts = parts_.empty() ? nullptr : parts_.data();
  oracle.part_count = static_cast<int>(parts_.size());
  return oracle;
}

}  // namespace moebench
