#include "harness/measure.hpp"

#include <algorithm>
#include <functional>

#include "harness/blank_records.hpp"
#include "harness/launch_ballast.hpp"
#include "harness/rotation.hpp"
#include "runtime/rest.hpp"
#include "runtime/watchdog.hpp"
#include "support/stopwatch.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

constexpr int kDefaultSamples = 20;
constexpr int kFewestSamples = 3;
constexpr double kDefaultBudgetSeconds = 1;
constexpr int kRunsOfShortCall = 6;
constexpr double kShortCallUs = 100;
constexpr double kCpuMostFlops = 4e9;
constexpr double kCpuMostBytes = 1 << 30;
constexpr const char* kQuantizationError = "error_vs_unquantized";

// Around each step of a variant. Steps end with a collective, so all ranks are in the same one.
class PluginWatch {
 public:
  PluginWatch(const Bench& bench, const Variant& variant) : bench_(&bench) {
    if (!variant.foreign) return;
    bench.running_plugin = &variant;
    distrust_.emplace();
  }
  ~PluginWatch() { bench_->running_plugin = nullptr; }
  PluginWatch(const PluginWatch&) = delete;
  PluginWatch& operator=(const PluginWatch&) = delete;

 private:
  const Bench* bench_;
  std::optional<Distrust> distrust_;
};

class NvtxRange {
 public:
  NvtxRange(Device& device, const std::string& name) : device_(&device) { device.push_range(name); }
  ~NvtxRange() { device_->pop_range(); }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;

 private:
  Device* device_;
};

// One variant on its way through the loop.
struct Candidate {
  const Variant* variant = nullptr;
  Record record;
  std::unique_ptr<Runner> runner;
  std::unique_ptr<Replay> one_call;
  std::unique_ptr<Replay> sample;
  SamplePlan plan;
  std::vector<double> my_samples_us;

  bool running() const { return record.status == Status::ok; }
  bool graph() const { return record.launch == "graph"; }
  void leave(const Outcome& outcome) {
    if (outcome.ok() || !running()) return;
    record.status = outcome.status;
    record.reason = outcome.reason;
  }
};

class Measurement {
 public:
  Measurement(const Bench& bench, const PlannedCase& planned)
      : bench_(bench),
        device_(bench.device),
        ranks_(device_.world().all()),
        case_(planned.definition),
        method_(planned.method) {
    const std::vector<Record> records = blank_records(bench, planned);
    for (std::size_t i = 0; i < records.size(); ++i) candidates_.push_back({&case_.variants[i], records[i]});
  }

  Measured run() {
    const NvtxRange range(device_, candidates_.front().record.case_id());
    device_.configure(bench_.timeout_seconds, method_.portable);
    set_up();
    each([&](Candidate& candidate) { verify_first_call(candidate); });
    each([&](Candidate& candidate) { size_sample(candidate); });
    take_samples();
    each([&](Candidate& candidate) { verify_replay(candidate, "after timing"); });
    if (method_.profile) each([&](Candidate& candidate) { profile(candidate); });
    verify_on_changed_input(false);
    verify_on_changed_input(true);
    release_plugins();
    return finish();
  }

 private:
  template <typename Step>
  void each(Step step) {
    for (Candidate& candidate : candidates_) {
      if (!candidate.running() || !fatal_.empty()) continue;
      const NvtxRange range(device_, candidate.variant->name);
      const PluginWatch watch(bench_, *candidate.variant);
      step(candidate);
    }
  }

  void all_leave(const Outcome& outcome) {
    for (Candidate& candidate : candidates_) candidate.leave(outcome);
  }

  // Runs a step that may leave work on the device, on all ranks. Returns whether the variant is still in.
  template <typename Step>
  bool attempt(Candidate& candidate, Step step) {
    if (!candidate.running()) return false;
    const Outcome outcome = bench_.agreement.on([&] {
      step();
      device_.synchronize();
      return Outcome{};
    });
    candidate.leave(outcome);
    if (outcome.status == Status::failed) fatal_ = fmt::format("{}: {}", candidate.record.id(), outcome.reason);
    return outcome.ok();
  }

