#include "tests/testing/ranks.hpp"

#include <cstdlib>
#include <iostream>
#include <map>

#include "cli/parser/parser.hpp"
#include "harness/measure.hpp"
#include "runtime/mpi_library.hpp"
#include "runtime/open_device.hpp"
#include "runtime/watchdog.hpp"
#include "support/text.hpp"

namespace moebench::test {
namespace {

constexpr int kSkippedExitCode = 77;
const Bench* current_bench = nullptr;

// Ranks other than 0 print only their failures.
class FailurePrinter : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (result.failed()) std::cerr << "rank " << world().rank() << ": " << result << '\n';
  }
};

// Gives each test the same start, whatever the previous one changed.
class FreshDevice : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    world().all().barrier();
    device().trim();
    device().configure(current_bench->timeout_seconds, false);
  }
};

int run_tests(const JobSettings& settings) {
  const bool gpu = settings.device == "gpu";
  const MpiLibrary mpi;
  if (gpu && !why_no_gpu().empty()) {
    if (mpi.speaks()) std::cout << "skipped: " << why_no_gpu() << std::endl;
    return kSkippedExitCode;
  }
  Watchdog watchdog(settings.timeout_seconds);
  watchdog.defer_to_kernels();
  const World ranks(settings.ranks_per_node, settings.peer_memory, gpu ? find_usable_fabric : nullptr);
  const std::unique_ptr<Device> opened = open_device(ranks, gpu);
  const Watchdog::LastWords last_words(watchdog, [&](const std::string&) { opened->cancel(); });
  const Agreement agreement(ranks);
  const Bench bench{*opened, agreement, opened->hardware(), settings.timeout_seconds};
  current_bench = &bench;

  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  listeners.Append(new FreshDevice);
  if (ranks.rank() != 0) {
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new FailurePrinter);
  }
  const bool failed = ranks.all().any(RUN_ALL_TESTS() != 0);
  current_bench = nullptr;
  if (failed) return EXIT_FAILURE;
  return ranks.all().any(testing::UnitTest::GetInstance()->successful_test_count() > 0) ? 0 : kSkippedExitCode;
}

}  // namespace

Device& device() {
  return current_bench->device;
}

std::vector<Record> run(const Benchmark& benchmark, const std::string& flags, const AddVariants& add_variants) {
  std::vector<std::string> words = split("--iters 2 --warmup 0 " + flags, ' ');
  std::erase(words, "");
  const std::vector<Run> runs{{&benchmark, parse_arguments(benchmark.name, run_flags(benchmark), words)}};
  std::vector<Record> records;
  for (const PlannedCase& planned : plan_cases(runs, world().node_of_rank(), device().is_gpu(), add_variants)) {
    const Measured measured = measure_case(*current_bench, planned);
    records.insert(records.end(), measured.records.begin(), measured.records.end());
    if (!measured.fatal.empty()) break;
  }
  return records;
}

void expect_verified(const std::vector<Record>& records, const VariantsOfCase& required) {
  if (world().rank() != 0) return;  // all ranks hold the same records
  EXPECT_FALSE(records.empty()) << "no records";
  std::map<std::string, std::map<std::string, const Record*>> cases;
  for (const Record& record : records) {
    cases[record.case_id()][record.variant] = &record;
    EXPECT_TRUE(record.status == Status::ok || record.status == Status::skipped)
        << record.id() << ": " << record.reason;
  }
  for (const auto& [id, variants] : cases) {
    const Variants names = required(*variants.begin()->second);
    EXPECT_FALSE(names.empty()) << "the test requires no variant of " << id;
    for (const std::string& name : names) {
      const auto found = variants.find(name);
      if (found == variants.end()) {
        ADD_FAILURE() << id << " has no variant " << name;
      } else if (found->second->status == Status::skipped) {
        ADD_FAILURE() << found->second->id() << " was skipped: " << found->second->reason;
      }
    }
  }
}

void expect_verified(const std::vector<Record>& records, const Variants& required) {
  expect_verified(records, VariantsOfCase([&](const Record& /*record*/) { return required; }));
}

std::string param(const Record& record, const std::string& key) {
  const Value* value = find_field(record.params, key);
  return value == nullptr ? "" : to_text(*value);
}

std::int64_t setting(const char* name, std::int64_t fallback) {
  const char* text = std::getenv(name);
  return text == nullptr ? fallback : parse_size(text).value();
}

}  // namespace moebench::test

int main(int argc, char** argv) {
  using namespace moebench;
  testing::InitGoogleTest(&argc, argv);
  try {
    return test::run_tests(JobSettings::from(parse_arguments("test", job_flags(), {argv + 1, argv + argc})));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
