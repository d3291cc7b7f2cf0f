#include "commands/compare/gate.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "commands/compare/comparability.hpp"
#include "commands/compare/time_rules.hpp"
#include "results/cluster_notes.hpp"
#include "results/derived.hpp"
#include "results/display.hpp"
#include "results/id_pattern.hpp"
#include "support/text.hpp"

namespace moebench::compare {
namespace {

Pairings pair_by_id(const std::vector<Run>& base, const std::vector<Run>& now) {
  Pairings pairs;
  for (auto& [id, repeats] : repeats_by_id(base)) pairs[id].base = std::move(repeats);
  for (auto& [id, repeats] : repeats_by_id(now)) pairs[id].now = std::move(repeats);
  return pairs;
}

void apply_filters(Pairings& pairs, const std::vector<std::string>& filters) {
  const std::size_t dropped =
      std::erase_if(pairs, [&](const auto& pair) { return !passes_filters(pair.first, filters); });
  if (dropped > 0 && pairs.empty()) throw InputError("no id matches --filter '{}'", join(filters, "', '"));
}

// A new run that lies in the base's folder would vouch for itself, so it is taken out of the base, unless that is all
// the base has.
void separate_sides(std::vector<Run>& base, const std::vector<Run>& now, Judgement& judgement) {
  const auto is_new = [&](const Run& run) {
    return std::ranges::any_of(now, [&](const Run& other) { return is_same_run(run, other); });
  };
  judgement.against_itself = !base.empty() && std::ranges::all_of(base, is_new);
  if (judgement.against_itself) {
    judgement.notes.emplace_back("every run of BASE is also in NEW, so these times are compared with themselves");
    return;
  }
  for (const Run& run : base) {
    if (is_new(run))
      judgement.notes.push_back(fmt::format("'{}' is a new run, so it is left out of the base", run.path));
  }
  std::erase_if(base, is_new);
}

// A fault in any one of the new runs counts. Returns whether there was one.
bool judge_status(Finding& finding, const Repeats& now, bool was_ok) {
  constexpr std::array kFaults{std::pair{Status::wrong, Outcome::wrong}, std::pair{Status::failed, Outcome::failed},
                               std::pair{Status::skipped, Outcome::skipped}};
  for (const auto& fault : kFaults) {
    const auto found = std::find_if(now.begin(), now.end(), [&](const Record* r) { return r->status == fault.first; });
    if (found == now.end()) continue;
    if (fault.first == Status::skipped && !was_ok) {
      finding.set(Outcome::not_gated, "skipped: " + (*found)->reason);
    } else {
      finding.set(fault.second, (*found)->reason);
    }
    return true;
  }
  return false;
}

// Baselines are other people's code, and answer to no least percent. A plug-in is the user's own.
void judge_sol(Finding& finding, Record record, double median_us, double least_percent) {
  record.time_us.median = median_us;
  finding.sol_percent = rates_of(record).percent_of_sol;
  if (least_percent <= 0 || (record.role != Role::kernel && find_field(record.details, "plugin") == nullptr)) return;
  if (!finding.sol_percent) {
    if (finding.note.empty()) finding.note = "it has no speed of light to hold to the least percent";
    return;
  }
  finding.min_sol_percent = least_percent;
  if (finding.outcome < Outcome::below_sol) return;
  if (*finding.sol_percent * kRoundingSlack < least_percent) {
    finding.set(Outcome::below_sol,
                fmt::format("{:.1f}% of speed of light; the least is {}%", *finding.sol_percent, least_percent));
  } else if (finding.outcome == Outcome::not_gated) {
    finding.outcome = Outcome::meets_sol;
  }
}

Finding judge_id(const std::string& id, const Pairing& pair, const GateOptions& options, const Judgement& judgement) {
  const std::size_t new_runs = judgement.new_files.size();
  const Limits limits = options.limits.limits_for(id);
  const Repeats timed_base = timed_repeats(pair.base);
  const Repeats timed_now = timed_repeats(pair.now);
  const bool was_ok = !timed_base.empty();
  Timing base = was_ok ? timing_of(timed_base) : Timing{};
  if (judgement.variants) base.best_stretch = base.median;  // both sides span the same runs, so neither has drifted
  const Timing now = timed_now.empty() ? Timing{} : timing_of(timed_now);
  Finding finding{.id = id};
  if (was_ok) finding.base_us = base.median;
  if (!timed_now.empty()) finding.new_us = now.median;

  if (pair.now.empty()) {
    finding.set(was_ok && !options.allow_missing ? Outcome::missing : Outcome::not_gated, "not in the new run");
  } else if (judge_status(finding, pair.now, was_ok)) {
    return finding;
  } else if (pair.now.size() < new_runs && was_ok && !options.allow_missing) {
    finding.set(Outcome::missing, fmt::format("in only {} of the {} new runs", pair.now.size(), new_runs));
  } else if (limits.ignore) {
    finding.note = "its time is ignored by the threshold file";
  } else if (!timed_now.front()->speed_baseline) {
    const bool was_gated = was_ok && timed_base.front()->speed_baseline && timed_base.front()->role == Role::kernel;
    finding.set(was_gated ? Outcome::inconclusive : Outcome::not_gated, "its time is no measure of speed");
  } else {
    if (judgement.has_base) finding.outcome = Outcome::added;
    if (was_ok) judge_time(finding, base, now, limits);
    judge_sol(finding, *timed_now.front(), now.median, limits.min_sol_percent);
  }
  return finding;
}

// Orders findings of one outcome: the largest change or shortfall first.
double badness(const Finding& finding) {
  if (finding.outcome == Outcome::below_sol || finding.outcome == Outcome::meets_sol) {
    return finding.min_sol_percent.value_or(0) - finding.sol_percent.value_or(0);
  }
  if (finding.outcome == Outcome::drifted) return finding.drift_percent.value_or(0);
  if (finding.outcome == Outcome::slower_tail) return finding.tail_change_percent.value_or(0);
  return (finding.outcome == Outcome::faster ? -1 : 1) * finding.change_percent.value_or(0);
}

std::vector<std::string> incomplete_files(const std::vector<Run>& base, const std::vector<Run>& now) {
  std::vector<std::string> lines;
  for (const auto* runs : {&base, &now}) {
    for (const auto& [path, file] : *runs) {
      if (!file.complete) lines.push_back(file.incomplete_reason.empty() ? path : path + ": " + file.incomplete_reason);
    }
  }
  return lines;
}

std::vector<std::string> gate_notes(const std::vector<Run>& now, const Pairings& pairs, const GateOptions& options) {
  std::set<std::string> notes;
  for (const Run& run : now) notes.insert(field_text(run.file.context.facts, "caveat"));
  notes.erase("");
  for (const LimitRule& rule : options.limits.rules) {
    const auto matches = [&](const auto& pair) { return id_matches(pair.first, rule.pattern); };
    if (std::none_of(pairs.begin(), pairs.end(), matches)) {
      notes.insert(fmt::format("the threshold file's pattern '{}' matches no id", rule.pattern));
    }
  }
  for (const std::string& filter : options.filters) {
    const auto passes = [&](const auto& pair) { return passes_filters(pair.first, {filter}); };
    if (std::ranges::none_of(pairs, passes)) notes.insert(fmt::format("--filter '{}' matches no id", filter));
  }
  return {notes.begin(), notes.end()};
}

// A slow rank in a new run explains a regression, and one in the base can hide it.
void add_cluster_notes(const std::vector<Run>& runs, Judgement& judgement) {
  for (const auto& [path, file] : runs) {
    for (const std::string& note : cluster_notes(file))
      judgement.notes.push_back(fmt::format("in '{}', {}", path, note));
  }
}

// A gate that has judged nothing must not pass.
std::optional<std::string> why_nothing_was_judged(const Judgement& judgement, const Pairings& pairs) {
  if (!judgement.incomplete.empty()) return std::nullopt;
  const auto is_common = [](const auto& pair) { return !pair.second.base.empty() && !pair.second.now.empty(); };
  if (judgement.has_base && std::none_of(pairs.begin(), pairs.end(), is_common)) return "no case in common";
  const auto was_judged = [](const Finding& finding) { return finding.outcome < Outcome::added; };
  if (std::any_of(judgement.findings.begin(), judgement.findings.end(), was_judged)) return std::nullopt;
  return judgement.has_base ? "no case in common has a time to gate"
                            : "no kernel has both a speed of light and a least percent (CPU results have none)";
}

void decide(Judgement& judgement, bool force) {
  std::vector<Finding>& findings = judgement.findings;
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return std::tuple(a.outcome, -badness(a)) < std::tuple(b.outcome, -badness(b));
  });
  if (!judgement.incomparable.empty() && !force) {
    findings.clear();
    judgement.exit_code = ExitCode::not_comparable;
  } else if (!judgement.incomplete.empty() || (!findings.empty() && fails_gate(findings.front().outcome))) {
    judgement.exit_code = ExitCode::regression;
  } else if (judgement.judged_nothing) {
    judgement.exit_code = ExitCode::not_comparable;
  }
}

