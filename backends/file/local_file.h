// Local files that are read only while they are what they were when first seen.
#pragma once

#include <list>
#include <memory>

#include "backends/object.h"
#include "backends/version_check.h"
#include "core/base/file.h"
#include "core/base/file_version.h"
#include "core/base/mutex.h"
#include "core/base/statistics.h"

namespace bvpfs {

// Keeps the most recently used archives and folders open, so that any number of them need few descriptors.
// Thread-safe.
class OpenFiles {
 public:
  std::shared_ptr<const File> find(const void* user);
  void add(const void* user, std::shared_ptr<const File> file);
  void remove(const void* user);

 private:
  Mutex mutex_;
  std::list<std::pair<const void*, std::shared_ptr<const File>>> recent_first_ GUARDED_BY(mutex_);
};

// An archive or a folder. While it is open, it does not matter where it is moved. Thread-safe.
class HeldFile {
 public:
  // `path` is absolute and has no symbolic links.
  HeldFile(std::string path, int flags, OpenFiles& open_files)
      : path_(std::move(path)), flags_(flags), open_files_(open_files) {}
  HeldFile(const HeldFile&) = delete;
  ~HeldFile() { open_files_.remove(this); }

  const std::string& path() const { return path_; }
  std::shared_ptr<const File> open() const;

 private:
  const std::string path_;
  const int flags_;
  OpenFiles& open_files_;
};

// What the local files of one asset share.
struct LocalContext {
  Statistics& statistics;
  std::shared_ptr<VersionCheck> versions;
  std::shared_ptr<HeldFile> held;  // the archive, or the folder with a final slash
};

class LocalFile : public Object {
 public:
  // `path` is absolute and has no symbolic links. Each read opens the file, unless it is the held one.
  LocalFile(std::string path, const FileVersion& version, LocalContext context, bool holds_manifest)
      : path_(std::move(path)),
        version_(version),
        context_(std::move(context)),
        holds_manifest_(holds_manifest) {}

  const std::string& name() const override { return path_; }
  uint64_t size() const override { return version_.size; }
  void read(uint64_t offset, MutableBytes out) override;
  void check_version() override { check_unchanged(*open()); }

 private:
  std::shared_ptr<const File> open() const;
  void check_unchanged(const File& file) const;

  const std::string path_;
  const FileVersion version_;
  const LocalContext context_;
  const bool holds_manifest_;
};

}  // namespace bvpfs
