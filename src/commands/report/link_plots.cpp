// The matrices of `links` as heat maps. The darker a cell, the longer its pair took.
#include <fmt/core.h>

#include <cmath>
#include <map>

#include "commands/report/labels.hpp"
#include "commands/report/plots.hpp"
#include "commands/report/svg.hpp"
#include "results/display.hpp"
#include "results/links.hpp"

namespace moebench::report {
namespace {

constexpr double kRankLabelWidth = 30;
constexpr double kMapLeft = Svg::kMargin + kRankLabelWidth;
constexpr double kWidestCell = 48;
constexpr double kLeastCellForFigure = 40;
constexpr const char* kSlowOutline = R"( stroke="#e0202f" stroke-width="2")";

class HeatMap {
 public:
  HeatMap(const LinkMatrix& matrix, const Caption& caption) : matrix_(matrix), svg_(caption) {
    for (const MeasuredLink& link : matrix.links) place_[link.rank] = place_[link.peer] = 0;
    int count = 0;
    for (auto& [rank, place] : place_) place = count++;
    cell_ = std::min(kWidestCell, (Svg::kWidth - Svg::kMargin - kMapLeft) / count);
    fastest_us_ = std::ranges::min(matrix.links, {}, &MeasuredLink::us).us;
    // The scale spans at least a factor of two, or the noise among equal links would fill it.
    darkest_us_ = std::max(2 * fastest_us_, std::ranges::max(matrix.links, {}, &MeasuredLink::us).us);
    svg_.grow(Svg::kLineHeight + 4);
    top_ = svg_.bottom();
    svg_.grow(cell_ * count);
  }

  std::string draw() {
    draw_ranks();
    for (const bool slow : {false, true}) {  // so that no cell covers an outline
      for (const MeasuredLink& link : matrix_.links) {
        if (link.slow != slow) continue;
        draw_cell(link, link.rank, link.peer);
        draw_cell(link, link.peer, link.rank);
      }
    }
    draw_key();
    return svg_.finish();
  }

 private:
  double darkness(double us) const { return std::log(us / fastest_us_) / std::log(darkest_us_ / fastest_us_); }

  void draw_box(double x, double y, double size, double dark, bool slow, const std::string& tip) {
    const auto channel = [&](double light, double deep) { return std::lround(light + dark * (deep - light)); };
    svg_.add(fmt::format(
        R"(<rect x="{0:.1f}" y="{1:.1f}" width="{2:.1f}" height="{2:.1f}" fill="#{3:02x}{4:02x}{5:02x}"{6}>{7}</rect>)",
        x, y, size, channel(0xdc, 0x0a), channel(0xeb, 0x2f), channel(0xfa, 0x66), slow ? kSlowOutline : "",
        tip.empty() ? "" : "<title>" + markup_text(tip) + "</title>"));
  }

  void draw_ranks() {
    const auto every = static_cast<int>(std::ceil(kRankLabelWidth / cell_));
    for (const auto& [rank, place] : place_) {
      if (place % every != 0) continue;
      const double middle = (place + 0.5) * cell_;
      svg_.text(kMapLeft + middle, top_ - 5, std::to_string(rank), Svg::kFaintInk, "middle");
      svg_.text(kMapLeft - 5, top_ + middle + 4, std::to_string(rank), Svg::kFaintInk, "end");
    }
  }

  void draw_cell(const MeasuredLink& link, int row, int column) {
    const double x = kMapLeft + place_.at(column) * cell_;
    const double y = top_ + place_.at(row) * cell_;
    const std::string figure = figure_text(matrix_.figure(link.us));
    draw_box(x, y, 0.95 * cell_, darkness(link.us), link.slow,
             fmt::format("ranks {} and {}: {} {}{}", row, column, figure, matrix_.unit(), link.slow ? ", slow" : ""));
    if (cell_ < kLeastCellForFigure) return;
    svg_.text(x + 0.475 * cell_, y + cell_ / 2 + 4, figure, darkness(link.us) > 0.55 ? "#fff" : Svg::kInk, "middle");
  }

  void draw_key() {
    constexpr double kBox = 12;
    svg_.grow(Svg::kLineHeight + 6);
    double x = kMapLeft;
    const auto entry = [&](double dark, bool slow, const std::string& text) {
      draw_box(x, svg_.bottom() - kBox + 1, kBox, dark, slow, "");
      svg_.text(x + kBox + 5, svg_.bottom(), text, Svg::kFaintInk);
      x += 2 * kBox + 5 + Svg::width_of(text);
    };
    for (const double us : {fastest_us_, darkest_us_}) {
      entry(darkness(us), false, figure_text(matrix_.figure(us)) + " " + matrix_.unit());
    }
    if (std::ranges::any_of(matrix_.links, &MeasuredLink::slow)) entry(0, true, "slow");
  }

  const LinkMatrix& matrix_;
  Svg svg_;
  std::map<int, int> place_;  // of each rank that has a link
  double cell_ = 0;
  double top_ = 0;
  double fastest_us_ = 0;
  double darkest_us_ = 0;
};

}  // namespace

std::vector<Plot> link_plots(const std::vector<MergedCase>& cases) {
  std::vector<Plot> plots;
  for (const CaseGroup& group : group_by(cases, [](const MergedCase& item) { return item.setting; })) {
    std::vector<Record> records;
    for (const MergedCase* item : group) records.insert(records.end(), item->records.begin(), item->records.end());
    const std::string setting = group.front()->setting;
    for (const LinkMatrix& matrix : link_matrices(records)) {
      const auto draw = [matrix, setting](const std::string& title) {
        const std::string subtitle = matrix.shape.variant + ", " + params_title(matrix.shape, "bytes");
        return HeatMap(matrix, caption_for(matrix.shape, setting, title, subtitle)).draw();
      };
      plots.push_back({plot_name(matrix.shape, "", matrix.is_latency() ? "latency" : "bandwidth"), "links",
                       matrix.title(), traits_of(matrix.shape, setting), draw});
    }
  }
  return plots;
}

}  // namespace moebench::report
