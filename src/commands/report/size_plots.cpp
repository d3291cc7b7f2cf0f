// Time and rate against size; a case that stands alone gets a bar for each variant.
#include <fmt/core.h>

#include "commands/report/labels.hpp"
#include "commands/report/plots.hpp"
#include "results/display.hpp"
#include "results/method.hpp"

namespace moebench::report {
namespace {

struct Rate {
  std::string name;
  std::optional<double> Derived::*figure;
};

// The rate that the field quotes for such an operator.
Rate rate_for(const CaseGroup& sweep) {
  const Record& largest = sweep.back()->shape();
  if (largest.bus_factor > 0) return {"busbw, GB/s", &Derived::busbw_gbps};
  if (largest.logical_bytes > 0) return {"logical GB/s", &Derived::algbw_gbps};
  if (largest.flops > 0 && largest.bound != "hbm") return {"TFLOP/s", &Derived::tflops};
  return {"GB/s", &Derived::hbm_gbps};
}

bool mixes_caches(const CaseGroup& sweep) {
  const auto differs = [&](const MergedCase* item) { return item->shape().cache != sweep.front()->shape().cache; };
  return std::any_of(sweep.begin(), sweep.end(), differs);
}

std::string series_title(const Record& record, bool name_cache) {
  std::string title = variant_title(record);
  if (record.launch == "eager" && record.device != "cpu") title += ", eager";
  if (has_unknown_method(record) && record.device != "cpu") title += ", method unknown";
  return name_cache && record.cache == "warm" ? title + ", warm" : title;
}

// `value_of` gives a record's height; the speed-of-light line is that of a record that takes no longer.
template <typename ValueOf>
std::string sweep_svg(const CaseGroup& sweep, const std::string& title, const AxisSpec& y, ValueOf value_of) {
  const Record& shape = sweep.front()->shape();
  const std::string size = size_param(shape);
  const AxisSpec sizes{size, Scale::log2};
  LineChart chart{caption_for(sweep, title, params_title(shape, size)), sizes, y, {}};
  Series limit{"speed of light", Stroke::limit, {}};
  const bool name_cache = mixes_caches(sweep);
  for (const MergedCase* item : sweep) {
    const double x = size_of(item->shape());
    for (const Record& record : item->records) {
      const std::optional<double> value = value_of(record);
      if (!value) continue;
      const std::string name = series_title(record, name_cache);
      series_named(chart.series, name, stroke_of(record))
          .points.push_back({x, *value, fmt::format("{}, {} {}: {} {}", name, x, size, figure_text(*value), y.name)});
    }
    Record ideal = item->shape();
    ideal.time_us.median = ideal.sol_us;
    if (ideal.sol_us > 0) limit.points.push_back({x, value_of(ideal).value_or(0), ""});
  }
  chart.series.push_back(std::move(limit));
  return line_chart_svg(std::move(chart));
}

std::string variant_bars_svg(const MergedCase& item, const std::string& title) {
  std::vector<Bar> bars;
  for (std::size_t i = 0; i < item.records.size(); ++i) {
    const Record& record = item.records[i];
    const double speedup = record.role == Role::kernel ? item.figures[i].speedup.value_or(0) : 0;
    bars.push_back({series_title(record, false), record.time_us.median, record.sol_us,
                    speedup > 0 ? fmt::format("{:.2f}x", speedup) : "", record.role != Role::kernel});
  }
  return bar_chart_svg(caption_for({&item}, title, params_title(item.shape())), bars);
}

void add_sweep_plots(std::vector<Plot>& plots, const CaseGroup& sweep) {
  const Record& shape = sweep.front()->shape();
  const Fields traits = traits_of(shape, sweep.front()->setting, {size_param(shape)});
  const auto draw_time = [sweep](const std::string& title) {
    return sweep_svg(sweep, title, {"us", Scale::log10},
                     [](const Record& r) { return std::optional(r.time_us.median); });
  };
  plots.push_back({plot_name(shape, size_param(shape), "time"), operator_title(shape),
                   "Time of " + operator_title(shape), traits, draw_time});
  const Rate rate = rate_for(sweep);
  if (!(rates_of(sweep.back()->shape()).*rate.figure)) return;
  const auto draw_rate = [sweep, rate](const std::string& title) {
    return sweep_svg(sweep, title, {rate.name, Scale::linear},
                     [&](const Record& r) { return rates_of(r).*rate.figure; });
  };
  plots.push_back({plot_name(shape, size_param(shape), "rate"), operator_title(shape),
                   "Rate of " + operator_title(shape), traits, draw_rate});
}

}  // namespace

std::vector<Plot> size_plots(const std::vector<MergedCase>& cases) {
  std::vector<Plot> plots;
  for (const CaseGroup& sweep : size_sweeps(cases)) {
    if (size_of(sweep.front()->shape()) < size_of(sweep.back()->shape())) {
      add_sweep_plots(plots, sweep);
      continue;
    }
    for (const MergedCase* item : sweep) {
      plots.push_back({plot_name(item->shape(), "", "time"), operator_title(item->shape()),
                       "Time of " + operator_title(item->shape()), traits_of(item->shape(), item->setting),
                       [item](const std::string& title) { return variant_bars_svg(*item, title); }});
    }
  }
  return plots;
}

}  // namespace moebench::report
