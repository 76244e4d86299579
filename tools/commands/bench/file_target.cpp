// A raw file, read as any program would read it.
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <mutex>

#include "core/base/error.h"
#include "core/base/log.h"
#include "tools/commands/bench/json.h"
#include "tools/commands/bench/page_buffer.h"
#include "tools/commands/bench/target.h"

namespace bvpfs::bench {
namespace {

bool is_on(const File& file, uint32_t filesystem) {
  struct statfs status {};
  if (fstatfs(file.descriptor(), &status) != 0) fail_errno(file.name());
  return static_cast<uint32_t>(status.f_type) == filesystem;
}

class FileTarget : public Target {
 public:
  FileTarget(RawFile raw, Access access)
      : raw_(std::move(raw)), bytes_(raw_.shape.bytes()), access_(access) {}
  ~FileTarget() override { unmap(); }

  void open(bool evicted) override {
    unmap();  // the system keeps mapped pages
    file_ = File::open(raw_.path, O_RDONLY | (access_ == Access::direct ? O_DIRECT : 0));
    if (evicted) evict(file_);
    needs_whole_pages_ = access_ == Access::direct && !is_on(file_, FUSE_SUPER_MAGIC);
    if (access_ == Access::mmap) {
      void* mapping = mmap(nullptr, bytes_, PROT_READ, MAP_SHARED, file_.descriptor(), 0);
      if (mapping == MAP_FAILED) fail_errno("cannot map the file");
      mapping_ = static_cast<uint8_t*>(mapping);
    }
  }

  Shape shape() const override { return raw_.shape; }

  std::optional<ReaderCounts> counts() const override {
    if (!raw_.statistics_path) return std::nullopt;
    return counts_of_mount(read_file(*raw_.statistics_path, 64 * kMiB));
  }

  void read(uint64_t offset, MutableBytes out) const override {
    if (offset >= bytes_) return;
    const uint64_t inside = std::min<uint64_t>(out.size(), bytes_ - offset);
    if (mapping_ != nullptr) {
      copy_voxels(out.data(), mapping_ + offset, inside);
    } else if (needs_whole_pages_ && (offset | out.size()) % kPageBytes != 0) {
      const uint64_t lead = offset % kPageBytes;
      thread_local PageBuffer pages;
      const MutableBytes around = pages.first(round_up(lead + inside, kPageBytes));
      read_at_least(lead + inside, offset - lead, around);
      std::memcpy(out.data(), around.data() + lead, inside);
    } else {
      read_at_least(inside, offset, out);
    }
  }

  Gather gatherer() const override {
    return [this](std::span<const Vec3> corners, uint64_t edge, uint8_t* out) {
      const uint64_t row_bytes = edge * raw_.shape.voxel_bytes;
      for (const Vec3& corner : corners) {
        for (uint64_t z = 0; z < edge; ++z) {
          for (uint64_t y = 0; y < edge; ++y, out += row_bytes) {
            FileTarget::read(raw_.shape.offset_of(corner + Vec3{0, y, z}), {out, row_bytes});
          }
        }
      }
    };
  }

 private:
  // Asks for all of `out` even at the end of the file: O_DIRECT needs that, and a replay should.
  void read_at_least(uint64_t wanted, uint64_t offset, MutableBytes out) const {
    const ssize_t got = pread(file_.descriptor(), out.data(), out.size(), static_cast<off_t>(offset));
    if (got < 0) fail_errno(fmt::format("reading at byte {}", offset));
    if (static_cast<uint64_t>(got) < wanted) file_.read_at(offset + got, out.subspan(got, wanted - got));
  }

  void unmap() {
    if (mapping_ != nullptr) munmap(std::exchange(mapping_, nullptr), bytes_);
  }

  const RawFile raw_;
  const uint64_t bytes_;
  const Access access_;
  File file_;
  bool needs_whole_pages_ = false;
  uint8_t* mapping_ = nullptr;
};

}  // namespace

std::unique_ptr<Target> file_target(const RawFile& file, Access access) {
  return std::make_unique<FileTarget>(file, access);
}

void evict(const File& file) {
  if (is_on(file, TMPFS_MAGIC)) {
    static std::once_flag warned;
    std::call_once(warned, log, Severity::warning, file.name() + " is on tmpfs, where no run is cold");
  }
  // Only clean pages are dropped. A read-only filesystem has no others, and may refuse to sync.
  if (fdatasync(file.descriptor()) != 0 && errno != EINVAL && errno != EROFS) fail_errno(file.name());
  errno = posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_DONTNEED);
  if (errno != 0) fail_errno(file.name());
}

}  // namespace bvpfs::bench
