// How the summing GEMM cuts the sorted rows into chunks, of which a block holds one at a time. This header needs no
// CUDA.
#pragma once

#include <algorithm>

#include "kernels/common/arithmetic.hpp"

namespace moebench::kernels {

// The blocks go in step, so their chunks should cost alike. A row costs 1, and an expert's weights cost `weight_cost`.
// An expert that is cut has its weights read twice, so a chunk should end with an expert. Where the blocks can hold all
// rows, it does unless the chunks fall behind. Elsewhere it does unless the room that it leaves is worth the weights.
//
// Only experts with rows count, and `ends` has the row at which each of them ends. One thread would take tens of
// microseconds for all of them, so they are dealt to runs that are cut independently.
struct RowChunks {
  static constexpr int kRuns = 16;
  static constexpr int kNoPace = 0;

  struct Run {
    const int* ends;
    int experts;
    int first_row;
    int rows;
  };

  int blocks = 0;
  int capacity = 0;  // in rows
  int weight_cost = 0;

  MOEBENCH_HOST_DEVICE static Run run(const int* ends, int experts, int index) {
    const EvenSplit<int> split{experts, kRuns};
    const int first = split.first(index);
    const int count = split.count(index);
    const auto start = [&](int expert) { return expert > 0 ? ends[expert - 1] : 0; };
    return {ends + first, count, start(first), start(first + count) - start(first)};
  }

  // What a chunk must cost for the blocks to hold all rows, or kNoPace if they cannot. `sum_over_runs(f)` adds f(run)
  // up.
  template <typename Sum>
  MOEBENCH_HOST_DEVICE int pace(Sum sum_over_runs) const {
    constexpr float kMostFill = 0.9F;  // of the mean chunk
    const int rows = sum_over_runs([](const Run& run) { return run.rows; });
    const int total = sum_over_runs([&](const Run& run) { return cost(run); });
    const float cost_of_row = static_cast<float>(total) / static_cast<float>(std::max(rows, 1));
    const int filled = static_cast<int>(cost_of_row * static_cast<float>(capacity) * kMostFill);
    int pace = total / blocks + 1;
    while (pace < filled && sum_over_runs([&](const Run& run) { return share(run, pace); }) > blocks) {
      pace += pace / 32 + 1;
    }
    return pace < filled ? pace : kNoPace;
  }

  // Bounds on the number of chunks.
  MOEBENCH_HOST_DEVICE int most(const Run& run, int pace) const {
    return run.experts + share(run, pace) + 2 * run.rows / capacity;
  }
  constexpr int most(int rows, int experts) const {
    return 2 * experts + blocks + kRuns + 4 * ceil_div(rows, capacity);
  }

  // Writes the row at which each chunk of the run ends, and returns their number.
  MOEBENCH_HOST_DEVICE int cut(const Run& run, int pace, int* cuts) const {
    if (run.experts == 0) return 0;
    // Each chunk has room for rows beside an expert's weights.
    const int step = pace == kNoPace ? full_cost() : std::max(cost(run) / share(run, pace), weight_cost) + 1;
    const int slack = pace == kNoPace ? weight_cost : std::max(step / 4, weight_cost);
    int count = 0;
    int first = run.first_row;  // of the open chunk
    int opened = first;         // the cost of all that lies before it
    int due = opened + step;    // and of all up to its end, if no chunk fell behind
    const auto close = [&](int row, int cost) {
      cuts[count++] = first = row;
      opened = cost;
      due = (pace == kNoPace ? cost : due) + step;
    };
    for (int expert = 0, start = first; expert < run.experts; start = run.ends[expert++]) {
      const int weights = (expert + 1) * weight_cost;
      const int cost_before = start + weights - weight_cost;
      const int cost_after = run.ends[expert] + weights;
      if (start > first && cost_before + slack >= due && cost_after > due) close(start, cost_before);
      while (cost_after > opened + step + slack || run.ends[expert] - first > capacity) {
        const int cost = std::clamp(due, opened + step, opened + step + slack);
        const int row = std::max(start, std::min(first + capacity, cost - weights));
        // The rest of an expert brings its weights again, which only chunks without a pace can afford to count.
        close(row, row == start || pace == kNoPace ? row + weights - weight_cost : row + weights);
      }
    }
    close(run.first_row + run.rows, 0);
    return count;
  }

 private:
  MOEBENCH_HOST_DEVICE int cost(const Run& run) const { return run.rows + run.experts * weight_cost; }
  // Of the chunks.
  MOEBENCH_HOST_DEVICE int share(const Run& run, int pace) const {
    return ceil_div(cost(run), pace == kNoPace ? full_cost() : pace);
  }
  MOEBENCH_HOST_DEVICE int full_cost() const { return capacity + weight_cost; }
};

}  // namespace moebench::kernels
