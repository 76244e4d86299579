// Charts as SVG elements, styled by the page that holds them. Labels may be any text.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace bvpfs::bench {

std::string escaped(std::string_view text);  // for HTML and SVG

constexpr size_t kColours = 8;  // the page has classes c0, c1 and so on

struct BoxPlot {
  std::string label;
  size_t colour = 0;
  std::array<double, 5> seconds{};  // least, quartiles, greatest
};
std::string box_plots(const std::vector<BoxPlot>& plots);

struct Curve {
  std::string label;
  size_t colour = 0;
  std::vector<std::array<double, 2>> points;  // bytes of cache and a positive value, in order of size
};
std::string cache_curves(const std::vector<Curve>& curves, std::string (*format_value)(double));

// `cells` are rows of `columns` values. `aspect` is the width of the whole over its height.
std::string heat_map(const std::vector<double>& cells, size_t columns, double aspect);

}  // namespace bvpfs::bench
