// All of bench's JSON, so that one file includes the library.
#pragma once

#include "tools/commands/bench/measure.h"

namespace bvpfs::bench {

std::string results_json(std::span<const Result> results);

// From the text of .bvpfs/stats.json.
ReaderCounts counts_of_mount(const std::string& statistics);

}  // namespace bvpfs::bench
