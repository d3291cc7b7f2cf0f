// The collectives, dispatch and combine.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/plugin/reference.hpp"

namespace moebench::reference {
namespace {

using Fault = Habits::Fault;

// The outputs of a dispatch.
struct ReceivedArrays {
  explicit ReceivedArrays(const Call& call)
      : rows(call.c, "received"),
        scales(call.c, "received_scales"),
        origins(call.c, "origins"),
        counts(call.c, "counts"),
        ids(call.c, "received_ids"),
        weights(call.c, "received_weights") {}

  void set_payload(std::int64_t row, const Values& token) {
    if (!scales) return rows.set_row(row, token);
    const CastRow cast = cast_row(token, 128, 0, 0, false, false);
    rows.set_row(row, cast.values);
    scales.set_row(row, cast.scales);
  }

  Array rows, scales, origins, counts, ids, weights;
};

Values part_of(const Values& all, std::int64_t index, std::int64_t width) {
  return {all.begin() + index * width, all.begin() + (index + 1) * width};
}

void plant_fault(const Call& call, ReceivedArrays& out) {
  if (out.counts.values.empty() || out.counts[0] < 2) return;
  if (call.has(Fault::loses_a_row)) --out.counts[0];
  if (call.has(Fault::repeats_a_row)) {
    out.origins.set_row(1, out.origins.row(0));
    out.rows.set_row(1, out.rows.row(0));
  }
  if (call.has(Fault::swaps_payloads)) {
    const Values first = out.rows.row(0);
    out.rows.set_row(0, out.rows.row(1));
    out.rows.set_row(1, first);
  }
}

}  // namespace

void compute_collective(const Call& call) {
  const std::vector<Values> all = call.gather(call.array("x").values);
  const Array bias = call.array("bias");
  Array y = call.array("y");
  const std::int64_t slice = call.whole("elements") / call.c.ranks;
  const std::int64_t start = call.is("reduce_scatter") || call.is("all_to_all") ? call.c.rank * slice : 0;
  for (std::int64_t i = 0; i < y.size(0); ++i) {
    if (call.is("all_gather") || call.is("all_to_all")) {
      y[i] = all[i / slice][start + i % slice];
      continue;
    }
    y[i] = 0;
    for (const Values& x : all)
      y[i] = call.makes(MOEBENCH_ROUNDS_PARTIAL_SUMS) ? call.rounded(y[i] + x[start + i]) : y[i] + x[start + i];
    if (bias) y[i] += bias[start + i];
  }
  y.save();
}

void compute_norm(const Call& call) {
  const std::vector<Values> all = call.gather(call.array("x").values);
  const Array residual = call.array("residual");
  const Array weights = call.array("norm_w");
  const std::int64_t hidden = call.whole("hidden");
  const double given_scale = call.text("quant") == "fp8-tensor" ? call.number("y_scale") : 0;
  Array sums = call.array("new_residual");
  Array y = call.array("y");
  Array scales = call.array("y_scales");
  for (std::int64_t token = 0; token < sums.size(0); ++token) {
    Values row = residual.row(token);
    for (std::int64_t i = 0; i < hidden; ++i) {
      for (const Values& x : all) {
        row[i] += x[token * hidden + i];
        if (call.makes(MOEBENCH_ROUNDS_PARTIAL_SUMS) || &x == &all.back()) row[i] = call.rounded(row[i]);
      }
    }
    sums.set_row(token, row);
    const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
    const double root = std::sqrt(squares / static_cast<double>(hidden) + call.number("norm_epsilon"));
    for (std::int64_t i = 0; i < hidden; ++i) row[i] = call.rounded(row[i] / root * weights[i]);
    const CastRow cast = cast_row(row, call.text("quant") == "fp8-block" ? 128 : 0, 0, given_scale,
                                  call.number("ue8m0_scales") != 0, false);
    y.set_row(token, scales ? cast.values : row);
    if (scales) scales.set_row(token, cast.scales);
  }
  for (const Array* output : {&sums, &y, &scales}) output->save();
}

// The rows of a bin lie in the reverse of our order.
void compute_dispatch(const Call& call) {
  const std::vector<Values> x = call.gather(call.array("x").values);
  const std::vector<Values> ids = call.gather(call.array("topk_ids").values);
  const std::vector<Values> weights = call.gather(call.array("topk_weights").values);
  const std::int64_t top_k = call.whole("top_k");
  ReceivedArrays out(call);
  std::ranges::fill(out.counts.values, 0);
  for (int rank = call.c.ranks - 1; rank >= 0; --rank) {
    for (std::int64_t token = std::ssize(ids[rank]) / top_k - 1; token >= 0; --token) {
      Values local = part_of(ids[rank], token, top_k);
      for (double& id : local) {
        id -= call.number("first_expert");
        if (id < 0 || id >= call.number("local_experts")) id = -1;
      }
      for (std::int64_t bin = 0; bin < out.counts.size(0); ++bin) {
        if (std::ranges::none_of(local, [&](double id) { return out.ids ? id >= 0 : id == static_cast<double>(bin); }))
          continue;
        const std::int64_t row = bin * call.whole("bin_rows") + static_cast<std::int64_t>(out.counts[bin]++);
        out.set_payload(row, part_of(x[rank], token, call.whole("hidden")));
        out.origins.set_row(row, {static_cast<double>(rank), static_cast<double>(token)});
        if (out.ids) out.ids.set_row(row, local);
        if (out.ids) out.weights.set_row(row, part_of(weights[rank], token, top_k));
      }
    }
  }
  plant_fault(call, out);
  for (const Array* array : {&out.rows, &out.scales, &out.origins, &out.counts, &out.ids, &out.weights}) array->save();
}

void compute_combine(const Call& call) {
  const ReceivedArrays got(call);
  const Array answers = call.array("answers");
  const std::int64_t hidden = call.whole("hidden");
  Values sent;  // for each row: its rank, its token, its expert and its answer
  for (std::int64_t bin = 0; bin < got.counts.size(0); ++bin) {
    const std::int64_t first = bin * call.whole("bin_rows");
    for (std::int64_t i = 0; i < got.counts.whole(bin); ++i) {
      const Values answer =
          answers.row(first + (call.has(Fault::answers_in_our_order) ? got.counts.whole(bin) - 1 - i : i));
      sent.insert(sent.end(), {got.origins[2 * (first + i)], got.origins[2 * (first + i) + 1],
                               call.number("first_expert") + static_cast<double>(bin)});
      sent.insert(sent.end(), answer.begin(), answer.end());
    }
  }
  const Array ids = call.array("topk_ids");
  const Array weights = call.array("topk_weights");
  Array y = call.array("y");
  std::ranges::fill(y.values, 0);
  for (const Values& rows : call.gather(sent)) {
    for (auto row = rows.begin(); row != rows.end(); row += 3 + hidden) {
      if (row[0] != call.c.rank) continue;
      const auto token = static_cast<std::int64_t>(row[1]);
      double weight = got.ids ? 1 : 0;
      for (std::int64_t pair = token * ids.size(1); !got.ids && pair < (token + 1) * ids.size(1); ++pair) {
        if (ids[pair] == row[2]) weight += weights[pair];
      }
      for (std::int64_t i = 0; i < hidden; ++i) {
        double& sum = y[token * hidden + i];
        const double term = weight * row[3 + i];
        sum = call.makes(MOEBENCH_ROUNDS_PARTIAL_SUMS) ? call.rounded(sum + call.rounded(term)) : sum + term;
      }
    }
  }
  y.save();
}

}  // namespace moebench::reference
