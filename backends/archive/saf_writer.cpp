// A SAF starts with its index, and we put the manifest next, so that a remote reader has both after two
// requests. Neither is known until the end, so the members are written behind a gap that is closed
// afterwards.
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "backends/archive/writers.h"
#include "core/base/error.h"
#include "core/base/sync.h"
#include "core/sources/bvp/metadata_checksum.h"

namespace bvpfs {
namespace {

constexpr std::string_view kSignature = "\xABSAF 10\xBB\r\n\x1A\n";
constexpr uint64_t kIndexStart = kSignature.size() + sizeof(uint32_t);

// Like memmove.
void move_within(const File& file, uint64_t from, uint64_t to, uint64_t size) {
  std::vector<uint8_t> buffer(std::min(size, 256 * kKiB));
  for (uint64_t done = 0; done < size; done += buffer.size()) {
    const MutableBytes piece(buffer.data(), std::min<uint64_t>(buffer.size(), size - done));
    const uint64_t offset = to < from ? done : size - done - piece.size();
    file.read_at(from + offset, piece);
    file.write_at(to + offset, piece);
  }
}

class SafWriter final : public ArchiveWriter {
 public:
  SafWriter(const File& file, uint64_t header_bytes)
      : file_(file), start_(header_bytes), end_(header_bytes) {}

  uint64_t add(const std::string& name, Bytes data) override {
    members_.push_back({end_, entries_.size()});
    entries_ += fmt::format(R"(,{{"path":"{}","size":{}}})", name, data.size());
    append_with_writeback(file_, end_, data);
    end_ += data.size();
    return members_.back().offset;
  }

  void read_back(const std::string&, uint64_t offset, MutableBytes out) const override {
    file_.read_at(offset, out);
  }

  void finish(std::string_view manifest) override {
    std::string index = fmt::format(R"([{{{},"path":"manifest.json","mime":"application/json","size":{}}})",
                                    kSafIndexChecksum.blank_entry(), manifest.size());
    const uint64_t padding = close_gap(kIndexStart + index.size() + entries_.size() + 1 + manifest.size());
    index += entries_;
    index.append(padding, ' ');
    index += ']';
    kSafIndexChecksum.fill_in(index);

    uint8_t index_size[sizeof(uint32_t)];
    store<uint32_t>(index_size, index.size());
    file_.write_at(0, bytes_of(kSignature));
    file_.write_at(kSignature.size(), index_size);
    file_.write_at(kIndexStart, bytes_of(index));
    file_.write_at(kIndexStart + index.size(), bytes_of(manifest));
    if (ftruncate(file_.descriptor(), static_cast<off_t>(end_)) != 0) fail_errno(file_.name());
  }

 private:
  struct Member {
    uint64_t offset;
    size_t entry;  // where its part of entries_ starts
  };

  // Makes the members start at `header_bytes` plus the padding that it returns. In a large archive the last
  // few members fill the gap, so that the rest stay where they are.
  uint64_t close_gap(uint64_t header_bytes) {
    const uint64_t payload = end_ - start_;
    if (header_bytes <= start_) {
      const uint64_t gap = start_ - header_bytes;
      Member first_moved{end_, entries_.size()};
      for (auto member = members_.rbegin(); member != members_.rend() && end_ - member->offset <= gap;
           ++member) {
        first_moved = *member;
      }
      const uint64_t moved = end_ - first_moved.offset;
      if (payload > 16 * kMiB && gap - moved < std::min(payload / 1024, 16 * kMiB)) {
        move_within(file_, first_moved.offset, start_ - moved, moved);
        std::rotate(entries_.begin(), entries_.begin() + static_cast<ptrdiff_t>(first_moved.entry),
                    entries_.end());
        end_ -= moved;
        return gap - moved;
      }
    }
    move_within(file_, start_, header_bytes, payload);
    end_ = header_bytes + payload;
    return 0;
  }

  const File& file_;
  const uint64_t start_;
  uint64_t end_;
  std::vector<Member> members_;
  std::string entries_;
};

}  // namespace

std::unique_ptr<ArchiveWriter> write_saf(StagedOutput& output, uint64_t header_bytes) {
  return std::make_unique<SafWriter>(output.create_file(), header_bytes);
}

}  // namespace bvpfs
