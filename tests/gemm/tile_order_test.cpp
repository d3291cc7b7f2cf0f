#include "kernels/gemm/detail/tile_order.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace moebench::kernels {
namespace {

void expect_each_tile_once(const TileOrder& order, int row_tiles) {
  std::vector<int> visits(static_cast<std::size_t>(row_tiles) * order.column_tiles);
  int idle = 0;
  for (int unit = 0; unit < order.units(row_tiles); ++unit) {
    const TilePlace first = order.place(row_tiles, unit, 0);
    for (int block = 0; block < order.cluster; ++block) {
      const TilePlace place = order.place(row_tiles, unit, block);
      ASSERT_LT(place.column_tile, order.column_tiles);
      ASSERT_EQ(place.shares_weights, first.shares_weights);
      ASSERT_TRUE(!place.shares_weights || place.column_tile == first.column_tile);
      ++(place.row_tile < row_tiles ? visits.at(place.row_tile * order.column_tiles + place.column_tile) : idle);
    }
  }
  EXPECT_EQ(visits, std::vector<int>(visits.size(), 1));
  EXPECT_LT(idle, order.cluster);
}

TEST(TileOrder, VisitsEachTileOnceAndIdlesAtMostOneBlock) {
  for (const int cluster : {1, 2}) {
    for (const int band : {2, 4, 16}) {
      for (int columns = 1; columns <= 7; ++columns) {
        for (int rows = 0; rows <= 35; ++rows) expect_each_tile_once({columns, cluster, band}, rows);
      }
    }
  }
}

TEST(TileOrder, AFewLastRowTilesReadTheWeightsWithTheBandBeforeThem) {
  const TileOrder order{3, 1, 16};
  EXPECT_EQ(order.place(17, 16, 0).row_tile, 16);
  EXPECT_EQ(order.place(40, order.units(16) + 23, 0).row_tile, 39);
  EXPECT_EQ(order.place(25, 16, 0).row_tile, 0);  // nine are a band of their own
}

TEST(TileOrder, CutsOnlyATailThatLeavesWorkersIdle) {
  EXPECT_EQ(pieces_for_tail(3, 132, 256, 8, 448), 8);
  EXPECT_EQ(pieces_for_tail(60, 132, 256, 8, 448), 2);
  EXPECT_EQ(pieces_for_tail(130, 132, 256, 8, 448), 1);
  EXPECT_EQ(pieces_for_tail(3, 132, 4, 8, 448), 1);  // too short to pay for the partial results
  EXPECT_EQ(pieces_for_tail(3, 132, 256, 8, 6), 3);
}

}  // namespace
}  // namespace moebench::kernels