  // A step of the whole case, whose failure goes to the first variant that is still in.
  template <typename Step>
  void attempt_once(Step step) {
    const auto first = std::find_if(candidates_.begin(), candidates_.end(), std::mem_fn(&Candidate::running));
    if (first != candidates_.end() && fatal_.empty()) attempt(*first, step);
  }

  SkipReason too_large(double free_bytes) const {
    const double needed = case_.set_bytes + case_.fixed_bytes;
    const double flops = candidates_.front().record.flops;
    if (!device_.is_gpu() && (flops > kCpuMostFlops || needed > kCpuMostBytes)) {
      return fmt::format("too large for the CPU: needs {} and {:.3g} GFLOP a rank; the limits are {} and {:.3g} GFLOP",
                         format_bytes(needed), flops / 1e9, format_bytes(kCpuMostBytes), kCpuMostFlops / 1e9);
    }
    if (needed <= free_bytes) return std::nullopt;
    return fmt::format("needs {} ({:.0f} bytes) a rank, and {} is free{}", format_bytes(needed), needed,
                       format_bytes(free_bytes), case_.memory_advice ? "; " + case_.memory_advice(free_bytes) : "");
  }

  void set_up() {
    ranks_.barrier();  // ranks that share a GPU have all freed the previous case
    const double free_bytes = ranks_.min(device_.free_bytes());
    if (const SkipReason reason = case_.skip ? case_.skip : too_large(free_bytes))
      all_leave({Status::skipped, *reason});
    double room = free_bytes - case_.fixed_bytes - case_.set_bytes;
    each([&](Candidate& candidate) { admit(candidate, room); });
    if (std::none_of(candidates_.begin(), candidates_.end(),
                     [](const Candidate& candidate) { return candidate.running(); })) {
      return;
    }

    double set_bytes = case_.set_bytes;
    each([&](Candidate& candidate) { set_bytes += candidate.variant->set_bytes; });
    double touched = 0;
    for (const Cost& cost : case_.costs) touched = std::max(touched, cost.hbm_bytes);
    rotation_ = plan_rotation(touched, set_bytes, method_.cold ? device_.cache_bytes() : 0, set_bytes + room / 2);
    for (Candidate& candidate : candidates_) candidate.record.cache = rotation_.cold ? "cold" : "warm";
    all_leave(bench_.agreement.on([&] {
      ballast_.take(device_);
      problem_ = case_.make_problem(device_, rotation_.sets);
      return Outcome{};
    }));
    each([&](Candidate& candidate) {
      load(candidate, {method_.seed, method_.seed});
      if (!candidate.running()) return;
      candidate.leave(bench_.agreement.on([&] {
        const Variant& variant = *candidate.variant;
        candidate.runner =
            variant.foreign ? variant.prepare_foreign(device_, *problem_, rotation_.sets) : variant.prepare(*problem_);
        return Outcome{};
      }));
    });
  }

  void admit(Candidate& candidate, double& room) {
    const Variant& variant = *candidate.variant;
    const double bytes = variant.memory_bytes + variant.set_bytes;
    candidate.leave(bench_.agreement.on([&] {
      SkipReason reason = variant.unsupported ? variant.unsupported(device_) : std::nullopt;
      if (!reason && bytes > room) {
        reason = fmt::format("needs {} more, and {} is left", format_bytes(bytes), format_bytes(room));
      }
      return reason ? Outcome{Status::skipped, *reason} : Outcome{};
    }));
    if (candidate.running()) room -= bytes;
  }

  void load(Candidate& candidate, const Inputs& inputs) {
    if (loaded_ && loaded_->data_seed == inputs.data_seed && loaded_->routing_seed == inputs.routing_seed) return;
    loaded_.reset();
    if (attempt(candidate, [&] { problem_->load(inputs); })) loaded_ = inputs;
  }

  std::unique_ptr<Replay> record_calls(const Candidate& candidate, int calls, bool graph) const {
    Runner* runner = candidate.runner.get();
    Replay::Work work;
    work.timed = [runner, calls, sets = rotation_.sets] {
      for (int call = 0; call < calls; ++call) runner->enqueue(call % sets);
    };
    if (candidate.variant->bracketed) {
      work.before = [runner] { runner->enqueue_before(0); };
      work.after = [runner] { runner->enqueue_after(0); };
    }
    return runner->record(device_, std::move(work), calls, graph);
  }

