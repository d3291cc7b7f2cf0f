// For tests that run under mpirun, on the CPU or on the GPU (moebench_rank_tests in tests/CMakeLists.txt).
// Every rank runs every test. The binary takes `--device cpu|gpu`, `--ranks-per-node N` and `--peer-memory KIND`
// beside GoogleTest's flags.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "harness/plan.hpp"

namespace moebench::test {

Device& device();
inline const World& world() {
  return device().world();
}

// Runs a benchmark through the harness, with few samples. `flags` is split at spaces. All ranks get the records.
std::vector<Record> run(const Benchmark& benchmark, const std::string& flags, const AddVariants& add_variants = {});

using Variants = std::vector<std::string>;
// The variants that must run in the case that a record belongs to.
using VariantsOfCase = std::function<Variants(const Record&)>;

inline Variants on_gpu_or_cpu(const Variants& gpu, const Variants& cpu) {
  return device().is_gpu() ? gpu : cpu;
}

// Fails the test if a record is wrong or failed, or if in any case a variant of `required` is skipped or missing.
// Other variants may be skipped. Write the names out: a list taken from the benchmark would follow its faults.
void expect_verified(const std::vector<Record>& records, const VariantsOfCase& required);
void expect_verified(const std::vector<Record>& records, const Variants& required);

// A param of the record's case as text, or "" if it has none of that name.
std::string param(const Record& record, const std::string& key);

// Whether the record's case has 4-bit weights, whose baselines are others.
inline bool has_four_bits(const Record& record) {
  return param(record, "quant").find('4') != std::string::npos;
}

// An environment variable as a number, such as the length of a soak.
std::int64_t setting(const char* name, std::int64_t fallback);

}  // namespace moebench::test

// For a test that takes many GiB on each rank.
#define MOEBENCH_NEEDS_WHOLE_GPU()                                             \
  if (!moebench::test::device().is_gpu() || moebench::test::device().shared()) \
  GTEST_SKIP() << "needs a GPU for each rank"

#define MOEBENCH_NEEDS_GPU() \
  if (!moebench::test::device().is_gpu()) GTEST_SKIP() << "needs a GPU"
