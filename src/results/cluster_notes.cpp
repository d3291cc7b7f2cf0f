#include "results/cluster_notes.hpp"

#include "results/display.hpp"
#include "results/links.hpp"
#include "results/slow_ranks.hpp"

namespace moebench {

std::vector<std::string> cluster_notes(const ResultFile& file) {
  std::vector<std::string> notes = slow_rank_notes(file);
  for (const LinkMatrix& matrix : link_matrices(file.results)) {
    for (std::string& note : slow_link_notes(matrix, file.context)) notes.push_back(std::move(note));
  }
  return notes;
}

std::string cluster_text(const ResultFile& file) {
  std::string text;
  for (const LinkMatrix& matrix : link_matrices(file.results)) text += "\n" + link_matrix_text(matrix);
  const std::vector<std::string> notes = cluster_notes(file);
  if (!notes.empty()) text += "\n";
  for (const std::string& note : notes) text += "Note: " + printable(note) + "\n";
  return text;
}

}  // namespace moebench
