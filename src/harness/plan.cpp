#include "harness/plan.hpp"

#include <algorithm>
#include <map>

#include "harness/same_work.hpp"
#include "results/display.hpp"
#include "results/id_pattern.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

constexpr std::size_t kMostCases = 100'000;

void select_variants(std::vector<Case>& cases, const Arguments& arguments, bool gpu) {
  if (!arguments.has("--variant") || cases.empty()) return;
  std::vector<std::string> known;
  for (const Case& each : cases) {
    for (const Variant& variant : each.variants) {
      if (std::find(known.begin(), known.end(), variant.name) == known.end()) known.push_back(variant.name);
    }
  }
  std::vector<std::string> chosen;
  try {
    chosen = arguments.choices("--variant", known, {});
  } catch (const InputError& error) {
    throw InputError("{}{}", error.what(), gpu ? "" : " (this job runs on the CPU; a GPU has other variants)");
  }
  for (Case& each : cases) {
    std::erase_if(each.variants, [&](const Variant& variant) {
      return std::find(chosen.begin(), chosen.end(), variant.name) == chosen.end();
    });
  }
}

// A method that is not the default goes into the id, so that one file can hold a case under both.
void name_method(const Method& method, Fields& params) {
  if (!method.cold) params.emplace_back("cache", std::string("warm"));
  if (!method.graph) params.emplace_back("launch", std::string("eager"));
  if (method.sustained) params.emplace_back("pace", std::string("sustained"));
  if (method.portable) params.emplace_back("path", std::string("portable"));
}

std::vector<std::string> chosen_ops(const Run& run) {
  const Benchmark& benchmark = *run.benchmark;
  return run.arguments.choices("--op", benchmark.ops,
                               benchmark.default_ops.empty() ? benchmark.ops : benchmark.default_ops);
}

// The case's details, with the work of all its ranks.
Record total_work(const PlannedCase& planned) {
  Record work{.details = planned.definition.details};
  for (const Cost& cost : planned.definition.costs) {
    work.flops += cost.flops;
    work.hbm_bytes += cost.hbm_bytes;
    work.wire_bytes += cost.wire_bytes;
  }
  return work;
}

void refuse_other_work(const std::string& id, const PlannedCase& first, const PlannedCase& second,
                       std::uint64_t job_seed) {
  const std::vector<std::string> changes =
      changes_of_work(total_work(first), total_work(second), static_cast<std::int64_t>(job_seed));
  if (changes.empty()) return;
  throw InputError(
      "two different cases have the id {} ({}); give their layers or load files different names, or run them "
      "as two jobs",
      printable(id), changes.front());
}

}  // namespace

Record PlannedCase::blank_record(const Placement& placement, const Hardware& hardware) const {
  const SpeedOfLight limit = speed_of_light(definition.costs, hardware, placement);
  // Without ceilings no rank sets a limit, and the first one may be idle.
  const auto busy = std::ranges::find_if(definition.costs, [](const Cost& own) { return own != Cost{}; });
  const Cost& cost = limit.us == 0 && busy != definition.costs.end() ? *busy : definition.costs.at(limit.slowest_rank);
  Record record;
  record.benchmark = benchmark->name;
  record.op = definition.op;
  record.params = definition.params;
  record.ranks = placement.ranks();
  record.nodes = placement.nodes();
  record.flops = cost.flops;
  record.hbm_bytes = cost.hbm_bytes;
  record.wire_bytes = cost.wire_bytes;
  record.logical_bytes = definition.logical_bytes;
  record.bus_factor = definition.bus_factor;
  record.sol_us = limit.us;
  record.bound = limit.bound;
  record.details = definition.details;
  return record;
}

std::string PlannedCase::id_of(const Variant& variant, const std::vector<int>& node_of_rank) const {
  Record key{.benchmark = benchmark->name, .op = definition.op, .variant = variant.name, .params = definition.params};
  key.ranks = static_cast<int>(node_of_rank.size());
  key.nodes = count_nodes(node_of_rank);
  return key.id();
}

Record for_variant(Record blank, const Variant& variant) {
  blank.variant = variant.name;
  blank.role = variant.role;
  blank.ceiling = variant.ceiling;
  blank.details.insert(blank.details.end(), variant.details.begin(), variant.details.end());
  return blank;
}

std::vector<Flag> run_flags(const Benchmark& benchmark) {
  std::vector<Flag> flags = benchmark.flags;
  for (Flag flag : selection_flags()) {
    if (flag.name == "--op") flag.help += ": " + join(benchmark.ops, ", ");
    flags.push_back(flag);
  }
  for (const Flag& flag : method_flags()) flags.push_back(flag);
  return flags;
}

std::vector<PlannedCase> plan_cases(const std::vector<Run>& runs, const std::vector<int>& node_of_rank, bool gpu,
                                    const AddVariants& add_variants) {
  std::vector<PlannedCase> planned;
  std::map<std::string, std::size_t> case_with_id;
  std::uint64_t job_seed = 0;  // of the first case, which the context names
  for (const Run& run : runs) {
    try {
      const Method method = Method::from(run.arguments);
      const Request request{run.arguments, chosen_ops(run), node_of_rank, gpu, method.seed};
      std::vector<Case> cases = run.benchmark->cases(request);
      for (Case& each : cases) {
        if (add_variants) add_variants(request, each);
      }
      select_variants(cases, run.arguments, gpu);
      for (Case& each : cases) {
        name_method(method, each.params);
        if (planned.empty()) job_seed = method.seed;
        if (method.seed != job_seed) each.details.emplace_back("seed", static_cast<std::int64_t>(method.seed));
        PlannedCase next{run.benchmark, method, std::move(each)};
        std::erase_if(next.definition.variants, [&](const Variant& variant) {
          const std::string id = next.id_of(variant, node_of_rank);
          if (!passes_filters(id, run.arguments.texts("--filter"))) return true;
          const auto [owner, is_new] = case_with_id.try_emplace(id, planned.size());
          if (owner->second < planned.size()) refuse_other_work(id, planned[owner->second], next, job_seed);
          return !is_new;
        });
        if (!next.definition.variants.empty()) planned.push_back(std::move(next));
      }
    } catch (const InputError& error) {
      throw InputError("{}{}", run.origin, error.what());
    }
    if (planned.size() > kMostCases) throw InputError("the flags give more than {} cases", kMostCases);
  }
  if (planned.empty()) throw InputError("the flags select no case");
  return planned;
}

std::vector<std::string> ignored_flags(const Run& run) {
  const std::vector<std::string> ops = chosen_ops(run);
  std::vector<std::string> warnings;
  for (const auto& [flag, users] : run.benchmark->ops_of_flag) {
    if (!run.arguments.has(flag) || std::ranges::find_first_of(ops, users) != ops.end()) continue;
    warnings.push_back(users.empty() ? fmt::format("{} has no effect on {}", flag, run.benchmark->name)
                                     : fmt::format("{} has no effect on --op {}; it is for {}", flag, join(ops, ","),
                                                   join(users, ", ")));
  }
  return warnings;
}

}  // namespace moebench
