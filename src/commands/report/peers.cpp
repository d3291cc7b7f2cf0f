#include "commands/report/peers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "commands/report/dataset.hpp"
#include "commands/report/html.hpp"
#include "results/display.hpp"
#include "results/method.hpp"
#include "support/text.hpp"

namespace moebench::report {
namespace {

struct Measured {
  const Record* record = nullptr;
  const Context* context = nullptr;
};

// The fastest kernel of the latest file, by case_key: one for each hardware and cache mode.
using KernelsBySetting = std::map<std::string, Measured>;

struct OurRecords {
  std::map<std::string, KernelsBySetting> kernels;  // by shape_key, and again by case id
  std::set<std::string> variants;
};

std::string shape_key(const Record& record) {
  return operator_title(record) + "\n" + params_key(record);
}

bool is_our_kernel(const Record& record, const ReportSource& source) {
  return record.role == Role::kernel && !source.imported_ids.contains(record.id());
}

OurRecords our_records(const std::vector<ReportSource>& sources) {
  OurRecords ours;
  for (const ReportSource& source : sources) {
    const Context* context = &source.file.context;
    for (const Record& record : source.file.results) {
      if (!source.imported_ids.contains(record.id())) ours.variants.insert(record.variant);
      if (!is_our_kernel(record, source) || !has_meaningful_time(record)) continue;
      for (const std::string& key : {shape_key(record), record.case_id()}) {
        Measured& best = ours.kernels[key][case_key(record, *context)];
        if (best.context != context || record.time_us.median < best.record->time_us.median) best = {&record, context};
      }
    }
  }
  return ours;
}

std::string hardware_name(const Measured& item) {
  if (item.record->device == "cpu") return "CPU";
  const std::string gpu = field_text(item.context->facts, "gpu");
  return gpu.empty() ? kUnknownMethod : gpu;
}

struct MethodGap {
  std::vector<std::string> differences;
  bool separates = false;  // the two times are those of different cases
};

MethodGap method_gap(const Measured& peer, const Measured& ours) {
  MethodGap gap;
  const auto differs = [&](const char* name, const std::string& theirs, const std::string& own) {
    if (theirs == kUnknownMethod) {
      gap.differences.push_back(fmt::format("{} unknown", name));
      return false;
    }
    if (theirs != own) gap.differences.push_back(fmt::format("{} {} instead of {}", name, theirs, own));
    return theirs != own;
  };
  const Record& theirs = *peer.record;
  const Record& own = *ours.record;
  gap.separates = theirs.device == "gpu" && own.device == "cpu"
                      ? differs("hardware", "GPU", "CPU")
                      : differs("hardware", hardware_name(peer), hardware_name(ours));
  if (differs("cache", theirs.cache, own.cache)) gap.separates = true;
  differs("launch", theirs.launch, own.launch);
  if (own.ranks > 1 && differs("transport", theirs.transport, own.transport) &&
      (theirs.transport == "shared-gpu" || own.transport == "shared-gpu")) {
    gap.separates = true;
  }
  return gap;
}

void join_case(Record& peer, const Context& context, const OurRecords& ours) {
  const auto found = ours.kernels.find(peer.params.empty() && ours.kernels.contains(peer.case_id()) ? peer.case_id()
                                                                                                    : shape_key(peer));
  if (found == ours.kernels.end()) {
    peer.details.emplace_back(kPeerApart, std::string("none of our kernels has a time for the same case"));
    return;
  }
  const Measured any = found->second.rbegin()->second;
  peer.benchmark = any.record->benchmark;
  peer.op = any.record->op;
  peer.params = any.record->params;
  peer.ranks = any.record->ranks;
  peer.nodes = any.record->nodes;

  std::vector<Measured> fitting;
  for (const auto& [key, kernel] : found->second) {
    if (!method_gap({&peer, &context}, kernel).separates) fitting.push_back(kernel);
  }
  const Measured kernel = fitting.empty() ? any : fitting.front();
  const std::string differences = join(method_gap({&peer, &context}, kernel).differences, ", ");
  if (fitting.size() != 1) {
    peer.details.emplace_back(kPeerApart,
                              fitting.empty() ? differences : differences + ", and ours ran in several settings");
    peer.details.emplace_back(kPeerJoins, case_key(peer, context) + "\napart");
    return;
  }
  peer.details.emplace_back(kPeerJoins, case_key(*kernel.record, *kernel.context));
  if (!differences.empty()) peer.details.emplace_back(kPeerMethod, differences);
  if (peer.launch != kUnknownMethod && peer.launch != kernel.record->launch) {
    peer.details.emplace_back(kPeerLaunch, peer.launch);
  }
}

}  // namespace

void join_peers(std::vector<ReportSource>& sources) {
  const OurRecords ours = our_records(sources);
  if (ours.kernels.empty()) return;
  for (ReportSource& source : sources) {
    const bool has_kernels =
        std::ranges::any_of(source.file.results, [&](const Record& record) { return is_our_kernel(record, source); });
    for (Record& record : source.file.results) {
      const bool imported = source.imported_ids.contains(record.id());
      if (has_kernels && !imported) continue;
      join_case(record, source.file.context, ours);
      record.role = Role::baseline;
      // Under one name, it would replace our record as a later run of it does.
      if (imported && ours.variants.contains(record.variant)) record.variant += " (imported)";
    }
  }
}

std::string peer_warnings_html(const std::vector<ReportSource>& sources) {
  std::string html;
  for (const ReportSource& source : sources) {
    for (const auto& [key, effect] : {std::pair{kPeerMethod, "Compared despite another or an unknown method"},
                                      {kPeerApart, "Not counted as baselines"}}) {
      std::map<std::string, std::size_t> counts;
      for (const Record& record : source.file.results) {
        if (has_meaningful_time(record) && !record.ceiling) ++counts[field_text(record.details, key)];
      }
      counts.erase("");
      for (const auto& [cause, count] : counts) {
        html += html_banner("warn", fmt::format("{}: {} of {}.", effect, count_text(count, "record"), source.label),
                            "Cause: " + cause + ".");
      }
    }
  }
  return html;
}

}  // namespace moebench::report
