#include "backends/backends.h"

#include <fcntl.h>

#include "backends/asset_store.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/sources/probe.h"

namespace bvpfs {
namespace {

// Throws unless it is an archive, or may be a manifest.
SourceKind kind_of(Object& object) {
  const SourceKind kind = probe_file(object.read_text(0, std::min<uint64_t>(object.size(), kProbeBytes)));
  if (is_url(object.name()) && kind == SourceKind::web_page) {
    fail(Cause::invalid, "{}: this is a web page, not a BVP asset; it may want a login, or link to the file",
         object.name());
  }
  if (is_archive(kind) || kind == SourceKind::json || lower_case(object.name()).ends_with(".json"))
    return kind;
  fail(Cause::invalid,
       "{}: not a BVP asset (a SAF or ZIP archive, or a manifest); 'bvpfs pack' makes one from a volume",
       object.name());
}

std::optional<Archive> read_archive(Object& file, Fingerprint& fingerprint) {
  FingerprintedObject object(file, fingerprint);
  const SourceKind kind = kind_of(object);
  if (!is_archive(kind)) return std::nullopt;
  ArchiveListing listing = kind == SourceKind::saf ? list_saf(object) : list_zip(object);
  return at_place(object.name(), [&] { return Archive(std::move(listing)); });
}

const Owner& owner_of(const Store& store) {
  return *static_cast<const AssetStore&>(store).remote_owner();
}

}  // namespace

struct Backends::Shared {
  BackendOptions options;
  MemoryPool& memory;
  Statistics& statistics;
  const Credentials credentials{options.remote};
  OpenFiles open_files;
  Mutex mutex;
  std::optional<Downloader> started_downloader GUARDED_BY(mutex);
  bool is_abandoned GUARDED_BY(mutex) = false;

