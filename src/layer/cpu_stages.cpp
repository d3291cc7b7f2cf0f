#include "layer/cpu_stages.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "layer/checkpoint.hpp"
#include "layer/weights.hpp"
#include "oracle/number.hpp"

namespace moebench::cpu {
namespace {

void decode(DType dtype, const void* rows, std::int64_t row, std::int64_t width, float* values) {
  for (std::int64_t i = 0; i < width; ++i) values[i] = static_cast<float>(load_number(dtype, rows, row * width + i));
}

float activated(Activation activation, const kernels::GluForm& glu, float linear, float gate) {
  if (activation == Activation::relu2) return linear > 0 ? linear * linear : 0;
  if (activation == Activation::relu) return std::max(linear, 0.0F);
  if (glu.limit > 0) {
    gate = std::min(gate, glu.limit);
    linear = std::clamp(linear, -glu.limit, glu.limit);
  }
  // The tanh form of GELU, as a sigmoid.
  const float argument =
      activation == Activation::swiglu ? glu.alpha * gate : 1.5957691F * gate * (1 + 0.044715F * gate * gate);
  return (linear + glu.linear_offset) * gate * sigmoid(argument);
}

// int4's weights are rounded to the layer's type, as in the kernels.
void decode_four_bits(const WeightSlice& slice, const WeightPointers& weights, std::int64_t packed_row, float* values) {
  const Checkpoint all{slice};
  const std::int64_t expert = packed_row / all.rows();
  const WeightPointers own{static_cast<const char*>(weights.values) + expert * all.value_bytes(),
                           static_cast<const char*>(weights.scales) + expert * all.scale_bytes()};
  const CheckpointRow row = all.of_expert(expert).row(own, packed_row % all.rows());
  const bool rounded = row.format.values == WeightFormat::Values::uint4;
  const int offset = slice.column_offset();
  std::array<float, kCodesPerWord> word{};
  for (int i = 0; i < slice.columns; ++i) {
    const int place = (offset + i) % kCodesPerWord;
    if (i == 0 || place == 0) row.decode((offset + i) / kCodesPerWord, word.data());
    values[i] = rounded ? static_cast<float>(round_to(row.type, word.at(place))) : word.at(place);
  }
}

// One pass over an expert's weights, for the positions in [first, last).
void multiply_pass(const Gemm& gemm, const Groups& groups, std::int64_t expert, std::int64_t first, std::int64_t last) {
  const bool gated = gemm.slice.matrices == 2;
  const std::int64_t depth = gemm.slice.columns;
  const std::int64_t columns = gemm.slice.rows;
  std::vector<float> inputs((last - first) * depth);
  for (std::int64_t position = first; position < last; ++position) {
    const std::int64_t row = gemm.activation != nullptr ? groups.sorted_pairs[position] / groups.top_k : position;
    const void* input = static_cast<const char*>(gemm.input) + row * gemm.input_pitch;
    for (int i = 0; i < depth; ++i) {
      inputs[(position - first) * depth + i] = static_cast<float>(gemm.input_cast.stored_value(gemm.dtype, input, i));
    }
  }
  std::vector<float> linear(depth);
  std::vector<float> gate(gated ? depth : 0);
  for (std::int64_t column = 0; column < columns; ++column) {
    const std::int64_t row = expert * columns * (gated ? 2 : 1) + column;
    decode_weights(gemm.slice, gemm.weights, row, linear.data());
    if (gated) decode_weights(gemm.slice, gemm.weights, row + columns, gate.data());
    for (std::int64_t position = first; position < last; ++position) {
      const float scale = gemm.input_scales != nullptr ? gemm.input_scales[groups.sorted_pairs[position]] : 1;
      const auto dot = [&](const std::vector<float>& weights, std::int64_t weight_row) {
        const double bias = gemm.weights.bias != nullptr ? load_number(gemm.dtype, gemm.weights.bias, weight_row) : 0;
        return scale * std::inner_product(weights.begin(), weights.end(), &inputs[(position - first) * depth], 0.0F) +
               static_cast<float>(bias);
      };
      float value = dot(linear, row);
      if (gemm.activation != nullptr)
        value = activated(*gemm.activation, gemm.glu, value, gated ? dot(gate, row + columns) : 0);
      store_number(gemm.dtype, static_cast<char*>(gemm.output) + position * gemm.output_cast.pitch(), column, value);
    }
  }
}

}  // namespace

void sort(const std::int32_t* ids, std::int64_t rows, const Groups& groups) {
  std::vector<std::vector<std::int32_t>> pairs_of(groups.experts);
  for (std::int32_t pair = 0; pair < rows * groups.top_k; ++pair) {
    groups.positions[pair] = -1;
    if (ids[pair] >= 0) pairs_of[ids[pair]].push_back(pair);
  }
  std::int32_t position = 0;
  for (std::int64_t expert = 0; expert < groups.experts; ++expert) {
    groups.offsets[expert] = position;
    for (const std::int32_t pair : pairs_of[expert]) {
      groups.sorted_pairs[position] = pair;
      groups.positions[pair] = position++;
    }
  }
  groups.offsets[groups.experts] = position;
}

std::string pass_tactic_name(std::int64_t pass_rows) {
  return "rows-" + std::to_string(pass_rows);
}

std::int64_t pass_rows_of(const std::string& tactic) {
  constexpr std::int64_t kDefaultPassRows = 64;
  for (const std::int64_t rows : kPassRows) {
    if (pass_tactic_name(rows) == tactic) return rows;
  }
  return kDefaultPassRows;
}

void cast_rows(DType dtype, const OperandCast& cast, std::int64_t rows, const void* input, int input_pitch,
               void* output, int output_pitch) {
  const kernels::Fp8Row& layout = cast.row;
  std::vector<float> values(layout.columns);
  for (std::int64_t row = 0; row < rows; ++row) {
    decode(dtype, static_cast<const char*>(input) + row * input_pitch, 0, layout.columns, values.data());
    std::vector<float> largest(layout.scales());
    for (int i = 0; i < layout.columns; ++i) {
      largest[layout.scale_of(i)] = std::max(largest[layout.scale_of(i)], std::abs(values[i]));
    }
    char* to = static_cast<char*>(output) + row * output_pitch;
    for (int i = 0; i < layout.columns; ++i) {
      store_number(DType::fp8, to, i, cast.quantized(values[i], largest[layout.scale_of(i)]));
    }
    for (int i = 0; i < layout.scales(); ++i)
      store_number(DType::fp32, to + layout.scales_at(), i, cast.scale(largest[i]));
  }
}

void decode_weights(const WeightSlice& slice, const WeightPointers& weights, std::int64_t packed_row, float* values) {
  if (slice.format().four_bit()) return decode_four_bits(slice, weights, packed_row, values);
  const std::int64_t matrix = packed_row / slice.rows;
  const std::int64_t row = packed_row % slice.rows;
  for (std::int64_t i = 0; i < slice.columns; ++i) {
    const std::int64_t index =
        slice.transposed ? (matrix * slice.columns + i) * slice.rows + row : packed_row * slice.columns + i;
    values[i] = static_cast<float>(load_number(slice.weights.pool.type, weights.values, index));
  }
  const WeightFormat& format = slice.format();
  if (!format.quantized()) return;
  const std::int64_t scale_row =
      matrix * slice.scale_rows() + PooledScales::block_of(row + slice.row_offset(), format.block_rows);
  const float* scales = static_cast<const float*>(weights.scales) + scale_row * slice.scale_columns();
  const int offset = slice.column_offset();
  for (int i = 0; i < slice.columns; ++i) values[i] *= scales[PooledScales::block_of(i + offset, format.block_columns)];
}

Gemm layer_gemm(const LayerWorkload& workload, Stage stage, const Share& share, std::int64_t rows_per_pass) {
  const OperandCast input = input_cast(workload, stage, share);
  return {.dtype = workload.dtype,
          .slice = weight_slice(workload, stage, share),
          .input_cast = input,
          .output_cast = output_cast(workload, stage, share),
          .input_pitch = input.pitch(),
          .activation = stage == Stage::gemm1 ? &workload.layer.activation : nullptr,
          .glu = glu_form(workload.layer),
          .rows_per_pass = rows_per_pass};
}

void multiply(const Gemm& gemm, const Groups& groups) {
  for (std::int64_t expert = 0; expert < groups.experts; ++expert) {
    const std::int64_t end = groups.offsets[expert + 1];
    for (std::int64_t first = groups.offsets[expert]; first < end; first += gemm.rows_per_pass) {
      multiply_pass(gemm, groups, expert, first, std::min(first + gemm.rows_per_pass, end));
    }
  }
  if (!gemm.output_cast.active()) return;
  const int pitch = gemm.output_cast.pitch();
  cast_rows(gemm.dtype, gemm.output_cast, groups.offsets[groups.experts], gemm.output, pitch, gemm.output, pitch);
}

void add_rows(const RowAddition& addition) {
  std::vector<float> row(addition.hidden);
  for (std::int64_t token = 0; token < addition.tokens; ++token) {
    std::vector<float> sums(addition.hidden);
    const auto add = [&](const void* rows, std::int64_t position, const float* weights, std::int64_t index) {
      decode(addition.dtype, rows, position, addition.hidden, row.data());
      const float weight = weights != nullptr ? weights[index] : 1;
      for (std::int64_t column = 0; column < addition.hidden; ++column) sums[column] += weight * row[column];
    };
    for (std::int64_t term = token * addition.terms; term < (token + 1) * addition.terms; ++term) {
      const std::int64_t position = addition.positions != nullptr ? addition.positions[term] : term;
      if (position >= 0) add(addition.rows, position, addition.weights, term);
    }
    if (addition.addend != nullptr) add(addition.addend, token, addition.addend_weights, token);
    for (std::int64_t column = 0; column < addition.hidden; ++column) {
      store_number(addition.dtype, addition.output, token * addition.hidden + column, sums[column]);
    }
  }
}

}  // namespace moebench::cpu
