// The gathers, the scatters and the shuffling operators.
#include <algorithm>
#include <cmath>

#include "tests/plugin/reference.hpp"

namespace moebench::reference {
namespace {

void shuffle_indices(const Call& call) {
  const Array scores = call.array("scores");
  const Array valid = call.array("valid_tokens");
  const std::int64_t experts = scores.size(1);
  const std::int64_t first = call.whole("first_expert");
  Array counts = call.array("counts");
  Array expert_ids = call.array("expert_ids");
  Array token_ids = call.array("token_ids");
  std::ranges::fill(counts.values, 0);
  std::int64_t kept = 0;
  for (std::int64_t expert = first; expert < first + call.whole("local_experts"); ++expert) {
    for (std::int64_t token = 0; token < (valid ? valid.whole(0) : scores.size(0)); ++token) {
      const Values row = scores.row(token);
      const auto better = std::ranges::count_if(row, [&](double score) { return score > row[expert]; });
      if (better + std::count(row.begin(), row.begin() + expert, row[expert]) >= call.whole("top_k")) continue;
      ++counts[expert];
      expert_ids[kept] = static_cast<double>(expert - first);
      token_ids[kept++] = static_cast<double>(token);
    }
  }
  counts[experts] = static_cast<double>(scores.size(0));
  counts[experts + 1] = static_cast<double>(kept);
  for (const Array* array : {&counts, &expert_ids, &token_ids}) array->save();
}

void shuffle_blocks(const Call& call) {
  const Array x = call.array("x");
  const Array counts = call.array("counts");
  Array y = call.array("y");
  Array totals = call.array("totals");
  std::ranges::fill(totals.values, 0);
  std::int64_t packed = 0;
  for (std::int64_t local = 0; local < call.whole("local_experts"); ++local) {
    for (std::int64_t rank = 0; rank < counts.size(0); ++rank) {
      const std::int64_t block = rank * counts.size(1) + call.whole("first_expert") + local;
      const bool padded = call.number("padded") != 0;
      std::int64_t row = padded ? rank * x.size(0) / counts.size(0) : 0;
      for (std::int64_t before = padded ? rank * counts.size(1) : 0; before < block; ++before) {
        row += counts.whole(before);
      }
      for (std::int64_t left = counts.whole(block); left > 0; --left, ++row, ++packed) {
        totals ? y.set_row(packed, x.row(row)) : y.set_row(row, x.row(packed));
      }
      if (totals) totals[local] += counts[block];
    }
  }
  if (totals) totals.values.back() = static_cast<double>(packed);
  y.save();
  totals.save();
}

}  // namespace

void compute_shuffling(const Call& call) {
  call.is("index_shuffling") ? shuffle_indices(call) : shuffle_blocks(call);
}

void compute_rows(const Call& call) {
  const Array x = call.array("x");
  const Array indices = call.array("indices");
  const Array experts = call.array("expert_ids");
  const Array scores = call.array("scores");
  const Array valid = call.array("valid_rows");
  const Array bound = call.array("scale_bound");
  Array y = call.array("y");
  Array scales = call.array("y_scales");
  const std::int64_t hidden = x.size(1);
  for (std::int64_t row = 0; row < (valid ? valid.whole(0) : indices.size(0)); ++row) {
    const std::int64_t index = indices.whole(row);
    if (std::string(call.c.op).starts_with("scatter")) {
      for (std::int64_t i = 0; index >= 0 && i < hidden; ++i) y[index * hidden + i] += x[row * hidden + i];
      continue;
    }
    const bool missing = index < 0 || (experts && experts[row] < 0);
    Values moved = missing ? Values(hidden) : x.row(index);
    double largest = 1e-12;
    for (double& value : moved) {
      if (scores && !missing) value *= scores[index * scores.size(1) + experts.whole(row)];
      largest = std::max(largest, std::abs(value));
    }
    if (scales) scales[row] = (bound ? std::min(largest, bound[0]) : largest) / 448;
    for (double& value : moved) value /= scales ? scales[row] : 1;
    y.set_row(row, moved);
  }
  y.save();
  scales.save();
}

}  // namespace moebench::reference