  Downloader& downloader();
  AssetStore::Parts open_local(const std::string& source);
  AssetStore::Parts open_remote(const std::string& source, bool expects_replicas);
  std::shared_ptr<RemoteFile> open_remote_file(const Location& location, bool expects_replicas);
  AssetStore::Parts parts_of(const std::shared_ptr<RemoteFile>& file);
  Error explain(const Error& error, const RemoteFile& file);
};

Downloader& Backends::Shared::downloader() {
  const Lock lock(mutex);
  if (started_downloader) return *started_downloader;
  if (is_abandoned) fail(Cause::io, "shutting down");
  if (!credentials.warning().empty()) log(Severity::warning, credentials.warning());
  return started_downloader.emplace(options.remote, credentials, memory, statistics);
}

AssetStore::Parts Backends::Shared::open_local(const std::string& source) {
  AssetStore::Parts parts{.name = source, .versions = std::make_shared<VersionCheck>()};
  const auto holding = [&](const std::string& path, int flags) {
    return LocalContext{statistics, parts.versions, std::make_shared<HeldFile>(path, flags, open_files)};
  };
  RealPath file = RealPath::of(source);
  std::string folder;
  if (S_ISDIR(file.status.st_mode)) {
    folder = file.path;
    try {
      file = RealPath::of(fmt::format("{}/{}", folder, kManifestName));
    } catch (const Error& error) {
      if (error.cause() != Cause::not_found) throw;
      fail(Cause::not_found, "{}: the folder has no {}, so it is not a BVP asset; 'bvpfs pack' makes one",
           source, kManifestName);
    }
  } else {
    parts.local_files.emplace(holding(file.path, O_RDONLY), options.trusted_folders);
    const std::shared_ptr<Object> object = parts.local_files->open(parts.local_files->add(file));
    if (std::optional<Archive> archive = read_archive(*object, parts.fingerprint)) {
      parts.archive = std::move(*archive);
      parts.archive_file = object;
    } else {
      folder = RealPath::of(source.substr(0, source.rfind('/') + 1) + ".").path;
    }
  }
  if (!parts.archive_file) {
    parts.local_files.emplace(holding(folder.ends_with('/') ? folder : folder + '/', O_PATH),
                              options.trusted_folders);
    parts.local_files->add(file);
  }
  parts.make_remote_files = [this, path = file.path, versions = parts.versions] {
    const auto owner = std::make_shared<Owner>();
    owner->cache_name = Catalog::cache_name(path);
    owner->versions = versions;
    return std::make_unique<RemoteFolder>(downloader(), owner, nullptr);
  };
  return parts;
}

// Without a final slash, nothing but trying tells a folder from a file.
AssetStore::Parts Backends::Shared::open_remote(const std::string& source, bool expects_replicas) {
  const Location location = at_place(without_secrets(source), [&] { return Location::typed(source); });
  Location manifest = location;
  manifest.path += fmt::format("{}{}", location.path.ends_with('/') ? "" : "/", kManifestName);
  if (location.path.ends_with('/')) return parts_of(open_remote_file(manifest, expects_replicas));
  std::shared_ptr<RemoteFile> file;
  try {
    file = open_remote_file(location, expects_replicas);
    kind_of(*file);  // a folder's listing is of no kind
  } catch (const Error& as_file) {
    const auto is_trouble = [](const Error& error) {
      return error.cause() == Cause::io || error.cause() == Cause::unavailable;
    };
    const Error explained = file ? explain(as_file, *file) : as_file;
    if (is_trouble(as_file) || explained.cause() == Cause::stale) throw Error(explained);
    try {
      file = open_remote_file(manifest, expects_replicas);
    } catch (const Error& as_folder) {
      if (is_trouble(as_folder) && as_file.cause() != Cause::invalid) throw;
      throw Error(as_file);
    }
  }
  return parts_of(file);
}

std::shared_ptr<RemoteFile> Backends::Shared::open_remote_file(const Location& location,
                                                               bool expects_replicas) {
  const auto owner = std::make_shared<Owner>();
  owner->source = location;
  owner->cache_name = downloader().catalog().cache_name(location);
  owner->versions = std::make_shared<VersionCheck>();
  owner->expects_replicas = expects_replicas;
  return std::make_shared<RemoteFile>(downloader(), RemoteFolder::resource_at(location, owner),
                                      kCachePageBytes);
}

AssetStore::Parts Backends::Shared::parts_of(const std::shared_ptr<RemoteFile>& file) try {
  AssetStore::Parts parts{.name = file->name(), .versions = file->resource()->owner().versions};
  if (std::optional<Archive> archive = read_archive(*file, parts.fingerprint)) {
    parts.archive = std::move(*archive);
    parts.archive_file = file;
    parts.remote_archive = file->resource();
  }
  parts.remote_files = std::make_unique<RemoteFolder>(downloader(), file->resource()->target->owner,
                                                      parts.archive_file ? nullptr : file);
  return parts;
} catch (const Error& error) {
  throw explain(error, *file);
}

// What could not be opened is not kept.
Error Backends::Shared::explain(const Error& error, const RemoteFile& file) {
  if (error.cause() != Cause::invalid) return error;
  downloader().invalidate(file.resource(), {0, file.size()});
  return file.resource()->owner().versions->has_drifted ? changed_error(file.resource()->location()) : error;
}

Backends::Backends(BackendOptions options, MemoryPool& memory, Statistics& statistics)
    : shared_(new Shared{std::move(options), memory, statistics}) {
  for (std::string& folder : shared_->options.trusted_folders) folder = RealPath::of(folder).path;
}

Backends::~Backends() = default;

std::shared_ptr<Store> Backends::open(const std::string& source, bool expects_replicas) {
  if (const std::string scheme = scheme_of(source);
      !is_url(source) && !scheme.empty() && source.find("://") == scheme.size()) {
    fail(Cause::usage, "'{}:' URLs are not supported; give a path, or an http, https or s3 URL", scheme);
  }
  return std::make_shared<AssetStore>(
      is_url(source) ? shared_->open_remote(source, expects_replicas) : shared_->open_local(source),
      shared_->memory);
}

void Backends::check_can_keep(const Store& store, uint64_t bytes, bool is_all) {
  shared_->downloader().keeper().check_can_keep(owner_of(store), bytes, is_all);
}

std::string Backends::keep(const Store& store) {
  return shared_->downloader().keeper().keep(owner_of(store));
}

void Backends::abandon() {
  const Lock lock(shared_->mutex);
  shared_->is_abandoned = true;
  if (shared_->started_downloader) shared_->started_downloader->abandon();
}

}  // namespace bvpfs
