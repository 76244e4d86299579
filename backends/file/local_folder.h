// The local files that one asset names, and the rule on where they may lie.
#pragma once

#include <optional>
#include <vector>

#include "backends/file/local_file.h"
#include "backends/name_list.h"

namespace bvpfs {

// An absolute path with no symbolic links, and what it leads to.
struct RealPath {
  std::string path;
  struct stat status;

  static RealPath of(const std::string& path);
};

// Thread-safe once the last file is added.
class LocalFolder {
 public:
  // Files may lie under `trusted`, and under the held file if that is a folder.
  LocalFolder(LocalContext context, const std::vector<std::string>& trusted);

  // Pins the file at `path`, relative to the folder or absolute, and returns its number.
  uint32_t add(const std::string& path);
  // The same for a file that the user named, wherever it lies. The first is the archive or the manifest.
  uint32_t add(const RealPath& file);
  void finish_adding();

  uint64_t size(uint32_t file) const { return pins_[file].size; }
  std::shared_ptr<Object> open(uint32_t file) const;
  // One for each folder and each set of owner, group, mode and ACL in it.
  std::vector<LocalPath> samples() const;

 private:
  bool allows(const std::string& path) const;
  std::string path_of(uint32_t file) const;

  const std::string prefix_;          // the folder and a slash, or empty
  std::vector<std::string> allowed_;  // likewise
  const LocalContext context_;
  NameList paths_;  // real paths, without prefix_ where they have it
  std::vector<FileVersion> pins_;

  // Blocks mostly share a directory, which is then resolved once.
  struct Directory {
    std::string as_named;
    std::string real_prefix;
    File handle;
  };
  std::optional<Directory> last_directory_;
};

}  // namespace bvpfs
