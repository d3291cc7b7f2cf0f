#include "benchmarks/fused_moe/conclusion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ostream>
#include <set>
#include <string>

#include "layer/baselines.hpp"
#include "model/layer_file.hpp"
#include "model/quant.hpp"
#include "results/display.hpp"
#include "support/text.hpp"

namespace moebench::fused_moe {
namespace {

// The fastest verified kernel's time by column, for each token count of each layer.
class TimeGrid {
 public:
  // The row is that of the record's params, apart from `tokens` and `column_param`.
  void add(const Record& record, const std::string& column, const std::string& column_param) {
    const auto* tokens = std::get_if<std::int64_t>(find_field(record.params, "tokens"));
    if (tokens == nullptr || record.role != Role::kernel || record.status != Status::ok) return;
    Fields rest = record.params;
    std::erase_if(rest, [&](const auto& field) { return field.first == "tokens" || field.first == column_param; });
    std::string title = fields_text(rest, " ");
    for (const std::string& caveat : caveats(record)) title += caveat == "warm" ? "" : " [" + caveat + "]";
    auto block = std::find_if(blocks.begin(), blocks.end(), [&](const Block& own) { return own.title == title; });
    if (block == blocks.end()) block = blocks.insert(block, {title, {}});
    double& time = block->rows[*tokens].try_emplace(column, record.time_us.median).first->second;
    time = std::min(time, record.time_us.median);
  }

  using Times = std::map<std::string, double>;
  struct Block {
    std::string title;
    std::map<std::int64_t, Times> rows;
  };
  std::vector<Block> blocks;
};

// A stage that not every layer has gets a column only where it was timed.
std::vector<std::string> stage_columns(const TimeGrid::Block& block) {
  const auto timed = [&](const char* op) {
    return std::ranges::any_of(block.rows, [&](const auto& row) { return row.second.contains(op); });
  };
  std::vector<std::string> columns{"router", "route", "down", "sort", "gemm1", "gemm2", "sum", "up", "shared", "layer"};
  for (const char* op : {"router", "down", "up", "shared"}) {
    if (!timed(op)) std::erase(columns, op);
  }
  if (timed("router") && !timed("route")) std::erase(columns, "route");
  return columns;
}

std::vector<std::string> parallel_columns(const TimeGrid::Block& /*block*/) {
  return {"tp", "ep"};
}

// Prints the rows that have at least two of the columns. `remark` ends each.
template <typename Columns, typename Remark>
void print_grid(const TimeGrid& grid, const std::string& heading, Columns columns_of, Remark remark,
                std::ostream& out) {
  for (const TimeGrid::Block& block : grid.blocks) {
    const std::vector<std::string> columns = columns_of(block);
    std::string lines;
    for (const auto& [tokens, times] : block.rows) {
      if (times.size() < 2) continue;
      lines += fmt::format("{:>10}", tokens);
      for (const std::string& column : columns) {
        lines += fmt::format("{:>10}", times.contains(column) ? figure_text(times.at(column)) : "-");
      }
      lines += remark(times) + "\n";
    }
    if (lines.empty()) continue;
    out << "\n" << heading << ": " << printable(block.title) << "\n    tokens";
    for (const std::string& column : columns) out << fmt::format("{:>10}", column);
    out << "\n" << lines;
  }
}

std::string faster_parallelism(const TimeGrid::Times& times) {
  constexpr double kTie = 1.03;
  const double tp = times.at("tp");
  const double ep = times.at("ep");
  const double ratio = std::max(tp, ep) / std::min(tp, ep);
  return ratio < kTie ? "   a tie" : fmt::format("   {} wins by {:.2f}x", tp < ep ? "tp" : "ep", ratio);
}

// As much of a record's layer as as_shipped_hint reads.
Layer routed_part_of(const Record& record) {
  const auto count = [&](const char* key) {
    const auto* value = std::get_if<std::int64_t>(find_field(record.params, key));
    return value == nullptr ? 0 : *value;
  };
  Layer part{.name = field_text(record.params, "model"), .experts = count("experts"), .top_k = count("top_k")};
  if (field_text(record.details, "router") == router_name(RouterKind::grouped_sigmoid)) {
    part.router.kind = RouterKind::grouped_sigmoid;
  }
  if (const std::string quant = field_text(record.params, "quant"); !quant.empty()) part.quant = parse_quant(quant);
  for (const std::string& remark : split(field_text(record.details, "not_measured"), ';')) {
    part.not_measured.emplace_back(trimmed(remark));
  }
  return part;
}

// For the models that the run did not also measure whole.
void print_as_shipped_hint(const std::vector<Record>& records, std::ostream& out) {
  std::set<std::string> named;
  for (const Record& record : records) {
    if (field_text(record.params, "as_shipped") == "true") named.insert(field_text(record.params, "model"));
  }
  std::vector<Layer> parts;
  for (const Record& record : records) {
    if (named.insert(field_text(record.params, "model")).second) parts.push_back(routed_part_of(record));
  }
  if (!parts.empty()) out << "\n" << printable(as_shipped_hint(parts)) << "\n";
}

}  // namespace

void print_conclusion(const std::vector<Record>& records, std::ostream& out) {
  TimeGrid stages;
  TimeGrid parallelisms;
  TimeGrid shards;
  for (const Record& record : records) {
    stages.add(record, record.op, "");
    const std::string parallel = field_text(record.params, "parallel");
    if (record.op != "layer" || parallel.empty()) continue;
    (find_field(record.params, "shard_of") != nullptr ? shards : parallelisms).add(record, parallel, "parallel");
  }
  const auto nothing = [](const TimeGrid::Times&) { return std::string(); };
  print_grid(stages, "Stages, each on its own (us)", stage_columns, nothing, out);
  print_grid(parallelisms, "Tensor against expert parallelism (us)", parallel_columns, faster_parallelism, out);
  print_grid(shards, "The first rank's share (us)", parallel_columns, nothing, out);
  if (!shards.blocks.empty()) {
    out << "\nA shard is not the busiest rank, and has no communication. To choose a layout, run: moebench advise\n";
  }
  print_stronger_baseline(records, out);
  print_as_shipped_hint(records, out);
}

}  // namespace moebench::fused_moe
