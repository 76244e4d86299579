#include "backends/archive/archive.h"

#include <xxhash.h>

#include <random>

#include "backends/url.h"
#include "core/base/text.h"
#include "core/sources/probe.h"

namespace bvpfs {
namespace {

constexpr MemberId kEmpty = ~MemberId{0};

// Unknown to an archive, which could otherwise choose names that all collide.
const uint64_t kHashSeed = std::random_device()();

}  // namespace

void ArchiveListing::add(std::string_view name, const Member& member) {
  is_normal_path(name) ? names.add(name) : names.add(normal_path(name));
  members.push_back(member);
}

std::string read_index(Object& object, uint64_t offset, uint64_t size) {
  if (size > kMaxIndexBytes) {
    fail(Cause::invalid, "{}: its index of {} is over the limit of {}", object.name(), format_size(size),
         format_size(kMaxIndexBytes));
  }
  return object.read_text(offset, size);
}

Archive::Archive(ArchiveListing listing)
    : members_(std::move(listing.members)),
      names_(std::move(listing.names)),
      slots_(std::bit_ceil(2 * members_.size() + 1), kEmpty),
      is_ambiguous_(members_.size()) {
  for (MemberId id = 0; id < size(); ++id) {
    if (constexpr MemberId kAhead = 16; id + kAhead < size())
      __builtin_prefetch(&slots_[first_slot_of(names_[id + kAhead])]);
    MemberId& slot = slots_[slot_of(names_[id])];
    if (slot == kEmpty) {
      slot = id;
    } else {
      const Member& first = members_[slot];
      if (!first.in_zip() || first.crc != members_[id].crc || first.size != members_[id].size)
        is_ambiguous_[slot] = true;
      is_ambiguous_[id] = true;
    }
  }
  if (!find(kManifestName)) top_folder_ = find_top_folder();
  manifest_ = *find(kManifestName);
}

size_t Archive::first_slot_of(std::string_view name) const {
  return XXH3_64bits_withSeed(name.data(), name.size(), kHashSeed) & (slots_.size() - 1);
}

size_t Archive::slot_of(std::string_view name) const {
  size_t slot = first_slot_of(name);
  while (slots_[slot] != kEmpty && names_[slots_[slot]] != name) slot = (slot + 1) & (slots_.size() - 1);
  return slot;
}

// Someone zipped the asset's folder rather than its contents.
std::string Archive::find_top_folder() const {
  const std::string ending = fmt::format("/{}", kManifestName);
  std::string_view found;
  for (MemberId id = 0; id < size(); ++id) {
    const std::string_view name = names_[id];
    if (!name.ends_with(ending) || name.starts_with("__MACOSX/") || name == found) continue;
    if (!found.empty()) {
      fail(Cause::invalid, "the archive holds several assets ('{}' and '{}'); unpack it first", found, name);
    }
    found = name;
  }
  if (found.empty()) {
    fail(Cause::invalid, "the archive has no {}, so it is not a BVP asset; 'bvpfs pack' makes one",
         kManifestName);
  }
  return std::string(found.substr(0, found.size() - kManifestName.size()));
}

std::optional<MemberId> Archive::find(std::string_view path) {
  if (slots_.empty()) return std::nullopt;
  std::string name = top_folder_ + std::string(path);
  if (!is_normal_path(name)) name = normal_path(name);
  const MemberId id =
      next_ < size() && names_[next_] == name && !is_ambiguous_[next_] ? next_ : slots_[slot_of(name)];
  if (id == kEmpty) return std::nullopt;
  next_ = id + 1;
  if (is_ambiguous_[id]) fail(Cause::invalid, "the archive has more than one '{}'", path);
  if (members_[id].packing == Packing::zip_encrypted) {
    fail(Cause::invalid, "'{}' is encrypted; unpack the archive first", path);
  }
  if (members_[id].packing == Packing::zip_unknown) {
    fail(Cause::invalid, "'{}' is neither stored nor deflated; unpack the archive first", path);
  }
  return id;
}

void Archive::forget_names() {
  std::exchange(names_, {});
  std::exchange(slots_, {});
  std::exchange(is_ambiguous_, {});
  members_.shrink_to_fit();
}

}  // namespace bvpfs
