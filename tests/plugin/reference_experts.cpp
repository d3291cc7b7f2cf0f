// The layer and the grouped GEMMs.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tests/plugin/reference.hpp"

namespace moebench::reference {
namespace {

// The columns that share a scale; 0 for all.
std::int64_t block_columns(const std::string& quant) {
  if (quant.starts_with("int4")) return std::stoi(quant.substr(quant.find('g') + 1));
  return quant == "fp8-block" ? 128 : quant == "mxfp4" ? 32 : quant == "nvfp4" ? 16 : 0;
}

// The weights of one GEMM. A shard begins `row_offset` or `column_offset` into a block.
struct Matrices {
  Matrices(const Call& of, const std::string& name, std::string format, std::int64_t matrix_count,
           std::int64_t row_start, std::int64_t column_start)
      : call(of),
        quant(std::move(format)),
        matrices(matrix_count),
        row_offset(row_start),
        column_offset(column_start),
        transposed(of.text("weights") == "kn"),
        values(of.c, name),
        scales(of.c, name + "_scales"),
        zero_points(of.c, name + "_zero_points"),
        global_scales(of.c, name + "_global_scales"),
        bias(of.c, name + "_bias") {}

  std::int64_t rows() const { return values.size(transposed ? -1 : -2); }

  Values times(std::int64_t expert, const Values& x) const {
    Values y(rows());
    for (std::int64_t row = 0; row < rows(); ++row) {
      const Values weights = decode(expert, row, std::ssize(x));
      y[row] = std::inner_product(x.begin(), x.end(), weights.begin(), 0.0);
    }
    return y;
  }

  Values plus_bias(std::int64_t expert, Values y) const {
    for (std::int64_t row = 0; bias && row < rows(); ++row) y[row] += bias[expert * rows() + row];
    return y;
  }

  Values decode(std::int64_t expert, std::int64_t row, std::int64_t width) const {
    constexpr std::array kE2m1{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
    const bool nibbles = values.type().ends_with("x2");
    const bool e2m1 = values.type() == "e2m1x2";
    const bool rounds = call.makes(MOEBENCH_ROUNDS_WEIGHTS);
    const std::int64_t block = block_columns(quant);
    const std::int64_t matrix = row / (rows() / matrices);
    const std::int64_t start = (expert * rows() + row) * values.size(-1) * (nibbles ? 2 : 1);
    const std::int64_t first_scale = scales ? (expert * scales.size(1) + scale_row(row)) * scales.size(2) : 0;
    Values weights(width);
    for (std::int64_t i = 0; i < width; ++i) {
      double weight =
          values[transposed ? (expert * width + i) * rows() + row : start + i + (nibbles ? column_offset : 0)];
      const std::int64_t scale = first_scale + (block == 0 ? 0 : (i + column_offset) / block);
      if (e2m1) weight = kE2m1.at(static_cast<int>(weight) % 8) * (weight < 8 ? 1 : -1);
      if (nibbles && !e2m1) weight -= zero_points ? zero_points[scale] : 8;
      if (scales) weight *= scales[scale];
      if (global_scales) weight *= global_scales[expert * matrices + matrix];
      weights[i] = rounds ? call.rounded(weight) : weight;
    }
    return weights;
  }

  std::int64_t scale_row(std::int64_t row) const {
    const std::int64_t each = rows() / matrices;
    if (quant == "fp8-tensor") return row / each;
    return quant == "fp8-block" ? row / each * (scales.size(1) / matrices) + (row % each + row_offset) / 128 : row;
  }

  Call call;
  std::string quant;
  std::int64_t matrices, row_offset, column_offset;
  bool transposed;
  Array values, scales, zero_points, global_scales, bias;
};

Matrices dense_matrix(const Call& call, const std::string& name) {
  return {call, name, "", 1, 0, 0};
}

void add_scaled(Values& sum, double factor, const Values& term) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * term.at(i);
}

Values scaled(double factor, Values row) {
  for (double& value : row) value *= factor;
  return row;
}

Values all_rounded(const Call& call, Values row) {
  for (double& value : row) value = call.rounded(value);
  return row;
}

double logistic(double value) {
  return 1 / (1 + std::exp(-value));
}

Values without_scales(const Values& values, const Values& scales, const std::string& quant, std::int64_t offset) {
  Values row = values;
  for (std::size_t i = 0; i < row.size(); ++i) row[i] *= scales.at(quant == "fp8-block" ? (i + offset) / 128 : 0);
  return row;
}

// The routed experts, or with the prefix "shared_" the shared ones.
struct Mlps {
  Mlps(const Call& of, const std::string& prefix)
      : call(of),
        quant(of.text((prefix + "quant").c_str())),
        offset(of.whole((prefix + "block_offset").c_str())),
        gated(of.text("activation").ends_with("glu")),
        first(of, prefix + "w1", quant, gated ? 2 : 1, offset, 0),
        second(of, prefix + "w2", quant, 1, 0, offset) {}

