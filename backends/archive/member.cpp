#include "backends/archive/member.h"

#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "core/base/error.h"

namespace bvpfs {
namespace {

[[noreturn]] void damaged(const Member& member, std::string_view fault) {
  fail(Cause::invalid, "the ZIP member at byte {} is damaged: {}", member.offset, fault);
}

[[noreturn]] void bad_deflate(const Member& member) {
  damaged(member, "it does not inflate to its stated size");
}

void check_crc(const Member& member, uint32_t crc) {
  if (crc != member.crc) damaged(member, "its CRC is wrong");
}

SharedBytes inflate_whole(const Member& member, Bytes stored, MemoryPool& memory) {
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
      decompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  Buffer contents = memory.allocate(member.size);
  if (libdeflate_deflate_decompress(decompressor.get(), stored.data(), stored.size(), contents.data(),
                                    contents.size(), nullptr) != LIBDEFLATE_SUCCESS) {
    bad_deflate(member);
  }
  return share(std::move(contents));
}

// libdeflate is faster, but only zlib can work on a piece at a time.
class Inflater {
 public:
  Inflater(const Member& member, MemoryPool& memory) : member_(member), out_(memory.allocate(256 * kKiB)) {
    if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  void feed(Bytes piece, const std::function<void(Bytes)>& sink) {
    stream_.next_in = piece.data();
    stream_.avail_in = static_cast<uInt>(piece.size());
    while (status_ != Z_STREAM_END) {
      stream_.next_out = out_.data();
      stream_.avail_out = static_cast<uInt>(out_.size());
      status_ = inflate(&stream_, Z_NO_FLUSH);
      if (status_ == Z_BUF_ERROR) return;  // it needs the next piece
      if ((status_ != Z_OK && status_ != Z_STREAM_END) || stream_.total_out > member_.size)
        bad_deflate(member_);
      sink(out_.bytes().first(out_.size() - stream_.avail_out));
    }
  }

  void finish() const {
    if (status_ != Z_STREAM_END || stream_.total_out != member_.size) bad_deflate(member_);
  }

 private:
  const Member& member_;
  Buffer out_;
  z_stream stream_{};
  int status_ = Z_OK;
};

}  // namespace

void fail_too_short(std::string_view file, uint64_t size, uint64_t needed) {
  fail(Cause::invalid, "{}: the data has {} bytes, where {} are needed", file, size, needed);
}

void fail_too_long(std::string_view file, uint64_t size, uint64_t most) {
  fail(Cause::invalid, "{}: the data has {} bytes, where at most {} are possible", file, size, most);
}

uint64_t zip_header_length(const Member& member, Bytes header) {
  if (!text_of(header).starts_with("PK\3\4")) damaged(member, "it has no header");
  const uint64_t length = kZipHeaderBytes + load<uint16_t>(&header[26]) + load<uint16_t>(&header[28]);
  if (length > member.header_room) damaged(member, "it runs into what follows it");
  return length;
}

SharedBytes unpack(const Member& member, SharedBytes span, MemoryPool& memory) {
  if (!member.in_zip()) return span;
  span.bytes = span.bytes.subspan(zip_header_length(member, span.bytes), member.stored_size);
  if (member.packing == Packing::zip_deflated) span = inflate_whole(member, span.bytes, memory);
  check_crc(member, libdeflate_crc32(0, span.bytes.data(), span.bytes.size()));
  return span;
}

void unpack_in_pieces(const Member& member, Object& object, uint64_t start, MemoryPool& memory,
                      const Object::Sink& sink) {
  uint32_t crc = 0;
  const std::function<void(Bytes)> pass_on = [&](Bytes piece) {
    if (piece.empty()) return;
    if (member.in_zip()) crc = libdeflate_crc32(crc, piece.data(), piece.size());
    sink(piece);
  };
  std::optional<Inflater> inflater;
  if (member.packing == Packing::zip_deflated) inflater.emplace(member, memory);

  object.stream({start, member.stored_size}, memory,
                [&](Bytes piece) { inflater ? inflater->feed(piece, pass_on) : pass_on(piece); });
  if (inflater) inflater->finish();
  if (member.in_zip()) check_crc(member, crc);
}

}  // namespace bvpfs
