// Stored members with a fixed date, and ZIP64 fields only where a number needs them. The manifest is last,
// beside the central directory, so that a remote reader finds both in the tail.
#include <libdeflate.h>

#include "backends/archive/writers.h"
#include "core/base/checksum.h"
#include "core/base/sync.h"
#include "core/sources/bvp/metadata_checksum.h"

namespace bvpfs {
namespace {

constexpr uint16_t kPlainVersion = 10;
constexpr uint16_t kZip64Version = 45;
constexpr uint16_t kMadeOnUnix = 3 << 8 | kZip64Version;
constexpr uint16_t kFirstDayOf1980 = 1 << 5 | 1;
constexpr uint32_t kReadableFile = uint32_t{S_IFREG | 0644} << 16;
constexpr uint32_t kSeeZip64 = 0xFFFFFFFF;
constexpr uint16_t kSeeZip64Count = 0xFFFF;

// The fields back to back, each as wide as its type.
template <class... Field>
std::string record(Field... fields) {
  std::string text;
  (text.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
  return text;
}

uint32_t narrow(uint64_t value) {
  return std::min<uint64_t>(value, kSeeZip64);
}

std::string zip64_extra(const std::string& fields) {
  return fields.empty() ? "" : record(uint16_t{1}, static_cast<uint16_t>(fields.size())) + fields;
}

class ZipWriter final : public ArchiveWriter {
 public:
  explicit ZipWriter(const File& file) : file_(file) {}

  uint64_t add(const std::string& name, Bytes data) override { return add_entry(name, data, ""); }

  void read_back(const std::string&, uint64_t offset, MutableBytes out) const override {
    file_.read_at(offset, out);
  }

  void finish(std::string_view manifest) override {
    // A comment would be the usual place, but VPT takes the last 22 bytes for the end record.
    add_entry("manifest.json", bytes_of(manifest),
              record(kZipChecksumField, uint16_t{sizeof(uint64_t)}, uint64_t{0}));
    directory_.resize(directory_.size() - sizeof(uint64_t));
    directory_ += record(checksum(bytes_of(directory_)));
    const uint64_t start = end_;
    const uint64_t size = directory_.size();
    append(bytes_of(directory_));

    std::string tail;
    if (count_ >= kSeeZip64Count || end_ >= kSeeZip64) {
      const std::string body =
          record(kMadeOnUnix, kZip64Version, /*disks*/ uint32_t{0}, uint32_t{0}, count_, count_, size, start);
      tail = "PK\6\6" + record(uint64_t{body.size()}) + body;
      tail += "PK\6\7" + record(/*disk*/ uint32_t{0}, end_, /*disks in all*/ uint32_t{1});
    }
    const auto count = static_cast<uint16_t>(std::min<uint64_t>(count_, kSeeZip64Count));
    tail += "PK\5\6" + record(/*disks*/ uint16_t{0}, uint16_t{0}, count, count, narrow(size), narrow(start),
                              /*comment*/ uint16_t{0});
    append(bytes_of(tail));
  }

 private:
  // `own_extra` ends the entry in the directory.
  uint64_t add_entry(const std::string& name, Bytes data, const std::string& own_extra) {
    const uint64_t size = data.size();
    const std::string wide_sizes = size >= kSeeZip64 ? record(size, size) : "";
    const std::string local_extra = zip64_extra(wide_sizes);
    const std::string wide_extra = zip64_extra(wide_sizes + (end_ >= kSeeZip64 ? record(end_) : ""));
    const std::string central_extra = wide_extra + own_extra;
    const std::string common = record(
        wide_extra.empty() ? kPlainVersion : kZip64Version, /*flags*/ uint16_t{0}, /*stored*/ uint16_t{0},
        /*time*/ uint16_t{0}, kFirstDayOf1980, libdeflate_crc32(0, data.data(), size), narrow(size),
        narrow(size), static_cast<uint16_t>(name.size()));

    directory_ +=
        "PK\1\2" + record(kMadeOnUnix) + common +
        record(static_cast<uint16_t>(central_extra.size()), /*comment*/ uint16_t{0}, /*disk*/ uint16_t{0},
               /*binary*/ uint16_t{0}, kReadableFile, narrow(end_)) +
        name + central_extra;
    ++count_;
    append(
        bytes_of("PK\3\4" + common + record(static_cast<uint16_t>(local_extra.size())) + name + local_extra));
    append(data);
    return end_ - size;
  }

  void append(Bytes data) {
    append_with_writeback(file_, end_, data);
    end_ += data.size();
  }

  const File& file_;
  uint64_t end_ = 0;
  uint64_t count_ = 0;
  std::string directory_;
};

}  // namespace

std::unique_ptr<ArchiveWriter> write_zip(StagedOutput& output, uint64_t /*header_bytes*/) {
  return std::make_unique<ZipWriter>(output.create_file());
}

}  // namespace bvpfs
