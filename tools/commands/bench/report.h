#pragma once

#include "tools/commands/bench/measure.h"

namespace bvpfs::bench {

// One HTML page that needs no other file and runs no script. Requires results with maps, grouped by pattern.
std::string html_report(std::span<const Result> results);

}  // namespace bvpfs::bench
