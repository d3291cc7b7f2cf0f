#include "tests/testing/flawed/flawed_copy.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "runtime/tensor.hpp"

namespace moebench::test {
namespace {

constexpr std::int64_t kColumns = 96;
constexpr std::int64_t kRowBytes = 2 * kColumns;

struct CopyProblem final : Problem {
  CopyProblem(Device& on, std::int64_t rows, int sets)
      : device(on), input(on, DType::bf16, rows, kColumns, sets), output(on, DType::bf16, rows, kColumns, sets) {}

  void load(const Inputs& inputs) override {
    source = {source_key(inputs.data_seed, 0, device.world().rank())};
    input.fill(source);
  }
  void reset() override { output.poison(); }
  Verdict verify(int set) override {
    RowSums oracle;
    const int id = oracle.add_source(source);
    for (std::int64_t row = 0; row < output.rows(); ++row) oracle.copy(row, id, row * kColumns);
    return check_rows(device, "output", output.matrix(set), oracle);
  }

  void copy_all(int set) { device.copy(output.data(set), input.data(set), input.bytes()); }
  void copy_row(int set, std::int64_t to, std::int64_t from) {
    device.copy(output.data<char>(set) + to * kRowBytes, input.data<char>(set) + from * kRowBytes, kRowBytes);
  }

  Device& device;
  Source source;
  Tensor input;
  Tensor output;
};

using Victims = std::vector<std::int64_t>;

bool is_among(const Victims& victims, const CopyProblem& problem) {
  return std::ranges::count(victims, problem.device.world().rank()) > 0;
}

// `call` counts this variant's enqueues, from 0.
using Step = std::function<void(CopyProblem&, int set, int call)>;

Variant variant_of(const std::string& name, const Step& step) {
  return {.name = name,
          .prepare = prepare_with<CopyProblem>([step](CopyProblem& problem) {
            return make_runner([&problem, step, call = 0](int set) mutable { step(problem, set, call++); });
          })};
}

Variant stale_variant() {
  return {.name = "keeps-first-input", .prepare = prepare_with<CopyProblem>([](CopyProblem& problem) {
                                         Tensor kept(problem.device, DType::bf16, problem.input.rows(), kColumns);
                                         kept.fill(problem.source);
                                         return make_runner([&problem, kept](int set) {
                                           problem.device.copy(problem.output.data(set), kept.data(), kept.bytes());
                                         });
                                       })};
}

// The victims do `mishap` in the middle of sampling, while the others wait for them.
Variant mishap_variant(const std::string& name, const Victims& victims, const std::function<void()>& mishap) {
  return variant_of(name, [=](CopyProblem& problem, int set, int call) {
    if (call == 4 && is_among(victims, problem)) mishap();
    problem.copy_all(set);
  });
}

std::vector<Variant> copy_variants(const Victims& victims) {
  return {variant_of("right", [](CopyProblem& problem, int set, int) { problem.copy_all(set); }),
          variant_of("writes-nothing", [](CopyProblem&, int, int) {}),
          variant_of("swaps-two-rows",
                     [](CopyProblem& problem, int set, int) {
                       const std::int64_t middle = problem.input.rows() / 2;
                       problem.copy_all(set);
                       problem.copy_row(set, middle, middle + 1);
                       problem.copy_row(set, middle + 1, middle);
                     }),
          variant_of("one-nan",
                     [victims](CopyProblem& problem, int set, int) {
                       problem.copy_all(set);
                       if (!is_among(victims, problem)) return;
                       problem.device.set_bytes(problem.output.data<char>(set) + 3 * kRowBytes + 10, kPoisonByte, 2);
                     }),
          // On a GPU the first enqueue is captured, and the second is the first call.
          variant_of("first-call-only",
                     [](CopyProblem& problem, int set, int call) {
                       if (call == (problem.device.is_gpu() ? 1 : 0)) problem.copy_all(set);
                     }),
          stale_variant(), mishap_variant("throws", victims, [] { throw RunError("the variant broke"); }),
          mishap_variant("stops", victims, [] { raise(SIGSTOP); }),
          mishap_variant("dies", victims, [] { raise(SIGKILL); }),
          mishap_variant("dawdles", victims, [] { sleep(60); }), mishap_variant("is-interrupted", victims, [] {
            raise(SIGINT);
            sleep(60);
          })};
}

std::vector<Case> copy_cases(const Request& request) {
  const Victims victims = request.arguments.sizes("--victim", 0, 64, {request.ranks() - 1});
  std::vector<Case> cases;
  for (const std::int64_t rows : request.arguments.sizes("--rows", 8, std::int64_t{1} << 40, {16})) {
    const auto bytes = static_cast<double>(2 * rows * kRowBytes);
    cases.push_back(
        {.op = "copy",
         .params = {{"rows", rows}},
         .costs = std::vector<Cost>(request.ranks(), {.hbm_bytes = bytes}),
         .set_bytes = bytes,
         .make_problem = [rows](Device& device, int sets) { return std::make_unique<CopyProblem>(device, rows, sets); },
         .variants = copy_variants(victims)});
  }
  return cases;
}

}  // namespace

Benchmark flawed_copy_benchmark() {
  return {.name = "copy",
          .summary = "A copy that goes wrong",
          .ops = {"copy"},
          .flags = {{"--rows", "LIST", "Rows to copy"}, {"--victim", "LIST", "The ranks that go wrong"}},
          .cases = copy_cases};
}

}  // namespace moebench::test
