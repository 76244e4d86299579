#include "core/volume/block_source.h"

namespace bvpfs {

bool BlockSource::for_each_needed(std::span<const VolumeBox> boxes, const VisitPart& visit) const {
  struct Stop {};
  try {
    for (const VolumeBox& each : boxes) {
      for_each_block(each.volume, each.box, [&](const BlockInfo& block, const Vec3& position) {
        if (!visit(block, each.box.intersect(Box::at(position, block.size)).relative_to(position)))
          throw Stop();
      });
    }
  } catch (const Stop&) {
    return false;
  }
  return true;
}

void BlockSource::check(const BlockInfo& block, Stored stored, bool /*decodes*/, MemoryPool& memory) const {
  decode(block, block.box(), stored, memory.allocate(block.bytes()).bytes(), memory);
}

MemberRead BlockSource::linear_read(const BlockInfo&, const ByteRange&) const {
  fail_assertion("a source with linear blocks has linear_read()");
}

void BlockSource::stream(const BlockInfo&, MemoryPool&, const std::function<void(Bytes)>&) const {
  fail_assertion("a source with streamable blocks has stream()");
}

}  // namespace bvpfs
