// The order in which combine pushes its rows, in a model of the ports: all ranks take the same turns at the same time.
#include "kernels/dispatch/detail/row_order.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <vector>

namespace moebench::kernels::exchange {
namespace {

TEST(RowOrder, TakesEveryRowOnce) {
  for (const int rows : {1, 2, 3, 7, 64, 65, 1000, 4097}) {
    const RowOrder order(rows, rows % 72);
    std::set<int> taken;
    for (int turn = 0; turn < rows; ++turn) taken.insert(order.row(turn));
    EXPECT_EQ(taken.size(), rows);
    EXPECT_EQ(*taken.rbegin(), rows - 1);
  }
}

// Over the time of an even spread. Each rank has `bins` runs of rows, each sorted by destination, and 128 rows under
// way. A wave lasts as long as its busiest receiver needs.
template <typename RowOf>
double relative_link_time(int ranks, int bins, int rows_per_destination, RowOf row_of) {
  constexpr int kRowsInFlight = 128;
  const int rows = ranks * bins * rows_per_destination;
  int time = 0;
  for (int first = 0; first < rows; first += kRowsInFlight) {
    std::vector<int> received(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      for (int turn = first; turn < std::min(first + kRowsInFlight, rows); ++turn) {
        ++received[row_of(rows, rank, turn) / rows_per_destination % ranks];
      }
    }
    time += std::ranges::max(received);
  }
  return static_cast<double>(time) / rows;
}

TEST(RowOrder, KeepsAllLinksBusyAtAllTimes) {
  const auto ours = [](int rows, int rank, int turn) { return RowOrder(rows, rank).row(turn); };
  EXPECT_GT(relative_link_time(8, 1, 512, [](int, int, int turn) { return turn; }), 7) << "the model can fail";
  for (const auto& [ranks, bins, each] :
       {std::array{8, 1, 512}, {8, 1, 700}, {8, 32, 4}, {8, 48, 3}, {3, 5, 100}, {72, 1, 30}}) {
    EXPECT_LT(relative_link_time(ranks, bins, each, ours), 1.2) << ranks << " ranks, " << bins << " bins";
  }
}

}  // namespace
}  // namespace moebench::kernels::exchange