  bool stage(Candidate& candidate) {
    return attempt(candidate, [&] { problem_->reset(); }) && attempt(candidate, [&] { candidate.runner->stage(); });
  }

  void verify(Candidate& candidate, Replay& replay, int set, const char* when) {
    if (!stage(candidate) || !attempt(candidate, [&] { replay.run(); })) return;
    Verdict verdict;
    if (!attempt(candidate, [&] { verdict = candidate.runner->verify(*problem_, set); })) return;
    candidate.record.max_error = std::max(candidate.record.max_error, ranks_.max(verdict.max_error));
    const double quantization_error = ranks_.max(verdict.quantization_error.value_or(-1));
    if (quantization_error >= 0 && find_field(candidate.record.details, kQuantizationError) == nullptr) {
      candidate.record.details.emplace_back(kQuantizationError, quantization_error);
    }
    const std::string flaw = ranks_.first_message(verdict.flaw);
    if (!flaw.empty()) candidate.leave({Status::wrong, fmt::format("{} ({})", flaw, when)});
  }

  // Capturing first also loads the kernels, which must not happen while a peer's kernel already waits for them.
  void verify_first_call(Candidate& candidate) {
    std::unique_ptr<Replay> eager;
    const bool ready = stage(candidate) && attempt(candidate, [&] {
                         candidate.one_call = record_calls(candidate, 1, candidate.graph());
                         eager = record_calls(candidate, 1, false);
                       });
    if (ready) verify(candidate, *eager, 0, "before timing");
  }

  // The length of a sample shows in its time, so one disturbed run must not set it.
  std::optional<double> least_us(Candidate& candidate, Replay& replay) {
    double least = INFINITY;
    for (int run = 0; run < 2 || (run < kRunsOfShortCall && least < kShortCallUs); ++run) {
      double us = 0;
      if (!attempt(candidate, [&] { us = replay.run(); })) return std::nullopt;
      least = std::min(least, ranks_.max(us));
    }
    return least;
  }

  bool record_sample(Candidate& candidate, const SamplePlan& plan) {
    candidate.plan = plan;
    candidate.sample.reset();
    // The first eviction allocates, and so must not share a step with a collective.
    if (plan.evict) attempt(candidate, [&] { device_.evict_cache(); });
    return attempt(candidate, [&] { candidate.sample = record_calls(candidate, plan.calls, candidate.graph()); });
  }

  void size_sample(Candidate& candidate) {
    const std::optional<double> call_us = least_us(candidate, *candidate.one_call);
    if (!call_us) return;
    const SamplePlan first = plan_sample(rotation_, *call_us, candidate.variant->bracketed);
    lengthen_sample(rotation_, first, [&](const SamplePlan& plan) -> std::optional<double> {
      if (!record_sample(candidate, plan) || plan.calls == 1) return std::nullopt;
      return least_us(candidate, *candidate.sample);
    });
  }

  void rest_after(double work_us) const {
    const bool multiplies =
        std::any_of(case_.costs.begin(), case_.costs.end(), [](const Cost& cost) { return cost.flops > 0; });
    if (device_.is_gpu() && !method_.sustained && multiplies) rest_after_gemms(work_us);
  }

  void take_sample(Candidate& candidate, bool keep) {
    double us = 0;
    const bool done = attempt(candidate, [&] {
      if (candidate.plan.evict) device_.evict_cache();
      us = candidate.sample->run() / candidate.plan.calls;
    });
    rest_after(us * candidate.plan.calls);
    if (!done || !keep) return;
    candidate.my_samples_us.push_back(us);
    candidate.record.samples_us.push_back(ranks_.max(us));
  }

