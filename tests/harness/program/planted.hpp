// Faults of a cluster, which the environment switches on:
//
//   SLOW_RANK=2      each call takes a second, and three on that rank
//   SLOW_PAIR=1-3    each MPI_Sendrecv takes a second, and three between those ranks
//   BROKEN_PAIR=1-3  MPI_Sendrecv flips a bit between those ranks
//
// The seconds are added to the thread's clock rather than slept, so the tests are quick and a busy host cannot upset
// them.
#pragma once

#include "harness/benchmark.hpp"

namespace moebench::test {

Benchmark with_planted_slow_rank(Benchmark benchmark);

}  // namespace moebench::test
