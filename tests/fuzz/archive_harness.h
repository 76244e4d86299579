// Lists an archive that is held in memory, and takes out each member in both ways.
#pragma once

#include "backends/archive/archive.h"

namespace bvpfs::fuzz {

class MemoryObject : public Object {
 public:
  explicit MemoryObject(Bytes bytes) : bytes_(bytes) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return bytes_.size(); }
  void read(uint64_t offset, MutableBytes out) override {
    if (offset > size() || out.size() > size() - offset) __builtin_trap();
    std::copy_n(bytes_.data() + offset, out.size(), out.data());
  }

 private:
  const std::string name_ = "input";
  const Bytes bytes_;
};

// Nothing if it is refused.
template <class Action>
std::optional<std::string> outcome_of(Action action) try {
  return action();
} catch (const Error&) {
  return std::nullopt;
}

inline void compare_both_ways(const Member& member, Object& object) {
  static MemoryPool memory(64 * kMiB);
  const std::string span = object.read_text(member.offset, member.span().size);
  const auto whole =
      outcome_of([&] { return std::string(text_of(unpack(member, {bytes_of(span)}, memory).bytes)); });
  const auto streamed = outcome_of([&] {
    std::string contents;
    const uint64_t start = member.offset + (member.in_zip() ? zip_header_length(member, bytes_of(span)) : 0);
    unpack_in_pieces(member, object, start, memory, [&](Bytes piece) { contents += text_of(piece); });
    return contents;
  });
  if (whole && (whole->size() != member.size || whole != streamed.value_or(*whole))) __builtin_trap();
}

template <class List>
void exercise_archive(Bytes input, List list) {
  MemoryObject object(input);
  outcome_of([&] {
    const ArchiveListing listing = list(object);
    Archive archive(listing);
    for (uint32_t index = 0; index < listing.names.size(); ++index) {
      const std::optional<MemberId> id = archive.find(listing.names[index]);
      if (id && archive[*id].size < kMiB) compare_both_ways(archive[*id], object);
    }
    return std::string();
  });
}

}  // namespace bvpfs::fuzz
