#include "backends/backends.h"

#include "backends/asset_store.h"
#include "core/text.h"

namespace bvpfs {
namespace {

// Tells the containers apart by content. Returns nothing for a bare manifest.
std::optional<Archive> read_archive(Object& object) {
  const std::string head = object.read_text(0, std::min<uint64_t>(object.size(), 256));
  const std::string_view start = std::string_view(head).substr(0, kSignatureBytes);
  if (is_saf(start) || is_zip(start)) {
    ArchiveListing listing = is_saf(start) ? list_saf(object, start) : list_zip(object);
    return at_place(object.name(), [&] { return Archive(std::move(listing)); });
  }
  const std::string_view text =
      trimmed(std::string_view(head).substr(head.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  if (text.starts_with('{') || lower_case(object.name()).ends_with(".json")) return std::nullopt;
  fail(Cause::invalid,
       "{}: not a BVP asset (a SAF or ZIP archive, or a manifest); 'bvpfs pack' makes one from a volume",
       object.name());
}

}  // namespace

struct Backends::Shared {
  BackendOptions options;
  MemoryPool& memory;
  Statistics& statistics;
  OpenFiles open_files;

  AssetStore::Parts open_local(const std::string& source);
};

AssetStore::Parts Backends::Shared::open_local(const std::string& source) {
  AssetStore::Parts parts{.name = source};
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
    auto object =
        std::make_shared<LocalFile>(file.path, Pin::of(file.status, source), statistics, &open_files);
    if (std::optional<Archive> archive = read_archive(*object)) {
      parts.archive = std::move(*archive);
      parts.archive_file = std::move(object);
    } else {
      folder = RealPath::of(source.substr(0, source.rfind('/') + 1) + ".").path;
    }
  }
  parts.local_files.emplace(folder, options.trusted_folders, statistics);
  if (!parts.archive_file) parts.local_files->add(file);
  return parts;
}

Backends::Backends(BackendOptions options, MemoryPool& memory, Statistics& statistics)
    : shared_(new Shared{std::move(options), memory, statistics}) {
  for (std::string& folder : shared_->options.trusted_folders) folder = RealPath::of(folder).path;
}

Backends::~Backends() = default;

std::shared_ptr<Store> Backends::open(const std::string& source) {
  return std::make_shared<AssetStore>(shared_->open_local(source), shared_->memory);
}

}  // namespace bvpfs