// `differences` are those of the runs' contexts.
void judge_pairs(Judgement& judgement, const Pairings& pairs, Differences differences, const GateOptions& options) {
  RecordDifferences records;
  for (const auto& [id, pair] : pairs) {
    Finding& finding = judgement.findings.emplace_back(
        judge_id(id, judgement.variants ? with_usable_base(pair) : pair, options, judgement));
    if (judgement.variants) add_variant_causes(finding, pair, *judgement.variants);
    if (finding.change_percent) records.add(timed_repeats(pair.base), timed_repeats(pair.now));
  }
  records.add_to(differences);
  judgement.changes = std::move(differences.shown);
  judgement.incomparable = std::move(differences.blocking);
  if (const auto reason = why_nothing_was_judged(judgement, pairs)) {
    judgement.judged_nothing = true;
    judgement.incomparable.push_back(*reason);
  }
  decide(judgement, options.force);
}

}  // namespace

std::string outcome_name(Outcome outcome) {
  constexpr std::array kNames{"wrong",   "failed",      "missing",   "skipped",      "slower",
                              "drifted", "slower-tail", "below-sol", "inconclusive", "noisy",
                              "faster",  "same",        "meets-sol", "new",          "not-gated"};
  return kNames[static_cast<std::size_t>(outcome)];
}

