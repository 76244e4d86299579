#include "tools/commands/bench/report.h"

#include <fmt/format.h>

#include <set>

#include "tools/commands/bench/charts.h"
#include "tools/commands/bench/table.h"

namespace bvpfs::bench {
namespace {

using Results = std::span<const Result>;

// The colours are Okabe and Ito's, which most colour-blind readers can tell apart.
constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>bvpfs bench</title><style>
:root { color-scheme: light dark; --faint: #8883; --dim: #667; }
@media (prefers-color-scheme: dark) { :root { --dim: #aab; } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1080px; margin: 1.5em auto; padding: 0 1em; }
h1 { font-size: 1.6em; margin: 0; }
h2 { font-size: 1.25em; margin: 1.2em 0 0; padding-top: .7em; border-top: 1px solid var(--faint); }
h3 { font-size: 1em; margin: 1em 0 .4em; }
p, figcaption, h3 span { color: var(--dim); font-weight: normal; margin: .2em 0; }
figure { margin: 0; } figcaption { font-size: 13px; }
.row { display: flex; flex-wrap: wrap; gap: 0 28px; align-items: start; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-size: 12px; white-space: nowrap; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 6px; text-align: left; border-bottom: 1px solid var(--faint); }
.number { text-align: right; }
svg { display: block; max-width: 100%; }
text { font-size: 12px; fill: currentColor; dominant-baseline: central; }
.tick { text-anchor: middle; fill: var(--dim); } .end { text-anchor: end; }
.grid { stroke: var(--faint); }
g { stroke: currentColor; fill: currentColor; }
.box { fill-opacity: .3; } .median { stroke-width: 3; } polyline { fill: none; stroke-width: 2; }
.map { background: #8881; outline: 1px solid var(--faint); fill: #0072b2; shape-rendering: crispEdges; }
.c0 { color: #0072b2; } .c1 { color: #d55e00; } .c2 { color: #009e73; } .c3 { color: #cc79a7; }
.c4 { color: #e69f00; } .c5 { color: #56b4e9; } .c6 { color: #888; } .c7 { color: #b5a800; }
</style></head><body><h1>bvpfs bench</h1>
)";

// What tells `result` from the others, its cache size aside. Results with one name share a colour and a
// curve.
std::string series_of(const Result& result, Results all) {
  std::vector<std::string_view> parts{result.target};
  for (const auto field : {&Result::access, &Result::chunking, &Result::start}) {
    const auto differs = [&](const Result& other) {
      return other.target == result.target && other.*field != result.*field;
    };
    if (std::any_of(all.begin(), all.end(), differs)) parts.push_back(result.*field);
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

// One for each series, in order of appearance, with no points yet.
Curve& curve_of(const Result& result, Results all, std::vector<Curve>& curves) {
  const std::string label = series_of(result, all);
  for (Curve& curve : curves) {
    if (curve.label == label) return curve;
  }
  return curves.emplace_back(Curve{label, curves.size() % kColours});
}

std::string times(Results results) {
  std::vector<Curve> series;
  std::vector<BoxPlot> plots;
  for (const Result& result : results) {
    const Curve& curve = curve_of(result, results, series);
    BoxPlot& plot = plots.emplace_back(BoxPlot{curve.label, curve.colour});
    if (!result.cache_size.empty()) plot.label += ", " + result.cache_size;
    for (int quarter = 0; quarter <= 4; ++quarter)
      plot.seconds[quarter] = result.measured.seconds_at(quarter / 4.0);
  }
  return fmt::format("<h3>Time of a run <span>least, quartiles and greatest of {}</span></h3>{}\n",
                     results[0].measured.seconds.size(), box_plots(plots));
}

// Nothing unless the cache size was swept.
std::string against_cache(Results results, std::string_view title, double (*value_of)(const Measurement&),
                          std::string (*format_value)(double)) {
  std::vector<Curve> curves;
  for (const Result& result : results) {
    Curve& curve = curve_of(result, results, curves);
    const Measurement& measured = result.measured;
    if (measured.cache_bytes && value_of(measured) > 0) {
      curve.points.push_back({static_cast<double>(*measured.cache_bytes), value_of(measured)});
    }
  }
  std::erase_if(curves, [](const Curve& curve) { return curve.points.size() < 2; });
  if (curves.empty()) return "";
  for (Curve& curve : curves) std::sort(curve.points.begin(), curve.points.end());
  return fmt::format("<div><h3>{} <span>by cache size</span></h3>{}</div>\n", title,
                     cache_curves(curves, format_value));
}

// Once for each size of volume.
std::string maps(Results results) {
  std::string html;
  std::set<Vec3> drawn;
  for (const Result& result : results) {
    const Vec3& size = result.measured.shape.size;
    if (!drawn.insert(size).second) continue;
    const ReadMap& map = result.measured.map.value();
    html += fmt::format(
        R"(<h3>Where the reads fell <span>in {}{}; stronger colour is more</span></h3><div class="row">)",
        to_string(size), result.pattern->oriented ? ", at the first orientation" : "");
    for (const auto& [across, down] : {std::pair{0, 1}, {0, 2}, {1, 2}}) {
      const double aspect = static_cast<double>(size[across]) / static_cast<double>(size[down]);
      html += fmt::format("<figure>{}<figcaption>{} across, {} down</figcaption></figure>",
                          heat_map(map.projected(across, down), map.cells[across], aspect), "xyz"[across],
                          "xyz"[down]);
    }
    html += "</div>\n";
  }
  return html;
}

std::string section(Results results) {
  const Pattern& pattern = *results[0].pattern;
  const auto median = [](const Measurement& measured) { return measured.seconds_at(0.5); };
  const auto fetched = [](const Measurement& measured) { return measured.fetched_per_byte().value_or(0); };
  const auto plain = [](double value) { return fmt::format("{:.4g}", value); };
  return fmt::format("<h2>{}</h2><p>{}</p>\n{}<div class=\"row\">{}{}</div>\n{}", pattern.name,
                     pattern.summary, times(results),
                     against_cache(results, "Median time", median, format_time),
                     against_cache(results, "Bytes fetched a byte served", fetched, plain), maps(results));
}

std::string table(Results results) {
  std::vector<std::string> rows(results.size() + 1);
  for (const Column& column : columns_of(results)) {
    const std::string_view style = column.numeric ? R"( class="number")" : "";
    rows[0] += fmt::format("<th{}>{}</th>", style, column.heading);
    for (size_t row = 1; row < rows.size(); ++row) {
      rows[row] += fmt::format("<td{}>{}</td>", style, escaped(column.cells[row - 1]));
    }
  }
  return fmt::format(
      "<h2>All results</h2><p>Percentiles are of single requests. Decoded and fetched are bytes a byte "
      "served.</p>"
      "<div class=\"wide\"><table><tr>{}</tr></table></div>\n",
      fmt::join(rows, "</tr>\n<tr>"));
}

}  // namespace

std::string html_report(Results results) {
  std::string html = fmt::format("{}<p>Reading threads: {}. The axes of the charts are logarithmic.</p>\n",
                                 kHead, results[0].threads);
  for (auto first = results.begin(); first != results.end();) {
    const auto last = std::find_if(first, results.end(),
                                   [&](const Result& result) { return result.pattern != first->pattern; });
    html += section({first, last});
    first = last;
  }
  return html + table(results) + "</body></html>\n";
}

}  // namespace bvpfs::bench
