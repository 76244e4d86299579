#include "tools/commands/bench/charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/text.h"
#include "tools/commands/bench/table.h"

namespace bvpfs::bench {
namespace {

// Puts positive values between two coordinates, by their logarithms.
class LogScale {
 public:
  // `values` must not be empty. The scale has a margin around them, and spans at least a factor of three.
  LogScale(const std::set<double>& values, double from, double to) : from_(from), to_(to) {
    const double span = std::log10(*values.rbegin() / *values.begin());
    const double margin = std::max(span * 0.06, (0.5 - span) / 2);
    low_ = std::log10(*values.begin()) - margin;
    high_ = low_ + span + 2 * margin;
  }

  double operator()(double value) const {
    return std::lerp(from_, to_, (std::log10(value) - low_) / (high_ - low_));
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (auto power = static_cast<int>(std::floor(low_)); power <= high_; ++power) {
      for (const int digit : {1, 2, 5}) {
        const double at = power + std::log10(digit);
        if (at >= low_ && at <= high_ && (digit == 1 || high_ - low_ < 2.5))
          values.push_back(std::pow(10, at));
      }
    }
    return values;
  }

 private:
  double from_, to_, low_, high_;
};

std::string svg(double width, double height, std::string_view body) {
  return fmt::format(R"(<svg role="img" viewBox="0 0 {0:.0f} {1:.0f}" width="{0:.0f}">{2}</svg>)", width,
                     height, body);
}

std::string line(std::string_view style, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", style, x1, y1, x2, y2);
}

std::string text(std::string_view style, double x, double y, std::string_view words) {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", style, x, y, escaped(words));
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : on_one_line(text)) {
    const bool special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    html += special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return html;
}

std::string box_plots(const std::vector<BoxPlot>& plots) {
  constexpr double kWidth = 1080, kRow = 24, kLetter = 7, kRight = kWidth - 80;
  std::set<double> values;
  double left = 0;
  for (const BoxPlot& plot : plots) {
    values.insert(plot.seconds.begin(), plot.seconds.end());
    left = std::max(left, std::min(kWidth * 0.55, kLetter * static_cast<double>(plot.label.size()) + 16));
  }
  const LogScale x(values, left, kRight);
  const double bottom = kRow * static_cast<double>(plots.size());

  std::string body;
  for (const double tick : x.ticks()) {
    body += line("grid", x(tick), 0, x(tick), bottom) + text("tick", x(tick), bottom + 12, format_time(tick));
  }
  double y = kRow / 2;
  for (const BoxPlot& plot : plots) {
    const auto [least, lower, median, upper, greatest] = plot.seconds;
    body += text("end", left - 10, y, plot.label) + text("end", kWidth - 2, y, format_time(median));
    body += fmt::format(R"(<g class="c{}"><title>{} to {}</title>{})", plot.colour, format_time(least),
                        format_time(greatest), line("whisker", x(least), y, x(greatest), y));
    body +=
        fmt::format(R"(<rect class="box" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="14"/>{}</g>)", x(lower),
                    y - 7, x(upper) - x(lower), line("median", x(median), y - 8, x(median), y + 8));
    y += kRow;
  }
  return svg(kWidth, bottom + 24, body);
}

std::string cache_curves(const std::vector<Curve>& curves, std::string (*format_value)(double)) {
  constexpr double kWidth = 525, kLeft = 60, kBottom = 190, kLegendRow = 18;
  std::set<double> sizes;
  std::set<double> values;
  for (const Curve& curve : curves) {
    for (const auto& [size, value] : curve.points) {
      sizes.insert(size);
      values.insert(value);
    }
  }
  const LogScale x(sizes, kLeft, kWidth - 10);
  const LogScale y(values, kBottom, 8);

  std::string body;
  for (const double size : sizes) {
    body += line("grid", x(size), 8, x(size), kBottom);
    body += text("tick", x(size), kBottom + 12, format_size(static_cast<uint64_t>(size)));
  }
  for (const double tick : y.ticks()) {
    body += line("grid", kLeft, y(tick), kWidth - 10, y(tick)) +
            text("tick end", kLeft - 6, y(tick), format_value(tick));
  }
  double legend = kBottom + 34;
  for (const Curve& curve : curves) {
    std::string points;
    body += fmt::format(R"(<g class="c{}">)", curve.colour);
    for (const auto& [size, value] : curve.points) {
      points += fmt::format("{:.1f},{:.1f} ", x(size), y(value));
      body += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5"><title>{}</title></circle>)", x(size),
                          y(value), format_value(value));
    }
    body += fmt::format(R"(<polyline points="{}"/>{}</g>)", points,
                        line("median", kLeft, legend, kLeft + 18, legend));
    body += text("", kLeft + 26, legend, curve.label);
    legend += kLegendRow;
  }
  return svg(kWidth, legend, body);
}

std::string heat_map(const std::vector<double>& cells, size_t columns, double aspect) {
  constexpr double kSide = 200;
  constexpr int kShades = 8;
  const double most = *std::max_element(cells.begin(), cells.end());
  const auto shade = [&](size_t cell) {
    return cells[cell] == 0 ? 0 : static_cast<int>(std::ceil(cells[cell] / most * kShades));
  };

  // One path a shade, with a rectangle for each run of cells in a row.
  std::array<std::string, kShades + 1> paths;
  for (size_t first = 0, last = 1; first < cells.size(); first = last++) {
    while (last % columns != 0 && shade(last) == shade(first)) ++last;
    paths[shade(first)] +=
        fmt::format("M{0} {1}h{2}v1h-{2}z", first % columns, first / columns, last - first);
  }
  std::string body;
  for (int index = 1; index <= kShades; ++index) {
    body += fmt::format(R"(<path d="{}" opacity="{:.2f}"/>)", paths[index], 0.15 + 0.85 * index / kShades);
  }
  aspect = std::clamp(aspect, 0.125, 8.0);
  return fmt::format(
      R"(<svg role="img" class="map" viewBox="0 0 {} {}" width="{:.0f}" height="{:.0f}" preserveAspectRatio="none">{}</svg>)",
      columns, cells.size() / columns, kSide * std::min(aspect, 1.0), kSide / std::max(aspect, 1.0), body);
}

}  // namespace bvpfs::bench
