#include "backends/asset_store.h"

#include "backends/url.h"

namespace bvpfs {
namespace {

void check_range(const Object& object, const Member& member, const ByteRange& range) {
  if (range.offset > member.size || range.size > member.size - range.offset) {
    fail(Cause::invalid, "{}: the data has {} bytes, where {} are needed", object.name(), member.size,
         range.offset + range.size);
  }
}

}  // namespace

AssetStore::AssetStore(Parts parts, MemoryPool& memory) : parts_(std::move(parts)), memory_(memory) {}

MemberId AssetStore::find(std::string_view url) {
  if (url.find('%') != url.npos) {
    if (const auto id = parts_.archive.find(percent_decoded(url))) return *id;
  }
  if (const auto id = parts_.archive.find(url)) return *id;
  return parts_.archive.size() + find_local_file(url);
}

MemberId AssetStore::find_local_file(std::string_view url) {
  if (const std::string scheme = scheme_of(url); scheme == "file") {
    url.remove_prefix(scheme.size() + 1);
    if (url.starts_with("//localhost/")) url.remove_prefix(std::string_view("//localhost").size());
  } else if (url.find("://") != url.npos || scheme == "data") {
    fail(Cause::invalid, "'{}:' URLs are not supported", scheme);
  }
  const std::string path = percent_decoded(url);
  if (path.find('\0') != path.npos) fail(Cause::invalid, "a data URL holds a zero byte");
  if (parts_.archive_file && !path.starts_with('/'))
    fail(Cause::not_found, "'{}' is missing from the archive", url);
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
  parts_.local_files->finish_adding();
}

MemberInfo AssetStore::info(MemberId id) const {
  if (id >= parts_.archive.size())
    return {.size = parts_.local_files->size(id - parts_.archive.size()), .seekable = true};
  const Member& member = parts_.archive[id];
  return {
      .size = member.size, .seekable = member.packing != Packing::zip_deflated, .has_crc = member.in_zip()};
}

AssetStore::Located AssetStore::locate(MemberId id) const {
  if (id < parts_.archive.size()) return {parts_.archive_file, parts_.archive[id]};
  const std::shared_ptr<Object> file = parts_.local_files->open(id - parts_.archive.size());
  return {file, Member::plain(0, file->size())};
}

uint64_t AssetStore::data_start(const Located& place) {
  const uint64_t offset = place.member.offset;
  if (!place.member.in_zip()) return offset;
  std::unique_lock lock(mutex_);
  if (const auto known = header_lengths_.find(offset); known != header_lengths_.end())
    return offset + known->second;
  lock.unlock();
  const uint64_t length =
      zip_header_length(place.member, bytes_of(place.object->read_text(offset, kZipHeaderBytes)));
  lock.lock();
  header_lengths_[offset] = length;
  return offset + length;
}

SharedBytes AssetStore::read(const MemberRead& what) {
  const Located place = locate(what.member);
  if (what.range) {
    check_range(*place.object, place.member, *what.range);
  } else if (place.member.size > what.most_bytes) {
    fail(Cause::invalid, "{}: the data has {} bytes, where at most {} are possible", place.object->name(),
         place.member.size, what.most_bytes);
  }
  const ByteRange range =
      what.range ? ByteRange{data_start(place) + what.range->offset, what.range->size} : place.member.span();
  Buffer buffer = memory_.allocate(range.size);
  place.object->read(range.offset, buffer.bytes());
  return what.range ? share(std::move(buffer)) : unpack(place.member, share(std::move(buffer)), memory_);
}

void AssetStore::read_rows(MemberId id, uint64_t offset, uint64_t row_bytes, uint64_t pitch,
                           MutableBytes rows) {
  if (rows.empty()) return;
  const Located place = locate(id);
  check_range(*place.object, place.member, {offset, (rows.size() / row_bytes - 1) * pitch + row_bytes});
  place.object->read_rows(data_start(place) + offset, row_bytes, pitch, rows);
}

void AssetStore::stream(MemberId id, const std::function<void(Bytes)>& sink) {
  const Located place = locate(id);
  unpack_in_pieces(place.member, *place.object, data_start(place), kMiB, memory_, sink);
}

void AssetStore::fetch(std::vector<Fetch> batch, Urgency) {
  for (Fetch& fetch : batch) fetch.done([this, what = fetch.what] { return read(what); });
}

}  // namespace bvpfs
