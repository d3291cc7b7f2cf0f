#include "tests/harness/program/planted.hpp"

#include <algorithm>
#include <cstdlib>
#include <ctime>

namespace moebench::test {
namespace {

thread_local std::time_t added_seconds = 0;

bool is_planted(const char* fault, const std::string& here) {
  const char* place = std::getenv(fault);
  return place != nullptr && place == here;
}

void take_time(const char* fault, const std::string& here) {
  if (std::getenv(fault) != nullptr) added_seconds += is_planted(fault, here) ? 3 : 1;
}

int rank_in_job() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

class SlowRunner final : public Runner {
 public:
  explicit SlowRunner(std::unique_ptr<Runner> real) : real_(std::move(real)) {}

  void enqueue(int set) override {
    real_->enqueue(set);
    take_time("SLOW_RANK", std::to_string(rank_in_job()));
  }
  void stage() override { real_->stage(); }
  void enqueue_before(int set) override { real_->enqueue_before(set); }
  void enqueue_after(int set) override { real_->enqueue_after(set); }
  Verdict verify(Problem& problem, int set) override { return real_->verify(problem, set); }

 private:
  std::unique_ptr<Runner> real_;
};

}  // namespace

Benchmark with_planted_slow_rank(Benchmark benchmark) {
  benchmark.cases = [real_cases = benchmark.cases](const Request& request) {
    std::vector<Case> cases = real_cases(request);
    for (Case& each : cases) {
      for (Variant& variant : each.variants) {
        variant.prepare = [real = variant.prepare](Problem& problem) {
          return std::make_unique<SlowRunner>(real(problem));
        };
      }
    }
    return cases;
  };
  return benchmark;
}

}  // namespace moebench::test

// The linker's --wrap sends the program's own calls here.
extern "C" int __real_clock_gettime(clockid_t clock, timespec* now);
extern "C" int __wrap_clock_gettime(clockid_t clock, timespec* now) {
  const int result = __real_clock_gettime(clock, now);
  now->tv_sec += moebench::test::added_seconds;
  return result;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): each MPI has its own names
extern "C" int MPI_Sendrecv(const void* send, int send_count, MPI_Datatype send_type, int to, int send_tag,
                            void* receive, int count, MPI_Datatype type, int from, int tag, MPI_Comm ranks,
                            MPI_Status* status) {
  using namespace moebench::test;
  const int result =
      PMPI_Sendrecv(send, send_count, send_type, to, send_tag, receive, count, type, from, tag, ranks, status);
  if (count == 0) return result;
  const std::string pair = fmt::format("{}-{}", std::min(rank_in_job(), from), std::max(rank_in_job(), from));
  take_time("SLOW_PAIR", pair);
  if (is_planted("BROKEN_PAIR", pair)) static_cast<unsigned char*>(receive)[count - 2] ^= 1U;
  return result;
}