  CastRow cast(const Values& row, bool middle) const {
    const double given = quant == "fp8-tensor" ? call.number(middle ? "middle_scale" : "x_scale") : 0;
    return cast_row(row, block_columns(quant), middle ? offset : 0, given, call.number("ue8m0_scales") != 0,
                    call.makes(MOEBENCH_ROUNDS_OWN_CAST));
  }

  Values operand(const Values& row, bool middle) const {
    if (!quant.starts_with("fp8") || call.makes(MOEBENCH_ROUNDS_NO_CAST)) return row;
    const CastRow fp8 = cast(row, middle);
    return without_scales(fp8.values, fp8.scales, quant, middle ? offset : 0);
  }

  Values activated(std::int64_t expert, const Values& x, double input_weight) const {
    const Values h = first.plus_bias(expert, scaled(input_weight, first.times(expert, x)));
    const std::string activation = call.text("activation");
    const double limit = call.number("glu_limit") > 0 ? call.number("glu_limit") : HUGE_VAL;
    const double alpha = call.number("glu_alpha");
    const double linear_offset = call.number("glu_linear_offset");
    const std::size_t width = h.size() / first.matrices;
    const std::size_t gates = call.has(Habits::Fault::linear_rows_first) ? width : 0;
    Values middle(width);
    for (std::size_t i = 0; i < width; ++i) {
      if (!gated) {
        middle[i] = std::pow(std::max(h[i], 0.0), activation == "relu2" ? 2 : 1);
        continue;
      }
      const double gate = std::min(h[gates + i], limit);
      const double inner =
          activation == "swiglu" ? alpha * gate : 1.5957691216 * (gate + 0.044715 * gate * gate * gate);
      middle[i] = gate * logistic(inner) * (std::clamp(h[width - gates + i], -limit, limit) + linear_offset);
    }
    return all_rounded(call, middle);
  }

  Values apply(std::int64_t expert, const Values& x, double input_weight = 1) const {
    return second.plus_bias(expert,
                            second.times(expert, operand(activated(expert, operand(x, false), input_weight), true)));
  }

  Call call;
  std::string quant;
  std::int64_t offset;
  bool gated;
  Matrices first, second;
};

// Best first.
std::vector<std::int64_t> ranked(const Values& scores) {
  std::vector<std::int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) { return scores[a] > scores[b]; });
  return order;
}

Values scores_of(const std::string& router, Values logits) {
  for (double& logit : logits) {
    logit = router == "softmax"         ? std::exp(logit)
            : router == "sqrt_softplus" ? std::sqrt(std::log1p(std::exp(logit)))
                                        : logistic(logit);
  }
  return scaled(router == "softmax" ? 1 / std::accumulate(logits.begin(), logits.end(), 0.0) : 1, logits);
}

// Appends top_k ids and then as many weights.
void route_token(const Call& call, const Values& logits, Values& token) {
  const Values scores = scores_of(call.text("router"), logits);
  Values choice = scores;
  if (const Array bias = call.array("choice_bias")) add_scaled(choice, 1, bias.values);
  const std::int64_t size = std::ssize(choice) / call.whole("groups");
  Values group_scores;
  for (auto first = choice.begin(); first != choice.end(); first += size) {
    Values group(first, first + size);
    std::ranges::sort(group, std::greater());
    group_scores.push_back(std::accumulate(group.begin(), group.begin() + call.whole("group_scores"), 0.0));
  }
  const std::vector<std::int64_t> groups = ranked(group_scores);
  for (std::size_t i = call.whole("top_groups"); i < groups.size(); ++i) {
    std::fill_n(choice.begin() + groups[i] * size, size, -HUGE_VAL);
  }
  std::vector<std::int64_t> ids = ranked(choice);
  ids.resize(call.whole("top_k"));
  double total = 0;
  for (const std::int64_t id : ids) total += scores[id];
  token.insert(token.end(), ids.begin(), ids.end());
  for (const std::int64_t id : ids) {
    token.push_back(scores[id] * call.number("router_scale") / (call.number("renormalize") != 0 ? total : 1));
  }
}

