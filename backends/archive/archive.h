// The index of a SAF or ZIP archive.
#pragma once

#include <optional>
#include <vector>

#include "backends/archive/member.h"
#include "backends/name_list.h"

namespace bvpfs {

constexpr uint64_t kMaxIndexBytes = 2 * kGiB;

// Members are known to lie inside their file.
struct ArchiveListing {
  NameList names;
  std::vector<Member> members;

  void add(std::string_view name, const Member& member);
};

ArchiveListing list_saf(Object& object);
ArchiveListing list_zip(Object& object);

// Reads `size` bytes of index, if that is within the limit.
std::string read_index(Object& object, uint64_t offset, uint64_t size);

class Archive {
 public:
  Archive() = default;  // with no members
  // Throws unless there is one manifest.
  explicit Archive(ArchiveListing listing);

  MemberId size() const { return static_cast<MemberId>(members_.size()); }
  const Member& operator[](MemberId id) const { return members_[id]; }
  MemberId manifest() const { return manifest_; }

  // `path` is relative to the manifest. Throws if the member is there but cannot be used.
  std::optional<MemberId> find(std::string_view path);
  void forget_names();

 private:
  size_t first_slot_of(std::string_view name) const;
  size_t slot_of(std::string_view name) const;
  std::string find_top_folder() const;

  std::vector<Member> members_;
  NameList names_;
  std::vector<MemberId> slots_;     // a hash table of names, with linear probing
  std::vector<bool> is_ambiguous_;  // set too for each repeat of a name, which is never found
  std::string top_folder_;          // empty, or ending in a slash
  MemberId manifest_ = 0;
  MemberId next_ = 0;  // manifests mostly name members in order, which saves a search
};

}  // namespace bvpfs
