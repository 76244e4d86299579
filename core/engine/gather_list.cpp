#include "core/engine/gather_list.h"

#include <algorithm>

namespace bvpfs {

std::vector<Bytes> GatherList::parts(Bytes out) {
  std::sort(runs_.begin(), runs_.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<Bytes> parts;
  parts.reserve(runs_.size() + 2);
  const uint8_t* next = out.data();
  for (const auto& [place, run] : runs_) {
    if (place > next) parts.emplace_back(next, place);
    parts.push_back(run);
    next = place + run.size();
  }
  if (next < out.data() + out.size()) parts.emplace_back(next, out.data() + out.size());
  return parts;
}

}  // namespace bvpfs