  // Variants take turns, so that all run at the same temperature and under the same power limit.
  void take_samples() {
    attempt_once([&] { ballast_.release(); });
    for (int round = 0; round < method_.warmup; ++round)
      each([&](Candidate& candidate) { take_sample(candidate, false); });
    const double budget = method_.budget_seconds.value_or(method_.samples ? INFINITY : kDefaultBudgetSeconds);
    const Stopwatch watch;
    for (int round = 0; round < method_.samples.value_or(kDefaultSamples); ++round) {
      if (round >= kFewestSamples && ranks_.any(watch.seconds() > budget)) break;
      each([&](Candidate& candidate) { take_sample(candidate, true); });
    }
    double launch_us = 0;
    attempt_once([&] { launch_us = ballast_.launch_us(); });
    launch_us = ranks_.max(launch_us);
    const std::string throttling = ranks_.first_message(device_.throttling());
    each([&](Candidate& candidate) {
      if (candidate.graph()) {
        candidate.record.launch_us = launch_us;
        const Replay::Launches launches = candidate.one_call->launches();
        candidate.record.launches_per_call = static_cast<std::int64_t>(ranks_.max(launches.all));
        candidate.record.launches_in_series = static_cast<std::int64_t>(ranks_.max(launches.in_series));
      }
      Fields& details = candidate.record.details;
      attempt(candidate, [&] {
        for (auto& field : candidate.runner->details()) details.push_back(std::move(field));
      });
      if (!throttling.empty()) details.emplace_back("throttling", throttling);
    });
  }

  // The very graph that was timed, unless its calls would pile up in place.
  void verify_replay(Candidate& candidate, const char* when) {
    const bool in_place = case_.in_place || candidate.variant->spoils_input;
    if (in_place && candidate.plan.calls > rotation_.sets) return verify(candidate, *candidate.one_call, 0, when);
    verify(candidate, *candidate.sample, (candidate.plan.calls - 1) % rotation_.sets, when);
  }

  void verify_on_changed_input(bool new_routing) {
    const std::uint64_t other = random_bits(method_.seed, 0);
    each([&](Candidate& candidate) {
      if (candidate.variant->bakes_routing == new_routing) return;
      load(candidate, {other, new_routing ? other : method_.seed});
      verify_replay(candidate, "on changed input");
    });
  }

  void profile(Candidate& candidate) {
    if (!stage(candidate)) return;
    attempt(candidate, [&] {
      const std::unique_ptr<Replay> call = record_calls(candidate, 1, false);
      if (rotation_.cold) device_.evict_cache();
      device_.synchronize();
      device_.set_profiling(true);
      const NvtxRange range(device_, candidate.record.id());
      call->run();
      device_.set_profiling(false);
    });
  }

  // Whatever became of them, and as a step, since a plug-in may fail or hang here too.
  void release_plugins() {
    for (Candidate& candidate : candidates_) {
      if (!candidate.variant->foreign) continue;
      const PluginWatch watch(bench_, *candidate.variant);
      candidate.one_call.reset();
      candidate.sample.reset();
      candidate.leave(bench_.agreement.on([&] {
        if (const std::unique_ptr<Runner> runner = std::move(candidate.runner)) runner->release();
        return Outcome{};
      }));
    }
  }

  Measured finish() {
    if (!fatal_.empty()) all_leave({Status::skipped, kNotFinished});
    Measured measured{{}, fatal_};
    for (Candidate& candidate : candidates_) {
      Record& record = candidate.record;
      if (candidate.running()) {
        record.time_us = summarize_times(record.samples_us);
        record.rank_time_us = ranks_.all_gather(summarize_times(candidate.my_samples_us).median);
        record.calls_per_sample = candidate.plan.calls;
      } else {
        record.samples_us.clear();
      }
      measured.records.push_back(record);
    }
    if (case_.annotate) case_.annotate(measured.records, bench_.hardware, device_.placement());
    return measured;
  }

  const Bench& bench_;
  Device& device_;
  const Communicator& ranks_;
  const Case& case_;
  const Method& method_;
  Rotation rotation_;
  LaunchBallast ballast_;
  std::unique_ptr<Problem> problem_;  // outlives the runners, which refer to it
  std::optional<Inputs> loaded_;
  std::vector<Candidate> candidates_;
  std::string fatal_;
};

}  // namespace

Measured measure_case(const Bench& bench, const PlannedCase& planned) {
  Measured measured = Measurement(bench, planned).run();
  if (measured.fatal.empty()) bench.device.trim();
  return measured;
}

}  // namespace moebench
