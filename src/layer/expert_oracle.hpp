// The oracle's experts: two GEMMs and the activation between them, on a row that a team holds.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/gemm/shape.hpp"
#include "layer/cast_oracle.hpp"
#include "model/activation.hpp"

namespace moebench {

// One expert's part in an output row.
struct ExpertTerm {
  std::int64_t input_row = 0;
  std::int32_t expert = -1;  // of the whole layer; -1 for none
  double input_scale = 1;
  double output_scale = 1;
};

MOEBENCH_HOST_DEVICE inline double square(double value) {
  return value * value;
}

// What a variant rounds.
struct Roundings {
  DType type = DType::bf16;
  int partial_sums = 1;      // results that are rounded and then added across ranks
  bool skips_casts = false;  // for the values that unquantised activations would give
  bool own_casts = false;    // even values that it has exactly may round either way in a cast
  int between_parts = 0;     // sums of several ranks' parts that are rounded, for RowOracle::Of::summed_parts

  // The square of the worst error of storing a value.
  MOEBENCH_HOST_DEVICE double of_storing(double value) const { return square(spacing(type, value) / 2); }
  // The same for a value that is stored either before or after it gets its `weight`.
  MOEBENCH_HOST_DEVICE double of_weighted(double value, double weight) const {
    return fmax(of_storing(value), weight == 0 ? 0 : square(weight) * of_storing(value / weight));
  }
  // On such a square, for a rounding that happens exactly once, however many ranks add up. An even spread has a third
  // of that square.
  MOEBENCH_HOST_DEVICE double weight_of_one() const { return 4.0 / 3 / (3 + partial_sums); }
};

// A team's memory for one GEMM after another.
struct OracleScratch {
  Noisy* largest;  // for find_largest
  Noisy* middle;
  Noisy* first_sums;  // kScaledPoolSums each
  Noisy* second_sums;
};

struct PooledMatrix {
  PooledWeights weights;
  const float* pool = nullptr;  // [depth, kPoolRows], in the memory of whoever evaluates; null if it is not used
};

// Lets a GEMM's inputs stand for its accumulation of `width` products in fp32. In fp8 the tensor cores first add each
// 128 products with 14 bits, and 128 cuts at 2^-13 of a partial sum come to about 2^-9.
template <typename Team>
MOEBENCH_HOST_DEVICE void allow_accumulation(std::int64_t width, bool fp8, Noisy* values) {
  const double error = static_cast<double>(width + 8) * 0x1p-25 + (fp8 ? 0x1p-9 : 0);
  for (std::int64_t column = Team::member(); column < width; column += Team::size()) {
    values[column].variance += square(values[column].value * error);
  }
}

struct ExpertOracle {
  Activation activation = Activation::swiglu;
  kernels::GluForm glu;
  PooledMatrix first;
  PooledMatrix second;
  std::int64_t first_column = 0;  // the part of the intermediate width that is computed
  std::int64_t columns = 0;       // 0 if there are no such experts
  OperandCast token_cast;
  OperandCast middle_cast;      // of the computed columns; the first GEMM's output is stored as it says
  bool rounds_weights = false;  // each weight times its scale is rounded to the layer's type before it multiplies

  MOEBENCH_HOST_DEVICE std::int64_t hidden() const { return first.weights.depth; }

  // Makes `values` what a GEMM reads. Unless they are `exact`, each variant has computed its own.
  template <typename Team>
  MOEBENCH_HOST_DEVICE static void take_operand(const Roundings& roundings, const OperandCast& cast, std::int64_t width,
                                                bool exact, Noisy* values, Noisy* largest) {
    allow_accumulation<Team>(width, cast.active(), values);
    if (!cast.active() || roundings.skips_casts) return;
    exact && !roundings.own_casts ? cast_exactly<Team>(cast, values, largest)
                                  : cast_as_noise<Team>(cast, roundings.weight_of_one(), values, largest);
  }

  // Comes first, and leaves `token` free for other use.
  template <typename Team>
  MOEBENCH_HOST_DEVICE void take_token(const Roundings& roundings, bool exact, Noisy* token,
                                       const OracleScratch& scratch) const {
    take_operand<Team>(roundings, token_cast, hidden(), exact, token, scratch.largest);
    allow_rounded_weights<Team>(roundings, hidden(), token);
    multiply_pool<Team>(first.weights.scales, first.pool, 0, hidden(), token, scratch.first_sums);
  }

