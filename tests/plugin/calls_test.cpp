// Which functions of a plug-in are called, in which order, and what they are given.
#include <gmock/gmock.h>

#include <set>

#include "benchmarks/registry.hpp"
#include "cli/parser/parser.hpp"
#include "plugin/variants.hpp"
#include "results/display.hpp"
#include "runtime/cpu.hpp"
#include "tests/plugin/cached_cpu.hpp"
#include "tests/testing/ranks.hpp"

namespace moebench {
namespace {

using testing::ElementsAre;

// A gather on the CPU that keeps a log.
struct Logged {
  std::uint32_t needs = 0;
  std::function<void(MoebenchCase&)> on_prepare = [](MoebenchCase& /*c*/) {};
  std::vector<std::string> calls;  // without repeats in a row
  std::set<int> sets;
  std::set<const void*> inputs;
  std::vector<std::int32_t> fixed_indices;
  std::vector<int> captures;
  void* graph = nullptr;
  void* collected_graph = nullptr;
};

Logged& log_call(const MoebenchCase* c, const char* name) {
  Logged& log = *static_cast<Logged*>(c->context);
  if (log.calls.empty() || log.calls.back() != name) log.calls.emplace_back(name);
  return log;
}

int logged_gather(MoebenchCase* c) {
  Logged& log = log_call(c, "enqueue");
  const DLTensor* x = moebench_tensor(c, c->set, "x");
  const DLTensor* y = moebench_tensor(c, c->set, "y");
  const auto* indices = static_cast<const std::int32_t*>(moebench_tensor(c, c->set, "indices")->data);
  if (!log.fixed_indices.empty()) indices = log.fixed_indices.data();
  for (std::int64_t row = 0; row < y->shape[0]; ++row) {
    std::copy_n(static_cast<const std::uint16_t*>(x->data) + indices[row] * x->strides[0], y->shape[1],
                static_cast<std::uint16_t*>(y->data) + row * y->strides[0]);
  }
  log.sets.insert(c->set);
  log.inputs.insert(x->data);
  return MOEBENCH_OK;
}

MoebenchVariant logged_variant;

AddVariants logged_variants(Logged& log) {
  logged_variant = {.name = "logged", .ops = "gather", .context = &log, .enqueue = logged_gather};
  logged_variant.plan = [](MoebenchCase* c) -> int {
    c->needs = log_call(c, "plan").needs;
    return MOEBENCH_OK;
  };
  logged_variant.prepare = [](MoebenchCase* c) -> int {
    log_call(c, "prepare").on_prepare(*c);
    return MOEBENCH_OK;
  };
  logged_variant.capture = [](MoebenchCase* c) -> int {
    Logged& own = log_call(c, "capture");
    own.captures.push_back(c->calls);
    c->graph = own.graph;
    return MOEBENCH_OK;
  };
  logged_variant.stage = [](MoebenchCase* c) -> int {
    log_call(c, "stage");
    return MOEBENCH_OK;
  };
  logged_variant.collect = [](MoebenchCase* c) -> int {
    log_call(c, "collect").collected_graph = c->graph;
    return MOEBENCH_OK;
  };
  logged_variant.release = [](MoebenchCase* c) -> int {
    log_call(c, "release");
    return MOEBENCH_OK;
  };
  const auto entry = []() -> const MoebenchPlugin* {
    static const MoebenchPlugin plugin{MOEBENCH_PLUGIN_ABI, 1, &logged_variant};
    return &plugin;
  };
  return plugin_variants({{"in memory", entry}});
}

// The plug-in computes on the host, whichever device the other tests use.
class PluginCalls : public testing::Test {
 protected:
  Case gather_case() {
    const Benchmark& benchmark = *std::ranges::find(benchmarks(), "gather-scatter", &Benchmark::name);
    const std::vector<std::string> words{"--op=gather", "--hidden=24",      "--experts=4",
                                         "--tokens=7",  "--variant=logged", "--iters=2"};
    runs_ = {{&benchmark, parse_arguments(benchmark.name, run_flags(benchmark), words)}};
    planned_ = plan_cases(runs_, test::world().node_of_rank(), false, logged_variants(log_));
    return planned_.at(0).definition;
  }

  Record run(double cache_bytes = 0) {
    gather_case();
    return test::CachedCpu(cache_bytes).measure(planned_.at(0)).at(0);
  }

  Logged log_;

