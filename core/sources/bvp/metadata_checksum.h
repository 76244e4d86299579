// The checksums of a manifest and of an archive's index, as docs/extensions.md specifies them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace bvpfs {

// The extra field that ends a ZIP directory. Its eight bytes are checksum() of all of the directory before
// them.
constexpr uint16_t kZipChecksumField = 0x5642;

// A JSON text's checksum of itself: its first entry, which covers the text that follows, but for white space.
struct JsonChecksum {
  std::string_view key;
  std::string_view subject;  // for messages

  // `"key":"digits"`, with digits that fill_in() replaces.
  std::string blank_entry() const;
  // Requires that the first entry of `json` is blank_entry().
  void fill_in(std::string& json) const;

  // Returns whether the first entry of `json` is this checksum. Throws if it is, and does not match.
  bool check(std::string_view json) const;
  // A parser calls this for each `key` that check() has not vouched for.
  [[noreturn]] void fail_mismatch() const;
};

constexpr JsonChecksum kManifestChecksum{"BVPFS_manifestChecksum", "manifest.json"};
constexpr JsonChecksum kSafIndexChecksum{"BVPFS_indexChecksum", "the SAF index"};

}  // namespace bvpfs
