#include "harness/resume.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "harness/dry_run.hpp"
#include "harness/same_work.hpp"
#include "results/display.hpp"
#include "results/read.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

constexpr const char* kResumedFact = "resumed";

std::vector<std::string> differing_fields(const Fields& before, const Fields& now) {
  std::set<std::string> keys;
  for (const Fields* fields : {&before, &now}) {
    for (const auto& field : *fields) keys.insert(field.first);
  }
  const auto shown = [](const std::string& text) { return text.empty() ? "(unset)" : printable(text); };
  std::vector<std::string> lines;
  for (const std::string& key : keys) {
    const std::string old_text = field_text(before, key);
    const std::string new_text = field_text(now, key);
    if (old_text != new_text)
      lines.push_back(fmt::format("{} was {} and is {}", key, shown(old_text), shown(new_text)));
  }
  return lines;
}

}  // namespace

EarlierRun::EarlierRun(const std::string& path, const std::vector<PlannedCase>& cases,
                       const std::vector<int>& node_of_rank)
    : path_(path), file_(read_result_file(path)) {
  if (file_.incomplete_reason == kDryRun) throw InputError("cannot resume '{}': it is from a dry run", path);
  std::map<std::string, Status> unclaimed;
  for (const Record& record : file_.results) unclaimed[record.id()] = record.status;
  for (const PlannedCase& planned : cases) {
    bool left = false;
    for (const Variant& variant : planned.definition.variants) {
      const auto earlier = unclaimed.extract(planned.id_of(variant, node_of_rank));
      left = left || earlier.empty() || earlier.mapped() == Status::failed;
    }
    cases_left_.push_back(static_cast<char>(left));
  }
  if (unclaimed.empty()) return;
  throw InputError("cannot resume '{}': this job lacks its record {}; give the ranks, suite and flags of: {}", path,
                   printable(unclaimed.begin()->first), printable(field_text(file_.context.facts, "command")));
}

ResultFile EarlierRun::continued_in(Context now) const {
  Fields before = file_.context.facts;
  for (auto& [key, value] : now.facts) {
    const Value* first = find_field(before, key);
    if (first != nullptr && (key == "date" || key == "command")) value = *first;
  }
  std::erase_if(before, [](const auto& fact) { return fact.first == kResumedFact; });
  std::vector<std::string> changes = differing_fields(before, now.facts);
  for (const std::string& change : differing_fields(file_.context.ceilings, now.ceilings)) {
    changes.push_back("ceilings." + change);
  }
  if (!changes.empty()) throw InputError("cannot resume '{}': {}", path_, join(changes, "; "));
  now.facts.emplace_back(kResumedFact, true);
  if (now.sites != file_.context.sites) now.sites.clear();
  now.environment = file_.context.environment;
  return {.context = std::move(now), .results = file_.results};
}

void EarlierRun::refuse_changed_work(const std::vector<PlannedCase>& cases, const Placement& placement,
                                     const Hardware& hardware) const {
  std::map<std::string, const Record*> earlier;
  for (const Record& record : file_.results) earlier[record.id()] = &record;
  const auto job_seed = static_cast<std::int64_t>(cases.front().method.seed);
  for (const PlannedCase& planned : cases) {
    const Record blank = planned.blank_record(placement, hardware);
    for (const Variant& variant : planned.definition.variants) {
      const auto found = earlier.find(for_variant(blank, variant).id());
      if (found == earlier.end()) continue;
      // A plug-in that failed or declined may have been mended since.
      const bool judged = found->second->status == Status::ok || found->second->status == Status::wrong;
      Record now = judged ? for_variant(blank, variant) : blank;
      // A variant that does only its case's communication is recorded without the rest of the work.
      if (found->second->flops == 0 && found->second->hbm_bytes == 0) now.flops = now.hbm_bytes = 0;
      const std::vector<std::string> changes = changes_of_work(*found->second, now, job_seed);
      if (changes.empty()) continue;
      throw InputError("cannot resume '{}': an input of {} has changed ({})", path_, printable(found->first),
                       changes.front());
    }
  }
}

std::vector<std::string> EarlierRun::changed_settings(const Context& now) const {
  std::vector<std::string> changes = differing_fields(file_.context.environment, now.environment);
  if (!now.sites.empty() && !file_.context.sites.empty() && now.sites != file_.context.sites) {
    changes.emplace_back("some ranks have another host or GPU, so the file will name none");
  }
  return changes;
}

}  // namespace moebench
