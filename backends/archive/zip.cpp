// The central directory of a ZIP archive, after PKWARE's APPNOTE.
//
// ZIP libraries refuse what BVP writers make: disk numbers of 1, and entry counts cut to 16 bits. So neither
// is read here, and the directory is walked by its size.
#include <algorithm>
#include <numeric>

#include "backends/archive/archive.h"
#include "core/base/checksum.h"
#include "core/sources/bvp/metadata_checksum.h"

namespace bvpfs {
namespace {

constexpr size_t kEndBytes = 22;
constexpr size_t kLocatorBytes = 20;
constexpr size_t kEnd64Bytes = 56;
constexpr size_t kEntryBytes = 46;
constexpr uint64_t kMaxDeflateRatio = 1032;

[[noreturn]] void damaged(std::string_view fault) {
  fail(Cause::invalid, "the ZIP directory is damaged: {}", fault);
}

std::string_view part(std::string_view record, size_t offset, size_t size) {
  if (offset + size > record.size()) damaged("a record is cut short");
  return record.substr(offset, size);
}

template <class Value>
uint64_t field(std::string_view record, size_t offset) {
  return load<Value>(bytes_of(part(record, offset, sizeof(Value))).data());
}

// Where the end record starts in `tail`. A comment may hold the signature too, so one whose own comment runs
// exactly to the end of the file goes before one that is followed by padding.
size_t find_end_record(std::string_view tail) {
  std::optional<size_t> padded;
  for (size_t at = 0; (at = tail.find("PK\5\6", at)) != tail.npos && at + kEndBytes <= tail.size(); ++at) {
    const size_t end = at + kEndBytes + field<uint16_t>(tail, at + 20);
    if (end == tail.size()) return at;
    if (end < tail.size()) padded = at;
  }
  if (!padded) fail(Cause::invalid, "the archive is truncated: the ZIP directory at its end is missing");
  return *padded;
}

ByteRange find_directory(Object& object) {
  // Most archives have no comment, and over a network the rest of a long tail would be voxel data.
  const auto read_tail = [&](uint64_t most) {
    const uint64_t size = std::min(object.size(), most);
    return object.read_text(object.size() - size, size);
  };
  std::string tail = read_tail(kLocatorBytes + kEndBytes);
  if (tail.rfind("PK\5\6") != kLocatorBytes || !tail.ends_with(std::string(2, '\0')))
    tail = read_tail(kLocatorBytes + kEndBytes + 0xFFFF);
  const uint64_t tail_start = object.size() - tail.size();
  const size_t at = at_place(object.name(), [&] { return find_end_record(tail); });
  uint64_t end = tail_start + at;
  ByteRange directory{field<uint32_t>(tail, at + 16), field<uint32_t>(tail, at + 12)};

  if (at >= kLocatorBytes && part(tail, at - kLocatorBytes, 4) == "PK\6\7") {
    const uint64_t start = field<uint64_t>(tail, at - kLocatorBytes + 8);
    const std::string record =
        start < end && end - start >= kEnd64Bytes ? object.read_text(start, kEnd64Bytes) : "";
    if (record.starts_with("PK\6\6")) {
      directory = {field<uint64_t>(record, 48), field<uint64_t>(record, 40)};
      end = start;
    }
  }
  if (directory.offset > end || directory.size > end - directory.offset) {
    fail(Cause::invalid,
         "{}: the ZIP directory lies outside the file, which is damaged or one part of several",
         object.name());
  }
  return directory;
}

// An entry's extra fields from the one with `id` on. Less than a field's header is left if there is none.
std::string_view from_extra_field(std::string_view extra, uint16_t id) {
  while (extra.size() >= 4 && field<uint16_t>(extra, 0) != id) {
    extra.remove_prefix(std::min<size_t>(extra.size(), 4 + field<uint16_t>(extra, 2)));
  }
  return extra;
}

// Our field counts only where it ends the directory, so that an archive opens after a tool has added to it.
void check_directory(std::string_view directory, std::string_view last_extra) {
  const std::string_view ours = from_extra_field(last_extra, kZipChecksumField);
  if (ours.size() != 4 + sizeof(uint64_t) || ours.end() != directory.end()) return;
  directory.remove_suffix(sizeof(uint64_t));
  if (field<uint64_t>(ours, 4) == checksum(bytes_of(directory))) return;
  damaged(
      "its checksum does not match; if you edited the archive on purpose, unzip it, and use the folder or "
      "zip that anew");
}

// Fields that do not fit in 32 bits are all ones, and follow in an extra field.
void read_zip64_fields(std::string_view extra, Member& member) {
  extra = from_extra_field(extra, 1);
  if (extra.size() < 4) return;
  size_t at = 4;
  for (uint64_t* value : {&member.size, &member.stored_size, &member.offset}) {
    if (*value == UINT32_MAX) *value = field<uint64_t>(extra, std::exchange(at, at + 8));
  }
}

Packing packing_of(std::string_view entry) {
  if (field<uint16_t>(entry, 8) & 1) return Packing::zip_encrypted;
  const uint64_t method = field<uint16_t>(entry, 10);
  return method == 0 ? Packing::zip_stored : method == 8 ? Packing::zip_deflated : Packing::zip_unknown;
}

ArchiveListing read_entries(std::string_view directory) {
  ArchiveListing listing;
  const std::string_view whole = directory;
  std::string name;
  while (!directory.empty()) {
    if (!directory.starts_with("PK\1\2"))
      damaged(fmt::format("entry {} has no signature", listing.members.size()));
    name = part(directory, kEntryBytes, field<uint16_t>(directory, 28));
    std::replace(name.begin(), name.end(), '\\', '/');  // as some Windows tools write it
    const std::string_view extra = part(directory, kEntryBytes + name.size(), field<uint16_t>(directory, 30));

    Member member{.offset = field<uint32_t>(directory, 42),
                  .size = field<uint32_t>(directory, 24),
                  .stored_size = field<uint32_t>(directory, 20),
                  .crc = static_cast<uint32_t>(field<uint32_t>(directory, 16)),
                  .packing = packing_of(directory)};
    read_zip64_fields(extra, member);
    if ((member.packing == Packing::zip_stored && member.size != member.stored_size) ||
        (member.packing == Packing::zip_deflated && member.size / kMaxDeflateRatio > member.stored_size)) {
      damaged(fmt::format("the two sizes of '{}' disagree", name));
    }
    if (!name.ends_with('/')) listing.add(name, member);
    const size_t length = kEntryBytes + name.size() + extra.size() + field<uint16_t>(directory, 32);
    directory.remove_prefix(part(directory, 0, length).size());
    if (directory.empty()) check_directory(whole, extra);
  }
  return listing;
}

void measure_header_room(ArchiveListing& listing, uint64_t end) {
  std::vector<MemberId> last_first(listing.members.size());
  std::iota(last_first.rbegin(), last_first.rend(), 0);
  const auto later = [&](MemberId a, MemberId b) {
    return listing.members[a].offset > listing.members[b].offset;
  };
  if (!std::is_sorted(last_first.begin(), last_first.end(), later)) {
    std::sort(last_first.begin(), last_first.end(), later);
  }
  for (const MemberId id : last_first) {
    Member& member = listing.members[id];
    const uint64_t room = end - std::min(end, member.offset);
    if (room < kZipHeaderBytes || room - kZipHeaderBytes < member.stored_size) {
      damaged(fmt::format("'{}' runs into what follows it", listing.names[id]));
    }
    member.header_room = std::min(room - member.stored_size, kMaxZipHeaderBytes);
    end = member.offset;
  }
}

}  // namespace

ArchiveListing list_zip(Object& object) {
  const ByteRange place = find_directory(object);
  const std::string directory = read_index(object, place.offset, place.size);
  return at_place(object.name(), [&] {
    ArchiveListing listing = read_entries(directory);
    measure_header_room(listing, place.offset);
    return listing;
  });
}

}  // namespace bvpfs
