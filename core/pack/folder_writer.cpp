#include <fcntl.h>

#include "core/base/error.h"
#include "core/base/sync.h"
#include "core/pack/archive_writer.h"

namespace bvpfs {
namespace {

class FolderWriter final : public ArchiveWriter {
 public:
  explicit FolderWriter(StagedOutput& output)
      : name_(output.name()),
        path_(output.create_folder()),
        syncs_each_(!can_sync_filesystem(open_member(".", O_RDONLY))) {
    if (mkdir(fmt::format("{}/{}", path_, kBlockFolder).c_str(), 0777) != 0) fail_errno(name_);
  }

  uint64_t add(const std::string& name, Bytes data) override {
    const File file = open_member(name, O_WRONLY | O_CREAT | O_EXCL);
    file.write_at(0, data);
    flush_to_server(file);
    syncs_each_ ? sync_file(file) : start_writeback(file);
    return 0;
  }

  void read_back(const std::string& name, uint64_t offset, MutableBytes out) const override {
    open_member(name, O_RDONLY).read_at(offset, out);
  }

  void finish(std::string_view manifest) override {
    add("manifest.json", bytes_of(manifest));
    if (syncs_each_) sync_file(open_member(std::string(kBlockFolder), O_RDONLY));
  }

 private:
  // Messages name the output, not the hidden folder.
  File open_member(const std::string& name, int flags) const {
    const int descriptor = open((path_ + '/' + name).c_str(), flags | O_CLOEXEC, 0666);
    if (descriptor < 0) fail_errno(name_);
    return {descriptor, name_};
  }

  const std::string name_;
  const std::string path_;
  const bool syncs_each_;  // which costs a flush of the disk's cache for each block
};

}  // namespace

std::unique_ptr<ArchiveWriter> write_folder(StagedOutput& output, uint64_t /*header_bytes*/) {
  return std::make_unique<FolderWriter>(output);
}

}  // namespace bvpfs
