// Cutting what is asked for into parts of chunks.
#pragma once

#include "core/engine/chunk_cache.h"

namespace bvpfs {

// Elements of a volume, and the dense array that they go to.
struct ElementSpan {
  Box box;
  uint64_t out_offset = 0;
  // A byte range can start or end inside an element. That element is a span of its own, with these set.
  uint64_t skipped_bytes = 0;
  uint64_t kept_bytes = 0;
};

// Calls visit(ElementSpan) for the few spans that make up `range` of `frame` laid out as a raw file.
template <class Visit>
void for_each_span(const Box& frame, uint64_t element_bytes, ByteRange range, Visit&& visit) {
  const Vec3 size = frame.size();
  for (uint64_t done = 0; done < range.size;) {
    const uint64_t first = (range.offset + done) / element_bytes;
    const uint64_t skipped = (range.offset + done) % element_bytes;
    const uint64_t whole = skipped > 0 ? 0 : (range.size - done) / element_bytes;
    if (whole == 0) {
      const uint64_t kept = std::min(element_bytes - skipped, range.size - done);
      visit(ElementSpan{Box::at(frame.low + point_at(first, size), {1, 1, 1}), done, skipped, kept});
      done += kept;
    }
    for_each_box_of_range(size, first, first + whole, [&](const Box& box) {
      visit(ElementSpan{Box::at(frame.low + box.low, box.size()), done});
      done += product(box.size()) * element_bytes;
    });
  }
}

// Calls visit(chunk) for each cell of a block of `size`, cut into cells of `cell`, that meets `part`.
template <class Visit>
void for_each_cell(const Vec3& size, const Vec3& cell, const Box& part, Visit&& visit) {
  const Box block{{}, size};
  if (cell == size) return visit(block);
  for (uint64_t z = part.low[2] / cell[2] * cell[2]; z < part.high[2]; z += cell[2]) {
    for (uint64_t y = part.low[1] / cell[1] * cell[1]; y < part.high[1]; y += cell[1]) {
      for (uint64_t x = part.low[0] / cell[0] * cell[0]; x < part.high[0]; x += cell[0]) {
        visit(Box::at({x, y, z}, cell).intersect(block));
      }
    }
  }
}

}  // namespace bvpfs
