#include "backends/asset_store.h"

#include "backends/url.h"

namespace bvpfs {
namespace {

void check_fit(const std::string& file, const Member& member, const MemberRead& what) {
  if (!what.range) {
    if (member.size > what.max_bytes) fail_too_long(file, member.size, what.max_bytes);
    // Deflate adds a few bytes a block at worst, so this is an archive that would only waste memory.
    if (member.stored_size / 2 > member.size + kKiB)
      fail_too_long(file, member.stored_size, 2 * (member.size + kKiB));
  } else if (what.range->offset > member.size || what.range->size > member.size - what.range->offset) {
    fail_too_short(file, member.size, what.range->offset + what.range->size);
  }
}

}  // namespace

AssetStore::AssetStore(Parts parts, MemoryPool& memory) : parts_(std::move(parts)), memory_(memory) {
  if (!parts_.archive_file) loose_.push_back({0, !parts_.local_files});
}

MemberId AssetStore::find(std::string_view url) {
  if (url.find('%') != url.npos) {
    if (const auto id = parts_.archive.find(percent_decoded(url))) return *id;
  }
  if (const auto id = parts_.archive.find(url)) return *id;
  loose_.push_back(find_loose(url));
  return parts_.archive.size() + static_cast<MemberId>(loose_.size() - 1);
}

AssetStore::Loose AssetStore::find_loose(std::string_view url) {
  if (url.find('\0') != url.npos || url.find("%00") != url.npos)
    fail(Cause::invalid, "a data URL holds a zero byte");
  if (is_url(url)) {
    if (!parts_.remote_files) parts_.remote_files = parts_.make_remote_files();
    return {parts_.remote_files->add(url), true};
  }
  const std::string scheme = scheme_of(url);
  if (scheme == "file") {
    if (!parts_.local_files) fail(Cause::denied, "a remote asset may not name a local file");
    url.remove_prefix(scheme.size() + 1);
    if (url.starts_with("//localhost/")) url.remove_prefix(std::string_view("//localhost").size());
  } else if (scheme == "data" || (!scheme.empty() && url.substr(scheme.size()).starts_with("://"))) {
    fail(Cause::invalid, "'{}:' URLs are not supported", scheme);
  }
  if (parts_.archive_file && !(parts_.local_files && url.starts_with('/'))) {
    if (normal_path(percent_decoded(url)).starts_with("../"))
      fail(Cause::denied, "'{}' is outside the archive", url);
    fail(Cause::not_found, "'{}' is missing from the archive", url);
  }
  return parts_.local_files ? Loose{find_local_file(url), false} : Loose{parts_.remote_files->add(url), true};
}

uint32_t AssetStore::find_local_file(std::string_view url) {
  const std::string path = percent_decoded(url);
  try {
    return parts_.local_files->add(path);
  } catch (const Error& error) {
    // Writers put file names in the manifest without escaping them.
    if (error.cause() != Cause::not_found || path == url) throw;
    return parts_.local_files->add(std::string(url));
  }
}

void AssetStore::finish_finding() {
  parts_.archive.forget_names();
  loose_.shrink_to_fit();
  if (parts_.local_files) parts_.local_files->finish_adding();
  if (parts_.remote_files) parts_.remote_files->finish_adding();
}

MemberInfo AssetStore::info(MemberId id) const {
  if (in_archive(id)) {
    const Member& member = parts_.archive[id];
    return {.size = member.size,
            .remote = parts_.remote_archive != nullptr,
            .seekable = member.packing != Packing::zip_deflated,
            .has_crc = member.in_zip()};
  }
  if (!loose(id).is_remote) return {.size = parts_.local_files->size(loose(id).file), .seekable = true};
  return {.size = parts_.remote_files->size(loose(id).file), .remote = true, .seekable = true};
}

// A remote file of unknown size costs a request, which brings its first `head_bytes` too.
AssetStore::Located AssetStore::locate(MemberId id, uint64_t head_bytes) const {
  if (in_archive(id)) return {parts_.archive_file, parts_.archive[id]};
  const std::shared_ptr<Object> file =
      loose(id).is_remote ? parts_.remote_files->open(loose(id).file, std::min(head_bytes, kRunBytes))
                          : parts_.local_files->open(loose(id).file);
  return {file, Member::plain(0, file->size())};
}

std::optional<uint64_t> AssetStore::known_header_length(const Member& member) {
  if (!member.in_zip()) return 0;
  const Lock lock(mutex_);
  const auto found = header_lengths_.find(member.offset);
  return found == header_lengths_.end() ? std::nullopt : std::optional(found->second);
}

uint64_t AssetStore::learn_header_length(const Member& member, Bytes header) {
  const uint64_t length = zip_header_length(member, header);
  const Lock lock(mutex_);
  // Forgetting costs only a small read, and keeps this from growing with the archive.
  if (header_lengths_.size() >= 16 * 1024) header_lengths_.clear();
  return header_lengths_[member.offset] = length;
}

uint64_t AssetStore::data_start(const Located& place) {
  const Member& member = place.member;
  if (const std::optional<uint64_t> length = known_header_length(member)) return member.offset + *length;
  return member.offset +
         learn_header_length(member, bytes_of(place.object->read_text(member.offset, kZipHeaderBytes)));
}

SharedBytes AssetStore::read(const MemberRead& what) {
  const Located place = locate(what.member, what.range ? 0 : what.max_bytes);
  check_fit(place.object->name(), place.member, what);
  const ByteRange range =
      what.range ? ByteRange{data_start(place) + what.range->offset, what.range->size} : place.member.span();
  Buffer buffer = memory_.allocate(range.size);
  place.object->read(range.offset, buffer.bytes());
  if (what.range) return share(std::move(buffer));
  if (what.member == manifest()) check_manifest(range, buffer.bytes());
  return at_place(place.object->name(),
                  [&] { return unpack(place.member, share(std::move(buffer)), memory_); });
}

void AssetStore::read_into(MemberId id, uint64_t offset, MutableBytes out) {
  const Located place = locate(id, 0);
  check_fit(place.object->name(), place.member, {id, ByteRange{offset, out.size()}});
  place.object->read(data_start(place) + offset, out);
}

void AssetStore::stream(MemberId id, const std::function<void(Bytes)>& sink) {
  const Located place = locate(id, kRunBytes);
  unpack_in_pieces(place.member, *place.object, data_start(place), memory_, sink);
}

// For a part of a ZIP member, the range allows for a header of any length that fits.
FileRead AssetStore::file_read(const MemberRead& what) const {
  if (!in_archive(what.member)) {
    std::shared_ptr<Resource> resource = parts_.remote_files->resource(loose(what.member).file);
    if (what.range) return {std::move(resource), *what.range};
    return {std::move(resource), {0, what.max_bytes}, FileRead::Fit::whole};
  }
  const Member& member = parts_.archive[what.member];
  check_fit(parts_.name, member, what);
  if (!what.range) return {parts_.remote_archive, member.span()};
  const uint64_t shortest = member.in_zip() ? kZipHeaderBytes : 0;
  return {parts_.remote_archive,
          {member.offset + shortest + what.range->offset, what.range->size + member.header_room - shortest}};
}

FileRead AssetStore::header_read(const Member& member) const {
  return {parts_.remote_archive, {member.offset, kZipHeaderBytes}};
}

void AssetStore::add_reads(Fetch& fetch, std::vector<FileRead>& file_reads) {
  const MemberId id = fetch.what.member;
  FileRead read = file_read(fetch.what);
  read.skips_disk_cache = fetch.skips_cache;
  if (!in_archive(id) || !parts_.archive[id].in_zip()) {
    read.done = std::move(fetch.done);
  } else if (fetch.what.range) {
    return add_reads_for_zip_part(fetch, std::move(read), file_reads);
  } else {
    read.done = [this, id, done = std::move(fetch.done)](Delivery span) {
      done([this, id, get = std::move(span)] { return unpack(parts_.archive[id], get(), memory_); });
    };
  }
  file_reads.push_back(std::move(read));
}

// The header is fetched beside the part rather than before it, which saves a round trip.
void AssetStore::add_reads_for_zip_part(Fetch& fetch, FileRead part, std::vector<FileRead>& file_reads) {
  const Member& member = parts_.archive[fetch.what.member];
  const std::optional<uint64_t> known = known_header_length(member);
  struct Pair {
    Delivery header;
    Delivery part;
    std::function<void(Delivery)> done;
  };
  const auto pair = std::make_shared<Pair>(Pair{.done = std::move(fetch.done)});
  // Both arrive on the same thread.
  const auto join = [this, &member, known, pair, size = fetch.what.range->size] {
    if (!pair->part || (!known && !pair->header)) return;
    pair->done([this, &member, known, size, header = std::move(pair->header), get = std::move(pair->part)] {
      const uint64_t length = known ? *known : learn_header_length(member, header().bytes);
      SharedBytes result = get();
      result.bytes = result.bytes.subspan(length - kZipHeaderBytes, size);
      return result;
    });
  };
  const auto add = [&](FileRead read, Delivery Pair::*slot) {
    read.skips_disk_cache = fetch.skips_cache;
    read.done = [pair, slot, join](Delivery delivery) {
      (*pair).*slot = std::move(delivery);
      join();
    };
    file_reads.push_back(std::move(read));
  };
  if (!known) add(header_read(member), &Pair::header);
  add(std::move(part), &Pair::part);
}

void AssetStore::fetch(std::vector<Fetch> batch, Urgency urgency) {
  std::vector<FileRead> file_reads;
  for (Fetch& fetch : batch) {
    try {
      if (info(fetch.what.member).remote) {
        add_reads(fetch, file_reads);
      } else {
        fetch.done([this, what = fetch.what] { return read(what); });
      }
    } catch (const Error& error) {
      FileRead{.done = std::move(fetch.done)}.refuse(error);
    }
  }
  if (file_reads.empty()) return;
  parts_.remote_files->downloader().fetch(std::move(file_reads),
                                          urgency == Urgency::demand ? Priority::demand : Priority::prefetch);
}

void AssetStore::promote(const std::vector<MemberRead>& reads) {
  std::vector<FileRead> file_reads;
  for (const MemberRead& what : reads) {
    if (!info(what.member).remote) continue;
    try {
      file_reads.push_back(file_read(what));
    } catch (const Error&) {
      continue;  // its fetch has failed in the same way
    }
    if (what.range && info(what.member).has_crc)
      file_reads.push_back(header_read(parts_.archive[what.member]));
  }
  if (!file_reads.empty()) parts_.remote_files->downloader().promote(std::move(file_reads));
}

void AssetStore::invalidate(MemberId id) {
  if (!info(id).remote) return;
  Downloader& downloader = parts_.remote_files->downloader();
  if (in_archive(id)) return downloader.invalidate(parts_.remote_archive, parts_.archive[id].span());
  try {
    downloader.invalidate(parts_.remote_files->resource(loose(id).file), {0, kMaxFileBytes});
  } catch (const Error&) {
    // Its URL is malformed, so nothing was read.
  }
}

}  // namespace bvpfs
