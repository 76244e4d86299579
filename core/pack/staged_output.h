// A file or folder that appears under its name only when it is complete.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/base/file.h"
#include "core/base/input_files.h"
#include "core/base/mutex.h"

namespace bvpfs {

// The folder in which a packed asset keeps its blocks.
constexpr std::string_view kBlockFolder = "b";

// A file grows without a name where the filesystem allows, so that even SIGKILL leaves nothing. Otherwise it,
// or a folder, grows under a hidden name beside the output. Thread-safe.
class StagedOutput {
 public:
  // Creates nothing. Throws if `path` is taken and may not be replaced.
  StagedOutput(std::string path, bool replace);
  ~StagedOutput() { discard(); }

  const std::string& name() const { return name_; }  // as the user gave it

  // The file or folder that had the output's name at the start.
  const std::optional<FileId>& replaced() const { return replaced_; }
  // Throws if `input` is that, or lies in it.
  void check_spares(const FileId& input, std::string_view input_name) const;

  // Call one of these, once. The second gives the path to write under.
  const File& create_file();
  std::string create_folder();

  // A nameless file on the same filesystem as the output.
  File scratch_file();

  // Waits until what was written is on the disk. On a filesystem that fails can_sync_filesystem(), a folder's
  // writer must have synced what is inside it.
  void sync() const;
  // Gives the output its name, for good. Requires sync(), or a power cut could keep the name and lose the
  // data.
  void publish();
  // Removes whatever is not published, even while it is being written. All later calls fail.
  void discard() noexcept;

 private:
  void check_target() const;
  void list_replaced_folder();
  void check_not_discarded() const REQUIRES(mutex_);
  File open_nameless() const;
  File open_staging(int flags) REQUIRES(mutex_);
  void replace_target() REQUIRES(mutex_);
  void sync_name() const;

  const std::string name_;
  const bool replace_;
  std::string target_;   // absolute, with links resolved
  mode_t withheld_ = 0;  // permissions
  std::optional<FileId> replaced_;
  std::set<FileId> in_replaced_;

  File file_;  // set once, by create_file() or create_folder()

  Mutex mutex_;
  std::string staging_ GUARDED_BY(mutex_);
  bool staging_exists_ GUARDED_BY(mutex_) = false;
  bool discarded_ GUARDED_BY(mutex_) = false;
};

}  // namespace bvpfs
