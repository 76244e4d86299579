// Local files that are read only while they are what they were when first seen.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "backends/object.h"
#include "core/file.h"
#include "core/file_version.h"
#include "core/statistics.h"

namespace bvpfs {

// Keeps the most recently used archives open, so that any number of them need few descriptors. Thread-safe.
class OpenFiles {
 public:
  std::shared_ptr<const File> find(const void* user);
  void add(const void* user, std::shared_ptr<const File> file);
  void remove(const void* user);

 private:
  std::mutex mutex_;
  std::list<std::pair<const void*, std::shared_ptr<const File>>> recent_first_;
};

class LocalFile : public Object {
 public:
  // `path` is absolute and has no symbolic links. Without `open_files`, each read opens the file.
  LocalFile(std::string path, const FileVersion& pin, Statistics& statistics, OpenFiles* open_files = nullptr)
      : path_(std::move(path)), pin_(pin), statistics_(statistics), open_files_(open_files) {}
  ~LocalFile() override;

  const std::string& name() const override { return path_; }
  uint64_t size() const override { return pin_.size; }
  void read(uint64_t offset, MutableBytes out) override;

 private:
  std::shared_ptr<const File> open();
  void check_unchanged(const File& file) const;
  [[noreturn]] void changed() const;

  const std::string path_;
  const FileVersion pin_;
  Statistics& statistics_;
  OpenFiles* const open_files_;
};

}  // namespace bvpfs
