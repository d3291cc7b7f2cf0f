#include "commands/compare/comparability.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "commands/compare/other_work.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench::compare {
namespace {

using ValueSet = std::set<std::string>;

constexpr const char* kUnset = "(unset)";
constexpr std::array kBlockingFacts{"gpu", "method_version", "mps"};
// These differ in every run.
constexpr std::array kUnremarkableFacts{"date", "command", "CUDA_MPS_PIPE_DIRECTORY", "CUDA_MPS_LOG_DIRECTORY"};

template <typename Names>
bool is_listed(const Names& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::string change_text(const std::string& name, const ValueSet& base, const ValueSet& now) {
  return fmt::format("{}: {} -> {}", name, join({base.begin(), base.end()}, " and "),
                     join({now.begin(), now.end()}, " and "));
}

// A mix within one side is as bad as a difference between the sides.
bool is_uniform(const ValueSet& base, const ValueSet& now) {
  return base == now && base.size() == 1;
}

ValueSet context_values(const std::vector<Run>& runs, Fields Context::*part, const std::string& key) {
  ValueSet values;
  for (const Run& run : runs) {
    const std::string text = field_text(run.file.context.*part, key);
    values.insert(text.empty() ? kUnset : text);
  }
  return values;
}

ValueSet context_keys(const std::vector<Run>& base, const std::vector<Run>& now, Fields Context::*part) {
  ValueSet keys;
  for (const auto* runs : {&base, &now}) {
    for (const Run& run : *runs) {
      for (const auto& field : run.file.context.*part) keys.insert(field.first);
    }
  }
  return keys;
}

ValueSet record_values(const Repeats& repeats, std::string Record::*member) {
  ValueSet values;
  for (const Record* record : repeats) values.insert((record->*member).empty() ? kUnset : record->*member);
  return values;
}

ValueSet hosts_of(const std::vector<Run>& runs) {
  ValueSet hosts;
  for (const Run& run : runs) {
    for (const RankSite& site : run.file.context.sites) hosts.insert(site.host);
  }
  return hosts;
}

// Names only those of the new runs, since a base of many nights may have been on every host of a cluster.
void add_new_hosts(const std::vector<Run>& base, const std::vector<Run>& now, Differences& differences) {
  const ValueSet known = hosts_of(base);
  ValueSet added = hosts_of(now);
  std::erase_if(added, [&](const std::string& host) { return known.contains(host); });
  if (known.empty() || added.empty()) return;
  differences.shown.push_back("hosts that the base did not use: " + join({added.begin(), added.end()}, ", "));
}

bool ran_on_cpu(const std::vector<Run>& runs) {
  const std::vector<Record>& records = runs.front().file.results;
  return !records.empty() && records.front().device == "cpu";
}

}  // namespace

Differences context_differences(const std::vector<Run>& base, const std::vector<Run>& now) {
  Differences differences;
  for (const auto part : {&Context::facts, &Context::ceilings, &Context::environment}) {
    for (const std::string& key : context_keys(base, now, part)) {
      const ValueSet before = context_values(base, part, key);
      const ValueSet after = context_values(now, part, key);
      const bool blocks =
          part == &Context::facts && (is_listed(kBlockingFacts, key) || (key == "cpu" && ran_on_cpu(now)));
      if (blocks && !is_uniform(before, after)) {
        differences.blocking.push_back(change_text(key, before, after));
      } else if (before != after && !is_listed(kUnremarkableFacts, key)) {
        differences.shown.push_back(change_text(part == &Context::ceilings ? "ceilings." + key : key, before, after));
      }
    }
  }
  add_new_hosts(base, now, differences);
  return differences;
}

void RecordDifferences::add(const Repeats& timed_base, const Repeats& timed_now) {
  constexpr std::array kMembers{std::pair{"device", &Record::device}, std::pair{"transport", &Record::transport},
                                std::pair{"launch", &Record::launch}, std::pair{"cache", &Record::cache}};
  for (const auto& [name, member] : kMembers) {
    const ValueSet before = record_values(timed_base, member);
    const ValueSet after = record_values(timed_now, member);
    if (is_uniform(before, after)) continue;
    Occurrences& occurrences = methods_[change_text(name, before, after)];
    if (occurrences.count++ == 0) occurrences.first_id = timed_now.front()->id();
  }
  for (const WorkChange& change : work_changes(timed_base, timed_now)) {
    const auto side = [](const std::vector<std::string>& values) {
      return values.empty() ? ValueSet{kUnset} : ValueSet(values.begin(), values.end());
    };
    Occurrences& occurrences = work_[change.key];
    if (occurrences.count++ > 0) continue;
    occurrences.first_id = timed_now.front()->id();
    occurrences.first_change = change_text(change.key, side(change.base), side(change.now));
    occurrences.blocks = change.other_input;
  }
}

void RecordDifferences::add_to(Differences& differences) const {
  for (const auto& [change, occurrences] : methods_) {
    differences.blocking.push_back(
        fmt::format("{} in {}, such as {}", change, count_text(occurrences.count, "record"), occurrences.first_id));
  }
  for (const auto& [key, occurrences] : work_) {
    (occurrences.blocks ? differences.blocking : differences.shown)
        .push_back(fmt::format(
            "{} in {}, such as {} ({})", occurrences.blocks ? "another layer or load file" : "the counted work",
            count_text(occurrences.count, "record"), occurrences.first_id, occurrences.first_change));
  }
}

}  // namespace moebench::compare
