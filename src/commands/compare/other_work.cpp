#include "commands/compare/other_work.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "support/text.hpp"

namespace moebench::compare {
namespace {

// Details that a record has only where its layer has that part, so that their absence is a value too.
constexpr std::array kLayerParts{"router_scale",        "ue8m0_scales", "group_score", "glu_limit",   "glu_alpha",
                                 "glu_linear_offset",   "choice_bias",  "logit_bias",  "latent_norm", "expert_biases",
                                 "shared_intermediate", "shared_quant", "shared_gate", "model_hidden"};
// Details of the input that older files lack. They count between the records that have them, as do the next.
constexpr std::array kInputDetails{"activation", "router", "renormalize", "groups", "top_groups", "routing_checksum"};
constexpr std::array kCountedDetails{"seed", "active_experts", "max_over_mean", "rows", "distinct_rows", "max_tokens"};
constexpr std::array kCosts{std::pair{"flops", &Record::flops}, std::pair{"hbm_bytes", &Record::hbm_bytes},
                            std::pair{"wire_bytes", &Record::wire_bytes}};

// The different values of one key. A stored file may have rounded a fraction.
class DistinctValues {
 public:
  // The text of the first value that was the same.
  std::string name_of(const Value& value) {
    constexpr double kRounding = 1e-6;
    std::string text = to_text(value);
    const std::optional<double> number = std::holds_alternative<std::string>(value) ? std::nullopt : parse_number(text);
    if (!number) return text;
    for (const auto& [known, name] : numbers_) {
      if (std::abs(known - *number) <= kRounding * std::abs(known)) return name;
    }
    numbers_.emplace_back(*number, text);
    return text;
  }

 private:
  std::vector<std::pair<double, std::string>> numbers_;
};

// `value_of` gives nothing for a record that says nothing of the key.
template <typename ValueOf>
void add_change(WorkChange change, const Repeats& base, const Repeats& now, ValueOf value_of,
                std::vector<WorkChange>& changes) {
  DistinctValues distinct;
  for (const auto& [records, names] : {std::pair{&base, &change.base}, {&now, &change.now}}) {
    for (const Record* record : *records) {
      const std::optional<Value> value = value_of(*record);
      if (!value) continue;
      std::string name = distinct.name_of(*value);
      if (std::ranges::find(*names, name) == names->end()) names->push_back(std::move(name));
    }
  }
  const bool mixed = change.base.size() > 1 || change.now.size() > 1;
  if (mixed || (!change.base.empty() && !change.now.empty() && change.base != change.now)) {
    changes.push_back(std::move(change));
  }
}

std::optional<Value> detail_of(const Record& record, const char* key) {
  const Value* value = find_field(record.details, key);
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

}  // namespace

std::vector<WorkChange> work_changes(const Repeats& base, const Repeats& now) {
  std::vector<WorkChange> changes;
  for (const char* key : kLayerParts) {
    // Another program's record may have no details at all.
    const auto part = [key](const Record& record) -> std::optional<Value> {
      if (record.details.empty()) return std::nullopt;
      return detail_of(record, key).value_or(std::string("(unset)"));
    };
    add_change({.key = key, .other_input = true}, base, now, part, changes);
  }
  for (const char* key : kInputDetails) {
    const auto detail = [key](const Record& record) { return detail_of(record, key); };
    add_change({.key = key, .other_input = true}, base, now, detail, changes);
  }
  if (!changes.empty()) return changes;  // the counts follow from these
  for (const char* key : kCountedDetails) {
    const auto detail = [key](const Record& record) { return detail_of(record, key); };
    add_change({.key = key}, base, now, detail, changes);
  }
  for (const auto& [key, member] : kCosts) {
    const auto cost = [amount = member](const Record& record) {
      return record.*amount > 0 ? std::optional<Value>(record.*amount) : std::nullopt;
    };
    add_change({.key = key}, base, now, cost, changes);
  }
  return changes;
}

}  // namespace moebench::compare