  // The first GEMM, into scratch.middle.
  template <typename Team>
  MOEBENCH_HOST_DEVICE void activate(const Roundings& roundings, const ExpertTerm& term,
                                     const OracleScratch& scratch) const {
    const bool gated = activation == Activation::swiglu || activation == Activation::geglu;
    for (std::int64_t i = Team::member(); i < columns; i += Team::size()) {
      const std::int64_t row = first_column + i;
      const Noisy linear = pre_activation(roundings, term, row, scratch.first_sums);
      const Noisy gate =
          gated ? pre_activation(roundings, term, second.weights.depth + row, scratch.first_sums) : linear;
      scratch.middle[i] = activated(roundings, linear, gate);
    }
  }

  // Adds the second GEMM of scratch.middle to `output`. In a layer the expert's row is `stored` on its way there.
  template <typename Team>
  MOEBENCH_HOST_DEVICE void add_second(const Roundings& roundings, const ExpertTerm& term, bool stored,
                                       const OracleScratch& scratch, Noisy* output) const {
    allow_rounded_weights<Team>(roundings, columns, scratch.middle);
    multiply_pool<Team>(second.weights.scales, second.pool, first_column, columns, scratch.middle, scratch.second_sums);
    for (std::int64_t column = Team::member(); column < hidden(); column += Team::size()) {
      Noisy part = row_product(second.weights, term.expert, column, scratch.second_sums, term.output_scale);
      if (first_column == 0 && second.weights.biased()) {
        part.value += term.output_scale * second.weights.bias_at(term.expert, column);
        part.variance += square(part.value * unit_roundoff(DType::fp32));
      }
      output[column].value += part.value;
      output[column].variance +=
          part.variance + (stored ? roundings.of_weighted(part.value, term.output_scale) / 4 : 0);
    }
  }

  // Adds both GEMMs of the token to `output`.
  template <typename Team>
  MOEBENCH_HOST_DEVICE void add_expert(const Roundings& roundings, const ExpertTerm& term, const OracleScratch& scratch,
                                       Noisy* output) const {
    activate<Team>(roundings, term, scratch);
    if (middle_cast.active() && !roundings.skips_casts) {
      cast_as_noise<Team>(middle_cast, roundings.weight_of_one(), scratch.middle, scratch.largest);
    }
    add_second<Team>(roundings, term, true, scratch, output);
  }

 private:
  // A relative error in a weight does to a product what the same error in the value that it multiplies would. A group
  // has only 16 different weights, whose errors are not evenly spread: under some scales their mean square is nearly
  // half the worst's, and not a third.
  template <typename Team>
  MOEBENCH_HOST_DEVICE void allow_rounded_weights(const Roundings& roundings, std::int64_t width, Noisy* values) const {
    for (std::int64_t column = Team::member(); rounds_weights && column < width; column += Team::size()) {
      values[column].variance +=
          2 * roundings.weight_of_one() * square(values[column].value * unit_roundoff(roundings.type));
    }
  }

  // A variant may store the product before it adds the bias or the offset, which can cancel most of it.
  MOEBENCH_HOST_DEVICE Noisy pre_activation(const Roundings& roundings, const ExpertTerm& term, std::int64_t row,
                                            const Noisy* sums) const {
    const Noisy product = row_product(first.weights, term.expert, row, sums, term.input_scale);
    if (!first.weights.biased() && glu.linear_offset == 0) return product;
    return {product.value + first.weights.bias_at(term.expert, row),
            product.variance + roundings.weight_of_one() * roundings.of_storing(product.value)};
  }

  MOEBENCH_HOST_DEVICE Noisy activated(const Roundings& roundings, Noisy linear, Noisy gate) const {
    if (activation == Activation::relu)
      return {fmax(linear.value, 0.0), roundings.of_storing(linear.value) + linear.variance};
    if (activation != Activation::relu2) {
      const double limit = glu.limit > 0 ? glu.limit : HUGE_VAL;
      gate.value = fmin(gate.value, limit);
      linear.value = OperandCast::saturated(linear.value, limit) + glu.linear_offset;
    }
    // No activation exceeds its argument, and none has a slope much above 1.
    const double passed_on =
        (square(gate.value) + gate.variance) * linear.variance + square(linear.value) * gate.variance;
    return {linear.value * gating(gate.value), roundings.of_storing(linear.value * gate.value) + passed_on};
  }

  MOEBENCH_HOST_DEVICE double gating(double gate) const {
    if (activation == Activation::relu2) return fmax(gate, 0.0);
    if (activation == Activation::swiglu) return gate / (1 + exp(-glu.alpha * gate));
    return gate / 2 * (1 + tanh(0.7978845608028654 * (gate + 0.044715 * gate * gate * gate)));
  }
};

}  // namespace moebench