 private:
  std::vector<moebench::Run> runs_;
  std::vector<PlannedCase> planned_;
};

TEST_F(PluginCalls, ComeInTheOrderOfTheManual) {
  EXPECT_EQ(run().status, Status::ok);
  EXPECT_THAT(log_.calls, ElementsAre("plan", "prepare", "stage", "enqueue", "collect",  // before timing
                                      "enqueue",                                         // the samples
                                      "stage", "enqueue", "collect",                     // after timing
                                      "stage", "enqueue", "collect",                     // on changed input
                                      "release"));
}

TEST_F(PluginCalls, GetTheOpTheParamsTheRanksAndPlainTensors) {
  log_.on_prepare = [](MoebenchCase& c) {
    EXPECT_STREQ(c.op, "gather");
    EXPECT_EQ(moebench_number(&c, "tokens"), 7);
    EXPECT_STREQ(moebench_text(&c, "dtype"), "bf16");
    EXPECT_EQ(moebench_param(&c, "no such"), nullptr);
    EXPECT_EQ(moebench_tensor(&c, 0, "no such"), nullptr);
    EXPECT_EQ(c.stream, nullptr);
    EXPECT_EQ(std::pair(c.rank, c.ranks), std::pair(test::world().rank(), test::world().size()));
    int likeness = MPI_UNEQUAL;
    MPI_Comm_compare(MPI_Comm_f2c(static_cast<MPI_Fint>(c.mpi_comm)), test::world().all().handle(), &likeness);
    EXPECT_EQ(likeness, MPI_CONGRUENT) << "the same ranks, in a communicator of its own";

    const DLTensor& x = *moebench_tensor(&c, 0, "x");
    EXPECT_EQ(x.device.device_type, kDLCPU);
    EXPECT_THAT((std::vector<int>{x.dtype.code, x.dtype.bits, x.dtype.lanes}), ElementsAre(kDLBfloat, 16, 1));
    EXPECT_THAT(std::vector(x.shape, x.shape + x.ndim), ElementsAre(7, 24));
    EXPECT_THAT(std::vector(x.strides, x.strides + x.ndim), ElementsAre(24, 1));
    EXPECT_EQ(x.byte_offset, 0);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(x.data) % 256, 0);
  };
  EXPECT_EQ(run().status, Status::ok);
}

TEST_F(PluginCalls, RotateOverTheSets) {
  int sets = 0;
  log_.on_prepare = [&](MoebenchCase& c) { sets = c.sets; };
  EXPECT_EQ(run(900).status, Status::ok);
  EXPECT_GE(sets, 3);
  EXPECT_EQ(std::ssize(log_.sets), sets);
  EXPECT_EQ(std::ssize(log_.inputs), sets);
}

TEST_F(PluginCalls, RoutingThatPrepareReadsMustBeDeclared) {
  log_.on_prepare = [this](MoebenchCase& c) {
    const auto* indices = static_cast<const std::int32_t*>(moebench_tensor(&c, 0, "indices")->data);
    log_.fixed_indices.assign(indices, indices + 7);
  };
  EXPECT_EQ(run().status, Status::wrong);
  log_.needs = MOEBENCH_NEEDS_FIXED_ROUTING;
  const Record record = run();
  EXPECT_EQ(record.status, Status::ok) << record.reason;
  EXPECT_EQ(field_text(record.details, "plugin_needs"), "fixed-routing");
}

// Stands in for the GPU, which would launch the graph.
class GraphTaker : public Cpu {
 public:
  using Cpu::Cpu;
  std::unique_ptr<Replay> record(Replay::Work work, bool graph) override {
    taken.push_back(work.captured);
    return Cpu::record(std::move(work), graph);
  }

  std::vector<void*> taken;
};

TEST_F(PluginCalls, AGraphOfItsOwnGoesToTheDeviceAndBackToCollect) {
  GraphTaker device(test::world());
  const Case open = gather_case();
  const std::unique_ptr<Problem> problem = open.make_problem(device, 1);
  problem->load({});
  const std::unique_ptr<Runner> runner = open.variants.at(0).prepare_foreign(device, *problem, 1);
  const auto record = [&](int calls, bool graph) { return runner->record(device, {.timed = [] {}}, calls, graph); };
  EXPECT_THAT([&] { record(1, true); }, testing::ThrowsMessage<RunError>(testing::HasSubstr("set no graph")));

  log_.graph = &log_;
  for (const bool graph : {true, true, false}) {
    record(5, graph)->run();
    runner->verify(*problem, 0);
    EXPECT_EQ(log_.collected_graph, graph ? &log_ : nullptr);
  }
  EXPECT_THAT(log_.captures, ElementsAre(1, 5));
  EXPECT_THAT(device.taken, ElementsAre(&log_, &log_, nullptr));
}

}  // namespace
}  // namespace moebench
