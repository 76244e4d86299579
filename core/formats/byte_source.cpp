#include "core/formats/byte_source.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "core/error.h"

namespace bvpfs {
namespace {

constexpr size_t kBufferBytes = 64 * kKiB;

[[noreturn]] void fail_truncated() {
  fail(Cause::invalid, "the data ends early; the file is truncated, or its size or type is stated wrongly");
}

class FileSource final : public ByteSource {
 public:
  FileSource(File file, uint64_t offset) : file_(std::move(file)) {
    const struct stat status = file_.status();
    if (!S_ISREG(status.st_mode)) {
      skip(offset);
      return;
    }
    const auto size = static_cast<uint64_t>(status.st_size);
    if (offset > size) fail_truncated();
    const off_t position = lseek(file_.descriptor(), static_cast<off_t>(offset), SEEK_CUR);
    if (position < 0) fail_errno(file_.name());
    left_ = size - std::min<uint64_t>(size, position);
  }

  size_t read(MutableBytes out) override {
    const size_t count = file_.read(out);
    if (left_) *left_ -= std::min<uint64_t>(*left_, count);
    return count;
  }
  uint64_t most_left() const override { return left_.value_or(UINT64_MAX); }

 private:
  File file_;
  std::optional<uint64_t> left_;
};

class InflateSource final : public ByteSource {
 public:
  explicit InflateSource(Source compressed) : compressed_(std::move(compressed)) {
    constexpr int kGzipOrZlib = 32;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOrZlib) != Z_OK) throw std::bad_alloc();
  }
  ~InflateSource() override { inflateEnd(&stream_); }

  size_t read(MutableBytes out) override {
    size_t done = 0;
    while (done < out.size() && (!at_member_end_ || next_member())) {
      if (!refill()) fail_truncated();
      stream_.next_out = out.data() + done;
      stream_.avail_out = std::min<size_t>(out.size() - done, kGiB);
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END) {
        fail(Cause::invalid, "the compressed data is damaged ({})",
             stream_.msg ? stream_.msg : zError(status));
      }
      at_member_end_ = status == Z_STREAM_END;
      done = stream_.next_out - out.data();
    }
    return done;
  }

  uint64_t most_left() const override {
    constexpr uint64_t kBestRatio = 1032;  // of Deflate
    return (std::min(compressed_->most_left(), UINT64_MAX / 2048) + kBufferBytes) * kBestRatio;
  }

  void finish() override {
    while (!at_member_end_) read_text(kBufferBytes);
  }

 private:
  bool refill() {
    if (stream_.avail_in == 0) {
      stream_.next_in = buffer_.data();
      stream_.avail_in = compressed_->read(buffer_);
    }
    return stream_.avail_in > 0;
  }

  // As gzip does, ignores what follows a member unless it is another.
  bool next_member() {
    if (!refill() || *stream_.next_in != 0x1f) return false;
    inflateReset(&stream_);
    at_member_end_ = false;
    return true;
  }

  Source compressed_;
  std::vector<uint8_t> buffer_ = std::vector<uint8_t>(kBufferBytes);
  z_stream stream_{};
  bool at_member_end_ = false;
};

class JoinedSource final : public ByteSource {
 public:
  JoinedSource(uint64_t count, uint64_t bytes_each, std::function<Source(uint64_t)> open)
      : total_(count * bytes_each), bytes_each_(bytes_each), open_(std::move(open)) {}

  size_t read(MutableBytes out) override {
    const size_t count = std::min<uint64_t>(out.size(), most_left());
    for (out = out.first(count); !out.empty();) {
      if (!part_) part_ = open_(position_ / bytes_each_);
      const size_t piece = std::min<uint64_t>(out.size(), bytes_each_ - position_ % bytes_each_);
      part_->read_exactly(out.first(piece));
      out = out.subspan(piece);
      position_ += piece;
      if (position_ % bytes_each_ == 0) std::exchange(part_, nullptr)->finish();
    }
    return count;
  }
  uint64_t most_left() const override { return total_ - position_; }

 private:
  const uint64_t total_;
  const uint64_t bytes_each_;
  const std::function<Source(uint64_t)> open_;
  uint64_t position_ = 0;
  Source part_;
};

}  // namespace

void ByteSource::read_exactly(MutableBytes out) {
  if (read(out) < out.size()) fail_truncated();
}

void ByteSource::skip(uint64_t bytes) {
  std::vector<uint8_t> piece;
  for (; bytes > 0; bytes -= piece.size()) {
    piece.resize(std::min<uint64_t>(bytes, kBufferBytes));
    read_exactly(piece);
  }
}

std::string ByteSource::read_text(size_t bytes) {
  std::string text(std::min<uint64_t>(bytes, most_left()), '\0');
  text.resize(read({reinterpret_cast<uint8_t*>(text.data()), text.size()}));
  return text;
}

Source file_source(File file, uint64_t offset) {
  return std::make_unique<FileSource>(std::move(file), offset);
}

Source file_source(const std::string& path, uint64_t offset) {
  return file_source(File::open(path, O_RDONLY), offset);
}

bool is_gzip(std::string_view start) {
  return start.starts_with("\x1f\x8b\x08");
}

Source inflated(Source compressed) {
  return std::make_unique<InflateSource>(std::move(compressed));
}

Source unpacked_source(const std::string& path) {
  return is_gzip(file_source(path)->read_text(3)) ? inflated(file_source(path)) : file_source(path);
}

Source joined(uint64_t count, uint64_t bytes_each, std::function<Source(uint64_t)> open) {
  return std::make_unique<JoinedSource>(count, bytes_each, std::move(open));
}

}  // namespace bvpfs
