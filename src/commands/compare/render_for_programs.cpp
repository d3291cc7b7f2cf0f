#include <array>
#include <nlohmann/json.hpp>

#include "commands/compare/render.hpp"
#include "results/display.hpp"
#include "results/json_text.hpp"
#include "support/text.hpp"

namespace moebench::compare {
namespace {

OutputJson finding_json(const Finding& finding) {
  const auto figure = [](std::optional<double> value) { return value ? json_measured(*value) : OutputJson(); };
  OutputJson object;
  object["id"] = finding.id;
  object["result"] = outcome_name(finding.outcome);
  object["fails"] = fails_gate(finding.outcome);
  object["base_us"] = figure(finding.base_us);
  object["new_us"] = figure(finding.new_us);
  object["change_percent"] = figure(finding.change_percent);
  object["noise_percent"] = figure(finding.noise_percent);
  object["allowed_percent"] = figure(finding.allowed_percent);
  object["sol_percent"] = figure(finding.sol_percent);
  object["min_sol_percent"] = figure(finding.min_sol_percent);
  object["note"] = finding.note;
  object["drift_percent"] = figure(finding.drift_percent);
  object["tail_change_percent"] = figure(finding.tail_change_percent);
  return object;
}

class JunitSuite {
 public:
  enum class Mark { passed, failure, error, skipped };

  void add(const std::string& group, const std::string& name, Mark mark, const std::string& message, double us = 0) {
    cases_ += fmt::format(R"(  <testcase classname="moebench.{}" name="{}" time="{:.9f}")", markup_text(group),
                          markup_text(name), us / 1e6);
    ++count_;
    ++marked_[static_cast<std::size_t>(mark)];
    constexpr std::array kElements{"", "failure", "error", "skipped"};
    cases_ += mark == Mark::passed ? "/>\n"
                                   : fmt::format("><{0} message=\"{1}\">{1}</{0}></testcase>\n",
                                                 kElements[static_cast<std::size_t>(mark)], markup_text(message));
  }

  std::string xml() const {
    return fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        " <testsuite name=\"moebench\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n"
        "{} </testsuite>\n</testsuites>\n",
        count_, marked_[1], marked_[2], marked_[3], cases_);
  }

 private:
  std::string cases_;
  std::size_t count_ = 0;
  std::array<std::size_t, 4> marked_{};
};

std::string junit_message(const Finding& finding) {
  if (finding.outcome != Outcome::slower) return outcome_name(finding.outcome) + ": " + finding.note;
  return fmt::format("slower: {} -> {}, {:+.1f}% where {:.1f}% is allowed", time_text(finding.base_us.value_or(0)),
                     time_text(finding.new_us.value_or(0)), finding.change_percent.value_or(0),
                     finding.allowed_percent.value_or(0));
}

}  // namespace

std::string judgement_json(const Judgement& judgement) {
  OutputJson document;
  document["passed"] = judgement.exit_code == ExitCode::success;
  document["exit_code"] = static_cast<int>(judgement.exit_code);
  document["verdict"] = verdict_line(judgement);
  document["not_comparable"] = judgement.incomparable;
  document["incomplete"] = judgement.incomplete;
  document["changes"] = judgement.changes;
  document["notes"] = judgement.notes;
  document["base_files"] = judgement.base_files;
  document["new_files"] = judgement.new_files;
  if (judgement.variants) {
    document["base_variant"] = judgement.variants->base;
    document["new_variant"] = judgement.variants->now;
  }
  OutputJson& findings = document["findings"] = OutputJson::array();
  for (const Finding& finding : judgement.findings) findings.push_back(finding_json(finding));
  return json_text_by_id(document);
}

std::string judgement_junit(const Judgement& judgement) {
  using Mark = JunitSuite::Mark;
  JunitSuite suite;
  if (judgement.exit_code == ExitCode::not_comparable) {
    suite.add("gate", "the runs are comparable", Mark::error, join(judgement.incomparable, "; "));
  }
  if (!judgement.incomplete.empty()) {
    suite.add("gate", "the runs are complete", Mark::failure, join(judgement.incomplete, "; "));
  }
  for (const Finding& finding : judgement.findings) {
    const Mark otherwise = finding.outcome == Outcome::not_gated ? Mark::skipped : Mark::passed;
    suite.add(finding.id.substr(0, finding.id.find('/')), finding.id,
              fails_gate(finding.outcome) ? Mark::failure : otherwise, junit_message(finding),
              finding.new_us.value_or(0));
  }
  return suite.xml();
}

}  // namespace moebench::compare
