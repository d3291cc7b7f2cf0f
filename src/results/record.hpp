// One measurement, and the file of them that a run leaves. docs/formats.md describes the stored form.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace moebench {

constexpr int kSchemaVersion = 1;
constexpr int kMethodVersion = 1;  // goes up when a change of method makes times incomparable with earlier ones

using Value = std::variant<bool, std::int64_t, double, std::string, std::vector<double>>;
using Fields = std::vector<std::pair<std::string, Value>>;  // in order

const Value* find_field(const Fields& fields, const std::string& key);
std::string to_text(const Value& value);

enum class Role { kernel, baseline };
enum class Status { ok, wrong, skipped, failed };
std::string role_name(Role role);
std::string status_name(Status status);

// What the ranks' own times say about the ranks.
enum class RankWork {
  uneven,       // nothing: their work differs
  independent,  // each does the same work, and waits for no other
  collective,   // each does the same work, and waits for the others
};
std::string rank_work_name(RankWork work);

struct TimeSummary {
  double median = 0;
  double mean = 0;
  double min = 0;
  double p90 = 0;
  double max = 0;
};
TimeSummary summarize_times(std::vector<double> samples);

struct Record {
  std::string benchmark;
  std::string op;
  std::string variant;
  Role role = Role::kernel;
  // A baseline that does a simpler job (a plain copy, a dense GEMM); no speed-up is taken over it.
  bool ceiling = false;
  Fields params;
  int ranks = 1;
  int nodes = 1;
  std::string device;     // "gpu" or "cpu"
  std::string transport;  // "none", "nvlink", "pcie", "network", "shared-gpu" or "host"
  std::string launch;     // "graph" or "eager"
  std::string cache;      // "cold" or "warm"

  Status status = Status::ok;
  std::string reason;    // empty when ok
  double max_error = 0;  // largest absolute difference from the oracle

  // Only when ok. A sample is the slowest rank's time for one call.
  TimeSummary time_us;
  std::vector<double> samples_us;
  std::vector<double> rank_time_us;  // each rank's own median
  RankWork rank_work = RankWork::uneven;
  std::int64_t calls_per_sample = 0;
  // Only for a graph: its nodes, those of its longest chain, and what a node that does next to nothing took right after
  // the samples.
  std::int64_t launches_per_call = 0;
  std::int64_t launches_in_series = 0;  // 0 in a file that does not say
  double launch_us = 0;
  bool speed_baseline = true;  // false for a baseline whose time says nothing, as NCCL over sockets on a shared GPU

  // Of the rank that sets the speed of light.
  double flops = 0;
  double hbm_bytes = 0;
  double wire_bytes = 0;
  double logical_bytes = 0;  // what algbw divides by the time; 0 where algbw has no meaning
  double bus_factor = 0;     // busbw / algbw; 0 where busbw has no meaning
  double sol_us = 0;         // 0 without ceilings, as on the CPU
  std::string bound = "none";

  Fields details;  // facts that are no part of the id: tactic, active_experts, max_over_mean, throttling, ...

  std::string stored_id;  // of a record read from a file; id() returns it unchanged

  // How many gaps between launches add to a call's time, at most.
  std::int64_t launch_gaps() const { return launches_in_series > 0 ? launches_in_series : launches_per_call; }

  // "benchmark/op/key=value,.../ranks=W", with ",nodes=N" on several nodes. The variants of a case share it.
  std::string case_id() const;
  std::string id() const;  // case_id() + "/" + variant
};

// Where a rank ran.
struct RankSite {
  std::string host;
  std::string gpu;  // the product; this and the UUID are empty on the CPU
  std::string uuid;

  bool operator==(const RankSite&) const = default;
};

struct Context {
  // moebench, commit, method_version, date, command, gpu, driver, cuda, nccl, cublas, mpi, ranks, nodes, ...
  Fields facts;
  Fields ceilings;              // name, source and the rates of the hardware profile in use
  Fields environment;           // the NCCL_* and CUDA_* settings
  std::vector<RankSite> sites;  // one for each rank, or none
};

// Takes out what names a host or a single GPU.
void anonymize(Context& context);

struct ResultFile {
  Context context;
  bool complete = true;
  std::string incomplete_reason;
  std::vector<Record> results;
};

}  // namespace moebench
