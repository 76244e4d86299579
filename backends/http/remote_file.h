#pragma once

#include "backends/http/downloader.h"
#include "backends/object.h"

namespace bvpfs {

// Reads of a remote file that wait, with enough requested ahead to fill the link.
class RemoteFile : public Object {
 public:
  // Learns the size, and with the same request the first `head_bytes`, which it keeps.
  RemoteFile(Downloader& downloader, std::shared_ptr<Resource> resource, uint64_t head_bytes);

  const std::shared_ptr<Resource>& resource() const { return resource_; }
  const std::string& name() const override { return name_; }
  uint64_t size() const override { return resource_->entry->observed.version.size; }
  void read(uint64_t offset, MutableBytes out) override;
  void stream(const ByteRange& range, MemoryPool& memory, const Sink& sink) override;

  void check_version() override { downloader_.checksums_on_server(resource_, {}); }
  std::vector<uint64_t> current_checksums(const std::vector<ByteRange>& ranges, MemoryPool&) override {
    return downloader_.checksums_on_server(resource_, ranges);
  }

 private:
  void pass_on(const ByteRange& range, const Sink& sink);

  Downloader& downloader_;
  const std::shared_ptr<Resource> resource_;
  const std::string name_;
  const std::string head_;
};

}  // namespace bvpfs
