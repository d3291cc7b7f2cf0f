// The right value of a row of the layer's output, or of a GEMM's, in double precision, and how far a result may
// lie from it. The same code runs on the host for a sample of rows and on the GPU, a block to a row, for all of them.
#pragma once

#include <cmath>
#include <cstdint>

#include "layer/expert_oracle.hpp"
#include "oracle/row_scan.hpp"

namespace moebench {

// The most scratch memory that the GPU's teams take together.
constexpr std::int64_t kOracleScratchBytes = std::int64_t{128} << 20;

struct RowVerdict {
  std::int64_t wrong_column = -1;
  double found = 0;
  Expected expected;
  double max_error = 0;
  bool wrong_scale = false;  // `found` and `expected` are of that column's fp8 scale
};

// One rank's columns of the intermediate width, and its own rows of them.
struct SummedPart {
  Source input;
  std::int64_t first_column = 0;
  OperandCast cast;  // which also has the number of columns
};

struct RowOracle {
  // A plain GEMM is the first one without an activation, and has no second weights. A layer is those of these that it
  // has, in this order: `down`, the routed experts, the norm, `up`, and then the shared experts' rows added.
  // `summed_parts` is the second GEMM and the weighted sum of each of `parts`, added up.
  enum class Of : std::uint8_t { first_gemm, second_gemm, layer, plain_gemm, summed_parts };

  Of of = Of::layer;
  Source input;  // rows of input_width()
  Roundings roundings;
  ExpertOracle routed;
  ExpertOracle shared;
  PooledMatrix down;
  PooledMatrix up;
  Source norm = {0, DType::bf16, 0};  // the weights of an RMSNorm; its scale is 0 where there is none
  double norm_epsilon = 0;
  // In the memory of whoever evaluates. A row's last term is that of the shared experts, if there are any.
  const ExpertTerm* terms = nullptr;
  int terms_per_row = 1;
  const SummedPart* parts = nullptr;  // in that memory too
  int part_count = 0;

  template <typename Visit>
  void for_each_matrix(Visit&& visit) {
    for (PooledMatrix* matrix : {&routed.first, &routed.second, &shared.first, &shared.second, &down, &up})
      visit(*matrix);
  }

  MOEBENCH_HOST_DEVICE std::int64_t input_width() const {
    if (of == Of::second_gemm) return routed.columns;
    return down.pool != nullptr ? down.weights.depth : routed.hidden();
  }
  MOEBENCH_HOST_DEVICE std::int64_t output_width() const {
    if (of == Of::first_gemm || of == Of::plain_gemm) return routed.columns;
    return up.pool != nullptr ? up.weights.rows : routed.hidden();
  }
  // Noisy values that a team needs.
  MOEBENCH_HOST_DEVICE std::int64_t scratch_size() const {
    return 2 * widest_row() + widest_middle() + 2 * kScaledPoolSums + most_cast_blocks(widest_row() + widest_middle());
  }
  MOEBENCH_HOST_DEVICE bool output_is_cast() const { return of == Of::first_gemm && routed.middle_cast.active(); }
  MOEBENCH_HOST_DEVICE double stored_value(const void* output_row, std::int64_t column) const {
    return output_is_cast() ? routed.middle_cast.stored_value(input.type, output_row, static_cast<int>(column))
                            : load_number(input.type, output_row, column);
  }

  // Compares `found`, output row `row`, with the oracle. Each member returns the verdict on its own columns.
  template <typename Team>
  MOEBENCH_HOST_DEVICE RowVerdict check(std::int64_t row, const void* found, Noisy* scratch) const {
    const Noisy* exact = evaluate<Team>(terms + row * terms_per_row, scratch);
    Noisy* largest = scratch;
    if (output_is_cast()) find_largest<Team>(routed.middle_cast.row, exact, largest);
    RowVerdict verdict;
    for (int column = Team::member(); column < output_width(); column += Team::size()) {
      Expected expected = with_tolerance(exact[column]);
      if (output_is_cast()) {
        const double scale = routed.middle_cast.stored_scale(found, column);
        const Expected right =
            expected_scale(routed.middle_cast, with_tolerance(largest[routed.middle_cast.row.scale_of(column)]), scale);
        if (!(fabs(scale - right.value) <= right.tolerance)) return {column, scale, right, verdict.max_error, true};
        expected = after_cast(expected, scale);
      }
      const double value = stored_value(found, column);
      const double error = fabs(value - expected.value);
      if (!(error <= expected.tolerance)) return {column, value, expected, verdict.max_error};
      verdict.max_error = fmax(verdict.max_error, error);
    }
    return verdict;
  }

