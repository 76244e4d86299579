// The half of the AssetStore that tells whether its source has changed, or is out of reach.
#include "backends/asset_store.h"

namespace bvpfs {

using Mode = VersionCheck::Mode;

Error AssetStore::changed() const {
  return {Cause::stale, fmt::format("{}: changed {}since it was opened; mount or open it again", name(),
                                    parts_.local_files ? "" : "on the server ")};
}

// No block's checksum covers the manifest, so each later read of it is compared with the first.
void AssetStore::check_manifest(const ByteRange& span, Bytes bytes) {
  if (!manifest_checksum_) {
    manifest_checksum_ = checksum(bytes);
    parts_.fingerprint.add(span.offset, bytes);
  } else if (checksum(bytes) != manifest_checksum_) {
    invalidate(manifest());
    throw explain({Cause::invalid, name() + ": the manifest is not what it was when it was opened"});
  }
}

void AssetStore::compare_if_drifted() {
  const uint64_t seen = parts_.versions->versions_seen;
  if (!parts_.versions->needs_comparing()) return;
  try {
    if (!parts_.fingerprint.matches(*locate(manifest(), 0).object, memory_)) throw changed();
  } catch (const Error& error) {
    throw explain(error);
  }
  parts_.versions->versions_compared = seen;
}

void AssetStore::finish_opening(bool has_checksums) {
  if (!has_checksums && parts_.versions->has_drifted) throw changed();
  compare_if_drifted();
  const Mode mode = has_checksums ? Mode::by_checksum : Mode::by_version;
  parts_.versions->mode = mode;
  if (info(manifest()).remote) {
    parts_.remote_files->downloader().settle(
        parts_.remote_archive ? parts_.remote_archive : parts_.remote_files->resource(0), mode);
  }
}

Error AssetStore::explain(const Error& error) {
  if (error.cause() == Cause::stale) {
    const Lock lock(mutex_);
    if (!stale_) stale_ = error;
  }
  // It may still be damage to one block, so whether the rest can be opened is left to compare_if_drifted().
  if (error.cause() != Cause::invalid || !parts_.versions->has_drifted) return error;
  return {Cause::stale, fmt::format("{} ({})", changed().what(), error.what())};
}

void AssetStore::check_unchanged() {
  {
    const Lock lock(mutex_);
    if (stale_) throw Error(*stale_);
  }
  if (!parts_.local_files) return;
  locate(manifest(), 0).object->check_version();
  compare_if_drifted();
}

bool AssetStore::is_answering() const {
  // As NFS does with attributes, so that a tool that opens a file twenty times does not ask twenty times.
  constexpr std::chrono::seconds kTrustedFor{1};
  const Owner* owner = remote_owner();
  return !owner ||
         (!parts_.versions->needs_comparing() && Clock::now() < owner->last_answer.load() + kTrustedFor);
}

std::optional<size_t> AssetStore::find_missing(const std::vector<MemberRead>& reads) {
  std::vector<FileRead> file_reads;
  std::vector<size_t> indexes;
  for (size_t index = 0; index < reads.size(); ++index) {
    if (!info(reads[index].member).remote) continue;
    try {
      file_reads.push_back(file_read(reads[index]));
      indexes.push_back(index);
    } catch (const Error&) {
      // A damaged block spoils only its own reads.
    }
  }
  const std::optional<size_t> missing =
      file_reads.empty() ? std::nullopt
                         : parts_.remote_files->downloader().find_missing(std::move(file_reads));
  return missing ? std::optional(indexes[*missing]) : std::nullopt;
}

void AssetStore::check_server(MemberId id) try {
  Downloader& downloader = parts_.remote_files->downloader();
  if (downloader.is_offline()) {
    fail(Cause::uncached,
         "{}: not all of this volume is in the disk cache; fetch it with 'bvpfs warm', or mount with "
         "--partial",
         name());
  }
  // A folder's manifest speaks for its blocks.
  const std::shared_ptr<Resource> file =
      in_archive(id) ? parts_.remote_archive : parts_.remote_files->resource(loose(id).file);
  downloader.checksums_on_server(file->manifest ? file->manifest : file, {});
  compare_if_drifted();
} catch (const Error& error) {
  throw error.cause() == Cause::stale ? explain(error) : error;
}

std::vector<LocalPath> AssetStore::local_files() const {
  return parts_.local_files ? parts_.local_files->samples() : std::vector<LocalPath>();
}

}  // namespace bvpfs
