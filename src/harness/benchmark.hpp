// What a benchmark gives the harness: cases, each with its cost, its Problem (data and oracle) and its variants.
// A benchmark has no loop of its own. All ranks make the same calls in the same order, so any of them may be
// collective.
//
// For each case the harness runs:
//
//   make_problem, load(first inputs), and prepare for each variant
//   for each variant:  reset, stage, one eager call, verify
//   samples of all variants in turn; a sample replays up to 256 calls back to back, with no host barrier between them
//   for each variant:  reset, stage, one replay, verify
//   load(other inputs), and again for each variant:  reset, stage, one replay, verify
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/verify.hpp"
#include "results/record.hpp"
#include "roofline/cost.hpp"
#include "runtime/device.hpp"
#include "support/arguments.hpp"

namespace moebench {

struct PluginPort;  // plugin/port.hpp

// Both seeds of the first load are Request::seed, so the routing that is timed is the one that was costed.
struct Inputs {
  std::uint64_t data_seed = 0;
  std::uint64_t routing_seed = 0;  // of ids, indices and counts
};

// One case's data on this rank, shared by its variants.
class Problem {
 public:
  virtual ~Problem() = default;

  // Writes the inputs of all sets, at the addresses that they had before.
  virtual void load(const Inputs& inputs) = 0;
  // Poisons the outputs of all sets, and restores what an operator changes in place.
  virtual void reset() = 0;
  // Checks this rank's output of the latest call, which used `set`.
  virtual Verdict verify(int set) = 0;
};

// A variant that is ready to run.
class Runner {
 public:
  virtual ~Runner() = default;

  // The timed work of one call. On a GPU it only enqueues, on Gpu::stream() or on streams forked from it.
  virtual void enqueue(int set) = 0;

  // Overridden by a variant that captures its calls itself. `work` makes `calls` of them, on one set after another.
  virtual std::unique_ptr<Replay> record(Device& device, Replay::Work work, int /*calls*/, bool graph) {
    return device.record(std::move(work), graph);
  }

  // Untimed, before each verification and before sampling: copies inputs to where this variant wants them, runs what
  // must precede it once, and poisons outputs that it owns.
  virtual void stage() {}
  // Untimed work around every single call, for Variant::bracketed: the receive that a timed send needs, say.
  virtual void enqueue_before(int /*set*/) {}
  virtual void enqueue_after(int /*set*/) {}
  // Overridden where the output lies in the variant's own buffers, or where it does another job, as a ceiling does.
  virtual Verdict verify(Problem& problem, int set) { return problem.verify(set); }
  // For the record, such as the tactic; asked of all ranks after sampling, and taken from rank 0.
  virtual Fields details() { return {}; }
  // For Variant::foreign: the last call, which unlike a destructor may throw.
  virtual void release() {}
};

// A Runner that is no more than its enqueue.
std::unique_ptr<Runner> make_runner(std::function<void(int set)> enqueue);

using SkipReason = std::optional<std::string>;

struct Variant {
  std::string name;
  Role role = Role::kernel;
  std::function<std::unique_ptr<Runner>(Problem&)> prepare;
  // Why it cannot run this case here; one rank's reason skips it on all. May be empty.
  std::function<SkipReason(Device&)> unsupported;

  bool ceiling = false;        // see Record::ceiling
  bool uses_nccl = false;      // so that its time is void where Device::nccl_uses_sockets()
  bool check_only = false;     // it is verified, but its time is compared with nothing
  bool needs_host = false;     // mid-way, so that it is timed eagerly
  bool bakes_routing = false;  // it reads ids or counts on the host in prepare; only its data is changed
  bool bracketed = false;      // a sample is one call, between enqueue_before and enqueue_after
  double memory_bytes = 0;     // what prepare allocates, where that is much
  // A thread of its own that works during the timed calls, as a warning would name it; null without one.
  const char* second_thread = nullptr;
  double set_bytes = 0;       // what prepare allocates for each set
  bool foreign = false;       // it is a plug-in's, so a time-out in any of its steps is its failure
  Fields details;             // of its records, known before it runs
  bool spoils_input = false;  // as Case::in_place, for this variant alone
  // In place of `prepare` where it is `foreign`, since it does not know the Problem's type.
  std::function<std::unique_ptr<Runner>(Device&, Problem&, int sets)> prepare_foreign;
};

// Adapts a function of the benchmark's own Problem type for Variant::prepare.
template <typename OwnProblem, typename Prepare>
auto prepare_with(Prepare prepare) {
  return [prepare](Problem& problem) -> std::unique_ptr<Runner> { return prepare(dynamic_cast<OwnProblem&>(problem)); };
}

struct Case {
  std::string op;
  Fields params;   // in the id, so they must tell the cases of a run apart; named as the flags are
  Fields details;  // facts beside the time, with whatever decides the work and is no param: active_experts, router, ...

  std::vector<Cost> costs;   // one per rank
  double logical_bytes = 0;  // see Record
  double bus_factor = 0;

  // Memory of the hungriest rank. The harness takes enough sets for the bytes that calls touch to cover the L2 three
  // times, taking a call's least HBM bytes as what it touches.
  double set_bytes = 0;    // of one set
  double fixed_bytes = 0;  // of what the Problem holds once
  bool in_place = false;   // a second call on a set changes its result
  SkipReason skip;         // of the whole case

  // What to do about too little memory, for the reason of the skip. May be empty.
  std::function<std::string(double free_bytes)> memory_advice;

  std::function<std::unique_ptr<Problem>(Device&, int sets)> make_problem;
  std::vector<Variant> variants;  // for the device of the Request
  // Adds details that come from comparing the variants' times or from the ceilings; called on all ranks. May be empty.
  std::function<void(std::vector<Record>&, const Hardware&, const Placement&)> annotate;
  std::shared_ptr<const PluginPort> port;  // null if plug-ins cannot run it
};

// What the cases are made from. No device is open yet, and under --dry-run none will be.
struct Request {
  const Arguments& arguments;
  std::vector<std::string> ops;   // those that --op selects
  std::vector<int> node_of_rank;  // one entry per rank
  bool gpu = false;               // else the cases have CPU variants, and small sizes unless flags give a shape
  std::uint64_t seed = 0;

  int ranks() const { return static_cast<int>(node_of_rank.size()); }
};

struct Benchmark {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  std::vector<std::string> ops;
  std::vector<std::string> default_ops;  // without --op; all when empty
  std::vector<Flag> flags;               // beyond those of the harness (harness/settings.cpp)
  // For each flag that not all ops use, those that do. A run of none of them gets a warning.
  std::map<std::string, std::vector<std::string>> ops_of_flag;
  // The same on all ranks, quick, and without communication. Throws an InputError for bad flags.
  std::function<std::vector<Case>(const Request&)> cases;
  // Prints what a whole sweep shows. May be empty.
  std::function<void(const std::vector<Record>&, std::ostream&)> conclude;
};

}  // namespace moebench
