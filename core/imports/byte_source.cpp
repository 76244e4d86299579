#include "core/imports/byte_source.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "core/base/error.h"

namespace bvpfs {
namespace {

constexpr size_t kBufferBytes = 64 * kKiB;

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
  uint64_t max_left() const override { return left_.value_or(UINT64_MAX); }

 private:
  File file_;
  std::optional<uint64_t> left_;
};

class GeneratedSource final : public ByteSource {
 public:
  GeneratedSource(uint64_t bytes, std::function<void(std::vector<uint8_t>&)> next,
                  std::shared_ptr<ByteSource> origin)
      : left_(bytes), next_(std::move(next)), origin_(std::move(origin)) {}

  size_t read(MutableBytes out) override {
    const size_t count = std::min<uint64_t>(out.size(), left_);
    for (out = out.first(count); !out.empty();) {
      if (unread_.empty()) {
        next_(piece_);
        unread_ = piece_;
      }
      const size_t taken = std::min(out.size(), unread_.size());
      std::copy_n(unread_.begin(), taken, out.begin());
      out = out.subspan(taken);
      unread_ = unread_.subspan(taken);
    }
    left_ -= count;
    return count;
  }
  uint64_t max_left() const override { return left_; }
  void finish() override {
    if (origin_) origin_->finish();
  }

 private:
  uint64_t left_;
  const std::function<void(std::vector<uint8_t>&)> next_;
  const std::shared_ptr<ByteSource> origin_;
  std::vector<uint8_t> piece_;
  Bytes unread_;
};

class JoinedSource final : public ByteSource {
 public:
  JoinedSource(uint64_t count, uint64_t bytes_each, std::function<Source(uint64_t)> open)
      : total_(count * bytes_each), bytes_each_(bytes_each), open_(std::move(open)) {}

  size_t read(MutableBytes out) override {
    const size_t count = std::min<uint64_t>(out.size(), max_left());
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
  uint64_t max_left() const override { return total_ - position_; }

 private:
  const uint64_t total_;
  const uint64_t bytes_each_;
  const std::function<Source(uint64_t)> open_;
  uint64_t position_ = 0;
  Source part_;
};

}  // namespace

void fail_truncated() {
  fail(Cause::invalid, "the data ends early; the file is truncated, or its size or type is stated wrongly");
}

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
  std::string text(std::min<uint64_t>(bytes, max_left()), '\0');
  text.resize(read({reinterpret_cast<uint8_t*>(text.data()), text.size()}));
  return text;
}

Source file_source(File file, uint64_t offset) {
  return std::make_unique<FileSource>(std::move(file), offset);
}

Source file_source(const std::string& path, uint64_t offset) {
  return file_source(File::open(path, O_RDONLY), offset);
}

Source generated(uint64_t bytes, std::function<void(std::vector<uint8_t>&)> next,
                 std::shared_ptr<ByteSource> origin) {
  return std::make_unique<GeneratedSource>(bytes, std::move(next), std::move(origin));
}

Source joined(uint64_t count, uint64_t bytes_each, std::function<Source(uint64_t)> open) {
  return std::make_unique<JoinedSource>(count, bytes_each, std::move(open));
}

}  // namespace bvpfs