// For each of this rank's tokens: its ids, its weights, and the row that the routed experts get.
Values routed_tokens(const Call& call, const Array& x) {
  const Array ids = call.array("topk_ids");
  const Array weights = call.array("topk_weights");
  const Matrices router = dense_matrix(call, "router_w");
  const Matrices down = dense_matrix(call, "down_w");
  const Array given_logits = call.array(router.values ? "logit_offsets" : "logits");
  const Array logit_bias = call.array("logit_bias");
  Values tokens;
  const auto append = [&](const Values& more) { tokens.insert(tokens.end(), more.begin(), more.end()); };
  for (std::int64_t token = 0; token < x.size(0); ++token) {
    if (ids) {
      append(ids.row(token));
      append(weights.row(token));
    } else {
      Values logits = given_logits.row(token);
      if (router.values) add_scaled(logits, 1, router.times(0, x.row(token)));
      if (logit_bias) add_scaled(logits, 1, logit_bias.values);
      route_token(call, logits, tokens);
    }
    append(down.values ? all_rounded(call, down.times(0, x.row(token))) : x.row(token));
  }
  return tokens;
}

// What this rank's experts add to each of `tokens`.
Values own_part(const Call& call, const Mlps& experts, const Values& tokens) {
  const std::int64_t top_k = call.whole("top_k");
  const std::int64_t hidden = call.whole("hidden");
  const bool on_input = call.number("weights_on_input") != 0;
  Values sums;
  for (auto token = tokens.begin(); token != tokens.end(); token += 2 * top_k + hidden) {
    Values sum(hidden);
    for (std::int64_t j = 0; j < top_k; ++j) {
      const std::int64_t expert = static_cast<std::int64_t>(token[j]) - call.whole("first_expert");
      if (token[j] < 0 || expert < 0 || expert >= call.whole("local_experts")) continue;
      const double weight = token[top_k + j];
      const Values x(token + 2 * top_k, token + 2 * top_k + hidden);
      add_scaled(sum, on_input ? 1 : weight, experts.apply(expert, x, on_input ? weight : 1));
      if (call.makes(MOEBENCH_ROUNDS_PARTIAL_SUMS)) sum = all_rounded(call, sum);
    }
    sums.insert(sums.end(), sum.begin(), sum.end());
  }
  return sums;
}

Values sum_of_ranks(const Call& call, const Values& mine) {
  Values sum(mine.size());
  for (const Values& part : call.gather(mine)) add_scaled(sum, 1, part);
  return sum;
}

Values routed_sums(const Call& call, const Array& x) {
  const Mlps experts(call, "");
  const Values tokens = routed_tokens(call, x);
  if (call.text("parallel") != "ep") return sum_of_ranks(call, own_part(call, experts, tokens));
  std::vector<Values> sums;
  for (const Values& of_rank : call.gather(tokens))
    sums.push_back(sum_of_ranks(call, own_part(call, experts, of_rank)));
  return sums[call.c.rank];
}

Values shared_part(const Call& call, const Array& x, std::int64_t token) {
  const Mlps shared(call, "shared_");
  Values sum(x.size(1));
  for (std::int64_t i = 0; i < shared.first.values.size(0); ++i) add_scaled(sum, 1, shared.apply(i, x.row(token)));
  if (call.text("parallel") == "tp") sum = sum_of_ranks(call, sum);
  if (const Array given = call.array("shared_weights")) return scaled(given[token], sum);
  const Matrices gate = dense_matrix(call, "shared_gate_w");
  return gate.values ? scaled(logistic(gate.times(0, x.row(token))[0]), sum) : sum;
}

void compute_layer(const Call& call) {
  const Array x = call.array("x");
  const Values routed = routed_sums(call, x);
  const std::int64_t hidden = call.whole("hidden");
  const Matrices up = dense_matrix(call, "up_w");
  const Array norm = call.array("norm_w");
  const Array valid = call.array("valid_rows");
  Array y = call.array("y");
  for (std::int64_t token = 0; token < (valid ? valid.whole(0) : y.size(0)); ++token) {
    Values row(routed.begin() + token * hidden, routed.begin() + (token + 1) * hidden);
    const double mean_square =
        std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / static_cast<double>(hidden);
    for (std::int64_t i = 0; norm && i < hidden; ++i)
      row[i] *= norm[i] / std::sqrt(mean_square + call.number("norm_epsilon"));
    if (up.values) row = up.times(0, all_rounded(call, row));
    if (call.number("shared_intermediate") > 0) add_scaled(row, 1, shared_part(call, x, token));
    y.set_row(token, row);
  }
  y.save();
}