Judgement judge(std::vector<Run> base, const std::vector<Run>& now, const GateOptions& options) {
  Judgement judgement{.has_base = !base.empty(), .incomplete = incomplete_files(base, now)};
  separate_sides(base, now, judgement);
  for (const Run& run : base) judgement.base_files.push_back(run.path);
  for (const Run& run : now) judgement.new_files.push_back(run.path);
  Pairings pairs = pair_by_id(base, now);
  for (std::string& note : gate_notes(now, pairs, options)) judgement.notes.push_back(std::move(note));
  add_cluster_notes(now, judgement);
  if (!judgement.against_itself) add_cluster_notes(base, judgement);
  apply_filters(pairs, options.filters);
  judge_pairs(judgement, pairs, judgement.has_base ? context_differences(base, now) : Differences{}, options);
  return judgement;
}

Judgement judge_variants(const std::vector<Run>& runs, const VariantPair& variants, const GateOptions& options) {
  Judgement judgement{.variants = variants, .has_base = true, .incomplete = incomplete_files({}, runs)};
  for (const Run& run : runs) judgement.new_files.push_back(run.path);
  judgement.base_files = judgement.new_files;
  Pairings pairs = pair_by_case(runs, variants);
  const std::vector<std::string> of_options = gate_notes(runs, pairs, options);
  apply_filters(pairs, options.filters);
  judgement.notes = variant_notes(pairs, variants);
  judgement.notes.insert(judgement.notes.end(), of_options.begin(), of_options.end());
  add_cluster_notes(runs, judgement);
  judge_pairs(judgement, pairs, context_differences(runs, runs), options);
  return judgement;
}

}  // namespace moebench::compare
