#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "results/display.hpp"
#include "results/links.hpp"
#include "support/text.hpp"

namespace moebench {
namespace {

constexpr int kRanksPerBlock = 16;  // which fit the width of the table

// The columns of one block of ranks.
struct LinkBlock {
  std::set<int> columns;
  std::map<int, std::map<int, std::string>> cells;  // by row and column
};

// Its last character is the mark.
std::string link_cell(const LinkMatrix& matrix, const MeasuredLink& link) {
  if (link.status != Status::ok) return link.status == Status::wrong ? "WRONG " : "FAILED ";
  return figure_text(matrix.figure(link.us)) + (link.slow ? "*" : " ");
}

std::string block_text(const LinkBlock& block) {
  const auto line = [&](const std::string& start, const auto& cell_at) {
    std::string text = fmt::format("  {:<4}", start);
    for (const int column : block.columns) text += fmt::format(" {:>6}", cell_at(column));
    return text.erase(text.find_last_not_of(' ') + 1) + "\n";
  };
  std::string text = line("rank", [](int column) { return fmt::format("{} ", column); });
  for (const auto& row : block.cells) {
    const auto& cells = row.second;
    text +=
        line(std::to_string(row.first), [&](int column) { return cells.contains(column) ? cells.at(column) : "- "; });
  }
  return text;
}

}  // namespace

std::string link_matrix_text(const LinkMatrix& matrix) {
  std::map<int, LinkBlock> blocks;
  for (const MeasuredLink& link : matrix.links) {
    for (const auto& [row, column] : {std::pair(link.rank, link.peer), std::pair(link.peer, link.rank)}) {
      LinkBlock& block = blocks[column / kRanksPerBlock];
      block.columns.insert(column);
      block.cells[row][column] = link_cell(matrix, link);
    }
  }
  std::string heading = matrix.title() + ": " + variant_title(matrix.shape);
  for (const std::string& caveat : caveats(matrix.shape)) heading += " [" + caveat + "]";
  if (std::ranges::any_of(matrix.links, &MeasuredLink::slow)) heading += "; * is slow";
  std::vector<std::string> texts;
  for (const auto& [index, block] : blocks) texts.push_back(block_text(block));
  return heading + "\n" + join(texts, "\n");
}

}  // namespace moebench