  // Writes the right values of output row `row`.
  template <typename Team>
  MOEBENCH_HOST_DEVICE void write(std::int64_t row, float* values, Noisy* scratch) const {
    const Noisy* exact = evaluate<Team>(terms + row * terms_per_row, scratch);
    for (std::int64_t column = Team::member(); column < output_width(); column += Team::size()) {
      values[column] = static_cast<float>(exact[column].value);
    }
  }

 private:
  // Errors of independent roundings add like noise. `variance` counts one rounding at its worst for each value that a
  // variant stores; a variant may round three times on the way there, and a typical error is under half the worst.
  MOEBENCH_HOST_DEVICE Expected with_tolerance(const Noisy& exact) const {
    constexpr double kDeviations = 6;
    const double noise = kDeviations * sqrt(exact.variance * (3 + roundings.partial_sums) / 4);
    return {exact.value, noise + spacing(input.type, fabs(exact.value) + noise) / 2};
  }

  MOEBENCH_HOST_DEVICE static std::int64_t larger(std::int64_t a, std::int64_t b) { return a > b ? a : b; }
  MOEBENCH_HOST_DEVICE std::int64_t widest_row() const {
    return larger(routed.hidden(), larger(down.weights.depth, up.weights.rows));
  }
  MOEBENCH_HOST_DEVICE std::int64_t widest_middle() const { return larger(routed.columns, shared.columns); }

  template <typename Team>
  MOEBENCH_HOST_DEVICE const Noisy* evaluate(const ExpertTerm* row_terms, Noisy* memory) const {
    Noisy* token = memory + most_cast_blocks(widest_row() + widest_middle());
    Noisy* values = token + widest_row();
    Noisy* middle = values + widest_row();
    const OracleScratch scratch{memory, middle, middle + widest_middle(), middle + widest_middle() + kScaledPoolSums};
    const ExpertTerm& term = *row_terms;
    Team::barrier();
    if (of == Of::summed_parts) {
      sum_parts<Team>(row_terms, scratch, token, values);
      return values;
    }
    read_input<Team>(term.input_row, of == Of::second_gemm ? middle : values);
    if (of == Of::layer) {
      evaluate_layer<Team>(row_terms, scratch, token, values);
      return values;
    }
    if (of == Of::second_gemm) {
      ExpertOracle::take_operand<Team>(roundings, routed.middle_cast, routed.columns, true, middle, scratch.largest);
    } else {
      routed.take_token<Team>(roundings, true, values, scratch);
    }
    Noisy* output = of == Of::second_gemm ? values : middle;
    clear<Team>(output_width(), output);
    if (term.expert < 0) return output;
    if (of == Of::first_gemm) routed.activate<Team>(roundings, term, scratch);
    if (of == Of::second_gemm) routed.add_second<Team>(roundings, term, false, scratch, values);
    for (std::int64_t i = Team::member(); of == Of::plain_gemm && i < routed.columns; i += Team::size()) {
      middle[i] =
          row_product(routed.first.weights, term.expert, routed.first_column + i, scratch.first_sums, term.input_scale);
    }
    return output;
  }

  // Each step replaces `values`, and first allows for the rounding with which the step before has stored them.
  template <typename Team>
  MOEBENCH_HOST_DEVICE void evaluate_layer(const ExpertTerm* row_terms, const OracleScratch& scratch, Noisy* token,
                                           Noisy* values) const {
    bool exact = true;
    const auto take = [&](std::int64_t width) {
      for (std::int64_t column = Team::member(); !exact && column < width; column += Team::size()) {
        values[column].variance += roundings.of_storing(values[column].value) / 3;
      }
      const bool was_exact = exact;
      exact = false;
      return was_exact;
    };
    const int routed_terms = terms_per_row - (shared.columns > 0 ? 1 : 0);
    if (down.pool != nullptr) {
      take(input_width());
      project<Team>(down, scratch, values);
    }
    if (routed.columns > 0) {
      routed.take_token<Team>(roundings, take(routed.hidden()), values, scratch);
      clear<Team>(routed.hidden(), values);
      for (const ExpertTerm* term = row_terms; term != row_terms + routed_terms; ++term) {
        if (term->expert >= 0) routed.add_expert<Team>(roundings, *term, scratch, values);
      }
    }
    if (norm.scale != 0) {
      take(routed.hidden());
      normalize<Team>(scratch, values);
    }
    if (up.pool != nullptr) {
      take(routed.hidden());
      project<Team>(up, scratch, values);
    }
    if (shared.columns == 0) return;
    take(output_width());
    read_input<Team>(row_terms->input_row, token);
    shared.take_token<Team>(roundings, true, token, scratch);
    shared.add_expert<Team>(roundings, row_terms[routed_terms], scratch, values);
  }

