#include "results/links.hpp"
#include "benchmarks/links/benchmark.hpp"
#include "results/display.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench::test {
namespace {

TEST(Links, EachPairGetsItsMessages) {
  const std::vector<Record> records = run(links::benchmark(), "--pairs next --bytes 2,4098,64K");
  if (world().size() == 1) {
    EXPECT_EQ(records.at(0).reason, "needs at least 2 ranks");
    return;
  }
  expect_verified(records, on_gpu_or_cpu({"nccl"}, {"mpi"}));
  EXPECT_EQ(std::ssize(records), 3 * (world().size() - 1));
  for (const Record& record : records) {
    const int rank = std::stoi(param(record, "rank"));
    const bool between_nodes = world().node_of_rank()[rank] != world().node_of_rank()[rank + 1];
    EXPECT_EQ(field_text(record.details, "between_nodes"), to_text(between_nodes)) << record.id();
    EXPECT_EQ(record.wire_bytes, std::stod(param(record, "bytes"))) << record.id();
  }
  // A round trip of 1 us moves the message twice.
  EXPECT_DOUBLE_EQ(link_matrices(records).back().figure(1), 2 * 65536 / 1e3);
}

}  // namespace
}  // namespace moebench::test
