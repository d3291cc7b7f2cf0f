#include "commands/compare/variants.hpp"

#include <algorithm>
#include <set>

#include "results/display.hpp"
#include "results/method.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace moebench::compare {
namespace {

bool is_check_only(const Record* record) {
  return record->status == Status::ok && !record->speed_baseline;
}

// Why a variant has no time to gate in a case, unless a fault is the cause. Empty if it has one.
std::string why_untimed(const Repeats& repeats) {
  if (repeats.empty()) return "did not run";
  if (std::ranges::any_of(repeats, is_check_only)) return "is (check only)";
  const auto is_skipped = [](const Record* record) { return record->status == Status::skipped; };
  return std::ranges::all_of(repeats, is_skipped) ? "was skipped" : "";
}

std::string remark_on(const Repeats& repeats) {
  if (std::string why = why_untimed(repeats); !why.empty()) return why;
  if (repeats.front()->ceiling) return "is a ceiling, which does a simpler job,";
  return has_unknown_method(*repeats.front()) ? "has an unknown method" : "";
}

}  // namespace

VariantPair variants_named(const std::string& list, const std::vector<Run>& runs) {
  std::vector<std::string> names = split(list, ',');
  if (names.size() != 2) throw InputError("--variants takes two names, as A,B, not '{}'", list);
  std::set<std::string> known;
  for (const Run& run : runs) {
    for (const Record& record : run.file.results) known.insert(record.variant);
  }
  if (known.empty()) throw InputError("'{}' holds no record, so it has no variants to compare", runs.front().path);
  for (std::string& name : names) {
    if (!known.contains(name)) name = match_name("variant", trimmed(name), {known.begin(), known.end()});
  }
  if (names[0] == names[1]) throw InputError("--variants names '{}' twice", names[0]);
  return {names[0], names[1]};
}

Pairings pair_by_case(const std::vector<Run>& runs, const VariantPair& variants) {
  Pairings pairs;
  for (const Run& run : runs) {
    std::set<std::string> seen;
    for (const Record& record : run.file.results) {
      if (record.variant != variants.base && record.variant != variants.now) continue;
      if (!seen.insert(record.case_id() + "/" + record.variant).second) {
        throw InputError("'{}' has two records of '{}' for the case {}", run.path, record.variant, record.case_id());
      }
      Pairing& pair = pairs[record.case_id() + "/" + variants.now];
      (record.variant == variants.base ? pair.base : pair.now).push_back(&record);
    }
  }
  return pairs;
}

Pairing with_usable_base(Pairing pair) {
  if (std::ranges::any_of(pair.base, is_check_only)) pair.base.clear();
  return pair;
}

void add_variant_causes(Finding& finding, const Pairing& pair, const VariantPair& variants) {
  if (pair.now.empty()) finding.note = fmt::format("'{}' did not run", variants.now);
  if (const std::string why = why_untimed(pair.base); finding.outcome == Outcome::added && !why.empty()) {
    finding.set(Outcome::not_gated, fmt::format("'{}' {}", variants.base, why));
  }
  for (const Record* record : pair.base) {
    if (record->status != Status::wrong && record->status != Status::failed) continue;
    const Outcome fault = record->status == Status::wrong ? Outcome::wrong : Outcome::failed;
    if (fault < finding.outcome) finding.set(fault, fmt::format("the base, '{}': {}", variants.base, record->reason));
  }
}

std::vector<std::string> variant_notes(const Pairings& pairs, const VariantPair& variants) {
  std::map<std::string, std::vector<std::string>> cases_of_remark;
  for (const auto& [id, pair] : pairs) {
    const std::string case_id = (pair.now.empty() ? pair.base : pair.now).front()->case_id();
    for (const auto& [name, repeats] : {std::pair{&variants.base, &pair.base}, {&variants.now, &pair.now}}) {
      const std::string remark = remark_on(*repeats);
      if (!remark.empty()) cases_of_remark[fmt::format("'{}' {}", *name, remark)].push_back(case_id);
    }
  }
  std::vector<std::string> notes{fmt::format("'{}' is judged against '{}'", variants.now, variants.base)};
  for (const auto& [remark, ids] : cases_of_remark) {
    notes.push_back(fmt::format("{} in {}, such as {}", remark, count_text(ids.size(), "case"), ids.front()));
  }
  return notes;
}

}  // namespace moebench::compare
