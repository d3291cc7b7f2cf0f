#include "cli/ceilings.hpp"

#include <algorithm>
#include <ostream>

#include "cli/parser/parser.hpp"
#include "cli/suite.hpp"
#include "model/layer.hpp"
#include "results/derived.hpp"
#include "results/display.hpp"
#include "results/slow_ranks.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

constexpr const char* kCopyOnCpu = "--op gather --tokens 512 --hidden 1024 --experts 16 --dtype bf16 --variant copy";

// ag-gemm deals its columns to the ranks, and counts an all-gather that the dense GEMM does not do.
std::vector<Case> whole_gemm_cases(const Benchmark& ag_gemm, const Request& request) {
  if (request.ranks() == 1) return ag_gemm.cases(request);
  constexpr std::int64_t kMostColumns = 2 * kMaxWidth;
  constexpr std::int64_t kTileColumns = 128;
  const std::int64_t most_each =
      std::max(kMostColumns / request.ranks() / kTileColumns, std::int64_t{1}) * kTileColumns;
  const std::int64_t each =
      std::min(request.arguments.size("--columns", 1, kMostColumns).value_or(most_each), most_each);
  Arguments wider = request.arguments;
  wider.add("--columns", std::to_string(each * request.ranks()));
  std::vector<Case> cases = ag_gemm.cases({wider, request.ops, request.node_of_rank, request.gpu, request.seed});
  for (Case& gemm : cases) {
    gemm.costs.assign(request.ranks(), {.flops = gemm.costs.front().flops, .hbm_bytes = gemm.costs.front().hbm_bytes});
    gemm.annotate = nullptr;
  }
  return cases;
}

std::string ceiling_name(const Record& record) {
  return record.flops > 0 ? "GEMM" : "copy";
}

std::string rate_text(Record record, double us) {
  record.time_us.median = us;
  const Derived rates = rates_of(record);
  return record.flops > 0 ? figure_text(rates.tflops.value_or(0)) + " TFLOP/s"
                          : figure_text(rates.hbm_gbps.value_or(0)) + " GB/s";
}

void print_rates_by_rank(const std::vector<Record>& records, const Context& context, std::ostream& out) {
  std::string text = "\n  rank";
  for (const Record& record : records) text += fmt::format(" {:>14}", ceiling_name(record));
  for (int rank = 0; rank < records.front().ranks; ++rank) {
    text += fmt::format("\n  {:<4}", rank);
    for (const Record& record : records)
      text += fmt::format(" {:>14}", rate_text(record, record.rank_time_us.at(rank)));
    if (!context.sites.empty()) text += "  " + printable(site_text(context.sites.at(rank)));
  }
  out << text << "\n\n";
}

void print_slow_devices(const Record& record, const Context& context, std::ostream& out) {
  const std::vector<RankPace> paces = pace_of_ranks(record, context);
  const std::string device = record.device == "cpu" ? "CPU" : "GPU";
  std::string text;
  for (int rank = 0; rank < std::ssize(paces); ++rank) {
    if (paces[rank].verdict != RankPace::Verdict::slow) continue;
    const double us = record.rank_time_us[rank];
    text += fmt::format("Slow {}: {} reaches {} in the {}, and the typical rank {}.\n", device,
                        printable(rank_title(rank, context)), rate_text(record, us), ceiling_name(record),
                        rate_text(record, us / paces[rank].ratio));
  }
  if (paces.empty())
    text = fmt::format("The {}'s times cannot tell whether a {} is slow.\n", ceiling_name(record), device);
  if (text.empty())
    text = fmt::format("No {} is clearly slower than the others in the {}.\n", device, ceiling_name(record));
  out << text;
}

void compare_ranks(const ResultFile& file, std::ostream& out) {
  std::vector<Record> timed = file.results;
  std::erase_if(timed, [](const Record& record) { return record.status != Status::ok || record.ranks == 1; });
  if (timed.empty()) return;
  print_rates_by_rank(timed, file.context, out);
  for (const Record& record : timed) print_slow_devices(record, file.context, out);
}

}  // namespace

std::vector<Benchmark> with_whole_work_on_each_rank(std::vector<Benchmark> list) {
  for (Benchmark& benchmark : list) {
    if (benchmark.name != "ag-gemm") continue;
    benchmark.cases = [plain = benchmark](const Request& request) { return whole_gemm_cases(plain, request); };
  }
  return list;
}

void plan_ceilings(const std::vector<Benchmark>& benchmarks, Job& job) {
  plan_suite("ceilings", {}, benchmarks, job);
  const Benchmark& copy = *std::ranges::find(benchmarks, "gather-scatter", &Benchmark::name);
  job.cpu_runs = {{&copy, parse_arguments(copy.name, run_flags(copy), split(kCopyOnCpu, ' '))}};
  job.conclude = compare_ranks;
}

}  // namespace moebench