  // A part stores each expert's row and then their sum. A sum of several parts is as large as all of them together, or
  // as the root of their squares where they cancel.
  template <typename Team>
  MOEBENCH_HOST_DEVICE void sum_parts(const ExpertTerm* row_terms, const OracleScratch& scratch, Noisy* own,
                                      Noisy* values) const {
    const std::int64_t width = routed.hidden();
    clear<Team>(width, values);
    for (const SummedPart* part = parts; part != parts + part_count; ++part) {
      ExpertOracle experts = routed;
      experts.first_column = part->first_column;
      experts.columns = part->cast.row.columns;
      clear<Team>(width, own);
      for (const ExpertTerm* term = row_terms; term != row_terms + terms_per_row; ++term) {
        for (std::int64_t column = Team::member(); column < experts.columns; column += Team::size()) {
          scratch.middle[column] = {part->input.at(term->input_row * experts.columns + column)};
        }
        ExpertOracle::take_operand<Team>(roundings, part->cast, experts.columns, true, scratch.middle, scratch.largest);
        experts.add_second<Team>(roundings, *term, true, scratch, own);
      }
      for (std::int64_t column = Team::member(); column < width; column += Team::size()) {
        values[column].add(1, own[column]);
        values[column].variance += (1 + roundings.between_parts) * roundings.of_storing(own[column].value) / 3;
      }
    }
    for (std::int64_t column = Team::member(); column < width; column += Team::size()) {
      values[column].variance += roundings.between_parts * roundings.of_storing(values[column].value) / 3;
    }
  }

  template <typename Team>
  MOEBENCH_HOST_DEVICE void read_input(std::int64_t row, Noisy* values) const {
    for (std::int64_t column = Team::member(); column < input_width(); column += Team::size()) {
      values[column] = {input.at(row * input_width() + column)};
    }
  }

  template <typename Team>
  MOEBENCH_HOST_DEVICE static void clear(std::int64_t width, Noisy* values) {
    for (std::int64_t column = Team::member(); column < width; column += Team::size()) values[column] = {};
  }

  template <typename Team>
  MOEBENCH_HOST_DEVICE static void project(const PooledMatrix& matrix, const OracleScratch& scratch, Noisy* values) {
    const PooledWeights& weights = matrix.weights;
    allow_accumulation<Team>(weights.depth, false, values);
    multiply_pool<Team>(weights.scales, matrix.pool, 0, weights.depth, values, scratch.first_sums);
    for (std::int64_t row = Team::member(); row < weights.rows; row += Team::size()) {
      values[row] = row_product(weights, 0, row, scratch.first_sums, 1);
    }
  }

  // The errors of a row also change its length, and so all of its values alike.
  template <typename Team>
  MOEBENCH_HOST_DEVICE void normalize(const OracleScratch& scratch, Noisy* values) const {
    const std::int64_t width = routed.hidden();
    Noisy own;
    for (std::int64_t column = Team::member(); column < width; column += Team::size()) {
      own.add(values[column].value, values[column]);
    }
    Team::barrier();
    scratch.first_sums[Team::member()] = own;
    Team::barrier();
    Noisy squares{norm_epsilon * static_cast<double>(width)};
    for (int member = 0; member < Team::size(); ++member) squares.add(1, scratch.first_sums[member]);
    for (std::int64_t column = Team::member(); column < width; column += Team::size()) {
      Noisy& value = values[column];
      const double factor = norm.at(column) * sqrt(static_cast<double>(width) / squares.value);
      value = {factor * value.value,
               square(factor) * (value.variance + square(value.value / squares.value) * squares.variance)};
    }
  }
};

}  // namespace moebench
