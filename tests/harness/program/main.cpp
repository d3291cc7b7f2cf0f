// moebench's benchmarks with the faults of planted.hpp, and the flawed copy.
#include "benchmarks/registry.hpp"
#include "cli/program.hpp"
#include "tests/harness/program/planted.hpp"
#include "tests/testing/flawed/flawed_copy.hpp"

int main(int argc, char** argv) {
  std::vector<moebench::Benchmark> benchmarks{moebench::test::flawed_copy_benchmark()};
  for (const moebench::Benchmark& real : moebench::benchmarks()) {
    benchmarks.push_back(moebench::test::with_planted_slow_rank(real));
  }
  return moebench::run_program({argv + 1, argv + argc}, moebench::job_commands(benchmarks), {});
}
