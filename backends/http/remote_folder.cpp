#include "backends/http/remote_folder.h"

#include "backends/url.h"
#include "core/sources/probe.h"

namespace bvpfs {

RemoteFolder::RemoteFolder(Downloader& downloader, std::shared_ptr<Owner> owner,
                           std::shared_ptr<RemoteFile> manifest)
    : downloader_(downloader), owner_(std::move(owner)), manifest_(std::move(manifest)) {
  if (manifest_) add(kManifestName);
}

std::shared_ptr<Resource> RemoteFolder::resource_at(Location location, std::shared_ptr<Owner> owner) {
  return std::make_shared<Resource>(
      Resource{std::make_shared<Target>(Target{std::move(location), std::move(owner), true}), nullptr,
               std::make_shared<Version>()});
}

uint32_t RemoteFolder::add(std::string_view url) {
  if (is_url(url) || url.starts_with("//")) locate(url);  // so that a malformed one fails now
  urls_.add(url);
  pins_->emplace_back();
  return urls_.size() - 1;
}

void RemoteFolder::finish_adding() {
  urls_.shrink_to_fit();
}

Location RemoteFolder::locate(std::string_view url) const {
  if (is_url(url)) return Location::parse(url);
  const Location& base = manifest_->resource()->location();
  // A colon in a file's name does not make a scheme of it.
  Location location = base.resolve(url.starts_with('/') ? std::string(url) : fmt::format("./{}", url));
  // A token in the manifest's query is for its folder, unless it is a signature that can only be for one
  // file.
  const bool is_inside = location.name().starts_with(base.name().substr(0, base.name().rfind('/') + 1));
  if (is_inside && location.query.empty() && !base.query.empty() && !base.has_parameter("x-amz-signature") &&
      !base.has_parameter("x-goog-signature") && !base.has_parameter("awsaccesskeyid")) {
    location.query = base.query;
  }
  return location;
}

std::optional<uint64_t> RemoteFolder::size(uint32_t file) const {
  if (manifest_ && file == 0) return manifest_->size();
  const uint64_t bytes = std::atomic_ref((*pins_)[file].size);
  return bytes == kUnknownSize ? std::nullopt : std::optional(bytes);
}

std::shared_ptr<Resource> RemoteFolder::resource(uint32_t file) {
  if (manifest_ && file == 0) return manifest_->resource();
  const Lock lock(mutex_);
  if (auto resource = in_use_[file].lock()) return resource;
  if (in_use_.size() >= next_sweep_) {
    std::erase_if(in_use_, [](auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * in_use_.size() + 1024;
  }

  Location location = locate(urls_[file]);
  const bool is_ours = manifest_ && location.origin() == manifest_->resource()->location().origin();
  auto resource = std::make_shared<Resource>(
      Resource{std::make_shared<Target>(Target{std::move(location), owner_}),
               is_ours ? manifest_->resource() : nullptr, std::shared_ptr<Version>(pins_, &(*pins_)[file])});
  in_use_[file] = resource;
  return resource;
}

std::shared_ptr<Object> RemoteFolder::open(uint32_t file, uint64_t head_bytes) {
  if (manifest_ && file == 0) return manifest_;
  return std::make_shared<RemoteFile>(downloader_, resource(file), head_bytes);
}

}  // namespace bvpfs
