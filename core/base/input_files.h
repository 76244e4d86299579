#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/file.h"
#include "core/base/file_version.h"

namespace bvpfs {

// A file, by whatever name it is reached.
struct FileId {
  dev_t device = 0;
  ino_t inode = 0;

  static FileId of(const struct stat& status) { return {status.st_dev, status.st_ino}; }
  auto operator<=>(const FileId&) const = default;  // NOLINT(modernize-use-nullptr): a false report
};

// The files that a job reads, each pinned as it was before the first read. Pipes, devices and folders have no
// version, and are left out. Not thread-safe.
class InputFiles {
 public:
  struct Pin {
    std::string name;  // its path, unless it is `nameless`
    FileId id;
    FileVersion version;
    std::optional<File> nameless;
  };

  // Throws if there is no such file.
  void add(const std::string& path);
  // For a file whose path is unknown, such as standard input.
  void add_nameless(File file);

  const std::vector<Pin>& pins() const { return pins_; }

  // Throws Cause::stale if one may have been written to, or is no longer at its path.
  void check_unchanged() const;

 private:
  void pin(const std::string& name, const struct stat& status, std::optional<File> nameless);

  std::vector<Pin> pins_;
};

[[noreturn]] void fail_input_changed(std::string_view name);

}  // namespace bvpfs
