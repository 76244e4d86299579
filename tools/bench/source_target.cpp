// A SOURCE, read through a Reader of this process with no kernel in between.
#include <fcntl.h>

#include <filesystem>

#include "core/text.h"
#include "tools/bench/target.h"
#include "tools/session.h"

namespace bvpfs::bench {
namespace {

void evict_source(const std::filesystem::path& source) {
  namespace fs = std::filesystem;
  const fs::path place = source.extension() == ".json" ? fs::absolute(source).parent_path() : source;
  std::error_code missing;  // a URL, or something for the Session to report
  if (fs::is_regular_file(place, missing)) evict(File::open(place, O_RDONLY));
  for (const auto& entry :
       fs::recursive_directory_iterator(place, fs::directory_options::skip_permission_denied, missing)) {
    if (entry.is_regular_file()) evict(File::open(entry.path(), O_RDONLY));
  }
}

// The last few chunks that a line of samples met. A sample on a border needs two or more by turns.
class HeldChunks {
 public:
  HeldChunks(Reader& reader, const Volume& volume) : reader_(reader), volume_(volume) {}

  static bool holds(const Box& box, const Vec3& point) {
    return point[0] - box.low[0] < box.high[0] - box.low[0] &&
           point[1] - box.low[1] < box.high[1] - box.low[1] &&
           point[2] - box.low[2] < box.high[2] - box.low[2];
  }

  // Valid until the next call.
  const ChunkView& at(const Vec3& point) {
    for (const ChunkView& chunk : chunks_) {
      if (holds(chunk.box, point)) return chunk;
    }
    ChunkView& oldest = chunks_[replaced_++ % chunks_.size()];
    oldest = {};  // first, so that the cache may reuse its memory
    return oldest = reader_.view(volume_, point);
  }

 private:
  Reader& reader_;
  const Volume& volume_;
  std::array<ChunkView, 4> chunks_;
  size_t replaced_ = 0;
};

class SourceTarget : public Target {
 public:
  SourceTarget(std::string source, Arguments arguments)
      : source_(std::move(source)), arguments_(std::move(arguments)) {}

  void open(bool evicted) override {
    session_.reset();
    Arguments arguments = arguments_;
    if (evicted && !arguments.has("offline")) arguments.options.try_emplace("disk-cache", 1, "off");
    session_ = std::make_unique<Session>(arguments);
    volume_ = select(session_->open(source_), arguments).volume;
    if (evicted) evict_source(source_);  // last, since opening reads ahead into the blocks
  }

  void declare(const Sweep& sweep) override {
    if (lower_case(arguments_.text("chunking").value_or("")) == "analytical")
      reader().declare(*volume_, sweep);
  }

  Shape shape() const override { return {volume_->size(), volume_->element_bytes()}; }

  std::optional<ReaderCounts> counts() const override {
    const Statistics& statistics = session_->statistics();
    return ReaderCounts{statistics.chunk_hits.value(), statistics.chunk_misses.value(),
                        statistics.bytes_decoded.value(), statistics.bytes_fetched.value()};
  }
  std::optional<Vec3> chunk_shape() const override { return reader().chunk_shape(*volume_); }
  std::optional<uint64_t> cache_bytes() const override { return session_->memory().limit(); }

  void read(uint64_t offset, MutableBytes out) const override {
    const uint64_t end = shape().bytes();
    if (offset < end)
      reader().read(*volume_, offset, out.first(std::min<uint64_t>(out.size(), end - offset)));
  }

  bool read_box(const Box& box, MutableBytes out) const override {
    reader().read(*volume_, box, out);
    return true;
  }

  void gather(std::span<const Vec3> corners, uint64_t edge, uint8_t* out) const override {
    HeldChunks held(reader(), *volume_);
    const uint64_t voxel_bytes = volume_->element_bytes();
    const uint64_t row_bytes = edge * voxel_bytes;
    for (auto corner = corners.begin(); corner != corners.end();) {
      // The samples that lie wholly in this chunk. Copies of its fields stay in registers across the stores.
      const ChunkView& chunk = held.at(*corner);
      const uint8_t* const data = chunk.data;
      const Pitch pitch = chunk.pitch;
      const Box inside{chunk.box.low, chunk.box.high - Vec3{edge - 1, edge - 1, edge - 1}};
      const Vec3 size = chunk.box.size();
      const bool usable = data != nullptr && std::min({size[0], size[1], size[2]}) >= edge;
      const auto first = corner;
      for (; usable && corner != corners.end() && HeldChunks::holds(inside, *corner); ++corner) {
        const uint8_t* const from = data + pitch.offset(*corner - inside.low, voxel_bytes);
        if (edge == 1) {
          copy_voxels(out, from, voxel_bytes);
        } else {
          copy_rows(out, {row_bytes, row_bytes * edge}, from, pitch, {row_bytes, edge, edge});
        }
        out += row_bytes * edge * edge;
      }
      if (corner == first) out = gather_by_voxel(held, *corner++, edge, out);
    }
  }

 private:
  Reader& reader() const { return session_->reader(); }

  // For a sample that crosses a border, or lies in a hole.
  uint8_t* gather_by_voxel(HeldChunks& held, const Vec3& corner, uint64_t edge, uint8_t* out) const {
    const uint64_t voxel_bytes = volume_->element_bytes();
    for_each_sample_row({&corner, 1}, edge, [&](Vec3 point) {
      for (const uint64_t end = point[0] + edge; point[0] < end; ++point[0], out += voxel_bytes) {
        const ChunkView& chunk = held.at(point);
        if (chunk.data == nullptr) {
          std::memset(out, 0, voxel_bytes);
        } else {
          copy_voxels(out, chunk.data + chunk.pitch.offset(point - chunk.box.low, voxel_bytes), voxel_bytes);
        }
      }
    });
    return out;
  }

  const std::string source_;
  const Arguments arguments_;
  std::unique_ptr<Session> session_;
  const Volume* volume_ = nullptr;
};

}  // namespace

std::unique_ptr<Target> source_target(const std::string& source, const Arguments& arguments) {
  return std::make_unique<SourceTarget>(source, arguments);
}

}  // namespace bvpfs::bench
