// Label tables, for the importers that find one inside a volume file.
#pragma once

#include <map>

#include "core/imports/import.h"

namespace bvpfs {

constexpr uint64_t kMaxLabelTableBytes = 16 * kMiB;

// What import_labels() makes of a file's text.
std::vector<Label> parse_labels(std::string_view text);

std::vector<Label> sorted_labels(std::map<int64_t, Label> by_value);

// The colour whose channels run from 0 to `full`, or nothing if one lies outside.
std::optional<std::array<uint8_t, 3>> colour_of(const Real3& channels, double full);

}  // namespace bvpfs