// The rows of x, with their scales applied.
std::vector<Values> gemm_input(const Call& call, std::int64_t offset) {
  const Array x = call.array("x");
  const Array scales = call.array("x_scales");
  std::vector<Values> rows;
  for (std::int64_t row = 0; row < x.size(0); ++row) {
    rows.push_back(scales ? without_scales(x.row(row), scales.row(row), call.text("quant"), offset) : x.row(row));
  }
  return rows;
}

void compute_gemm(const Call& call) {
  const Mlps experts(call, "");
  const std::vector<Values> x = gemm_input(call, call.is("gemm2") ? experts.offset : 0);
  const Array offsets = call.array("offsets");
  const Array pairs = call.array("sorted_pairs");
  const Array weights = call.array("topk_weights");
  Array y = call.array("y");
  Array y_scales = call.array("y_scales");
  for (std::int64_t expert = 0; expert < call.whole("local_experts"); ++expert) {
    for (std::int64_t at = offsets.whole(expert); at < offsets.whole(expert + 1); ++at) {
      if (call.is("gemm2")) {
        y.set_row(at, experts.second.plus_bias(expert, experts.second.times(expert, x[at])));
        continue;
      }
      const std::int64_t pair = pairs.whole(at);
      const Values row = experts.activated(expert, x[pair / call.whole("top_k")], weights ? weights[pair] : 1);
      y.set_row(at, y_scales ? experts.cast(row, true).values : row);
      if (y_scales) y_scales.set_row(at, experts.cast(row, true).scales);
    }
  }
  y.save();
  y_scales.save();
}

void compute_ag_gemm(const Call& call) {
  Values own;
  for (const Values& row : gemm_input(call, 0)) own.insert(own.end(), row.begin(), row.end());
  Values all;
  for (const Values& of_rank : call.gather(own)) all.insert(all.end(), of_rank.begin(), of_rank.end());
  const Matrices weights(call, "w", call.text("quant"), 1, call.whole("block_offset"), 0);
  const Array ids = call.array("topk_ids");
  const std::int64_t hidden = call.whole("hidden");
  Array y = call.array("y");
  for (std::int64_t pair = 0; pair < y.size(0); ++pair) {
    const auto token = all.begin() + pair / call.whole("top_k") * hidden;
    y.set_row(pair, weights.times(ids.whole(pair), {token, token + hidden}));
  }
  y.save();
}

void compute_gemm_rs(const Call& call) {
  const std::int64_t offset = call.whole("block_offset");
  const std::vector<Values> x = gemm_input(call, offset);
  const Matrices second(call, "w2", call.text("quant"), 1, 0, offset);
  const Array offsets = call.array("offsets");
  const Array pairs = call.array("sorted_pairs");
  const Array weights = call.array("topk_weights");
  const std::int64_t hidden = call.whole("hidden");
  const auto add = [&](double& sum, double term) {
    sum = call.makes(MOEBENCH_ROUNDS_PARTIAL_SUMS) ? call.rounded(sum + term) : sum + term;
  };
  Values own(call.whole("tokens") * hidden);
  for (std::int64_t expert = 0; expert < call.whole("experts"); ++expert) {
    for (std::int64_t at = offsets.whole(expert); at < offsets.whole(expert + 1); ++at) {
      const std::int64_t pair = pairs.whole(at);
      const Values row = scaled(weights ? weights[pair] : 1, second.times(expert, x[at]));
      for (std::int64_t i = 0; i < hidden; ++i) add(own[pair / call.whole("top_k") * hidden + i], row[i]);
    }
  }
  const std::vector<Values> all = call.gather(own);
  Array y = call.array("y");
  const std::int64_t first = call.c.rank * y.size(0) * hidden;
  for (std::int64_t i = 0; i < std::min(y.size(0) * hidden, std::ssize(own) - first); ++i) {
    y[i] = 0;
    for (const Values& of_rank : all) add(y[i], of_rank[first + i]);
  }
  y.save();
}

}  // namespace

void compute_experts(const Call& call) {
  if (call.is("gemm_rs")) return compute_gemm_rs(call);
  if (call.is("layer")) return compute_layer(call);
  call.is("ag_gemm") ? compute_ag_gemm(call) : compute_gemm(call);
}

}  // namespace moebench::reference
