// The remote files that one asset names.
#pragma once

#include <unordered_map>

#include "backends/http/remote_file.h"
#include "backends/name_list.h"
#include "core/base/mutex.h"

namespace bvpfs {

// Thread-safe once the last file is added.
class RemoteFolder {
 public:
  // `manifest` is that of a remote folder, and becomes its first file. Without one, URLs must be absolute.
  RemoteFolder(Downloader& downloader, std::shared_ptr<Owner> owner, std::shared_ptr<RemoteFile> manifest);

  // For an archive or a manifest.
  static std::shared_ptr<Resource> resource_at(Location location, std::shared_ptr<Owner> owner);

  Downloader& downloader() const { return downloader_; }
  const Owner& owner() const { return *owner_; }

  // Returns the file's number. Makes no request.
  uint32_t add(std::string_view url);
  void finish_adding();

  // Known once any of the file has been read.
  std::optional<uint64_t> size(uint32_t file) const;
  std::shared_ptr<Resource> resource(uint32_t file);
  std::shared_ptr<Object> open(uint32_t file, uint64_t head_bytes);

 private:
  Location locate(std::string_view url) const;

  Downloader& downloader_;
  const std::shared_ptr<Owner> owner_;
  const std::shared_ptr<RemoteFile> manifest_;
  NameList urls_;
  const std::shared_ptr<std::deque<Version>> pins_ = std::make_shared<std::deque<Version>>();

  // A Resource is large, so it exists only while its file is being read.
  Mutex mutex_;
  std::unordered_map<uint32_t, std::weak_ptr<Resource>> in_use_ GUARDED_BY(mutex_);
  size_t next_sweep_ GUARDED_BY(mutex_) = 0;
};

}  // namespace bvpfs
