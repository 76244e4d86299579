// How a member lies in its file, and how its bytes are taken out.
#pragma once

#include <functional>

#include "backends/object.h"
#include "core/base/memory_pool.h"
#include "core/volume/store.h"

namespace bvpfs {

constexpr uint64_t kZipHeaderBytes = 30;  // without the name and the extra field
constexpr uint64_t kMaxZipHeaderBytes = kZipHeaderBytes + 2 * 0xFFFF;

enum class Packing : uint8_t { plain, zip_stored, zip_deflated, zip_encrypted, zip_unknown };

struct Member {
  uint64_t offset = 0;  // of its ZIP header, or else of its contents
  uint64_t size = 0;    // of its contents
  uint64_t stored_size = 0;
  uint32_t crc = 0;
  // Only a ZIP header tells its own length. This is the room that the next member leaves for it, so that one
  // read brings both header and data.
  uint32_t header_room : 24 = 0;
  Packing packing : 8 = Packing::plain;

  static Member plain(uint64_t offset, uint64_t size) { return {offset, size, size}; }

  bool in_zip() const { return packing != Packing::plain; }
  ByteRange span() const { return {offset, header_room + stored_size}; }
};
static_assert(sizeof(Member) == 32);

[[noreturn]] void fail_too_short(std::string_view file, uint64_t size, uint64_t needed);
[[noreturn]] void fail_too_long(std::string_view file, uint64_t size, uint64_t most);

// The length of the ZIP header whose first kZipHeaderBytes are `header`.
uint64_t zip_header_length(const Member& member, Bytes header);

// The contents of `member`, given the bytes of its span. Checks its CRC.
SharedBytes unpack(const Member& member, SharedBytes span, MemoryPool& memory);

// Passes on the contents of `member`, whose stored bytes begin at `start`. Checks its CRC at the end.
void unpack_in_pieces(const Member& member, Object& object, uint64_t start, MemoryPool& memory,
                      const Object::Sink& sink);

}  // namespace bvpfs
