// A SOURCE, read through a Reader of this process with no kernel in between.
#include <fcntl.h>

#include <filesystem>

#include "tools/cli/session.h"
#include "tools/commands/bench/sampler.h"
#include "tools/commands/bench/target.h"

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

class SourceTarget : public Target {
 public:
  SourceTarget(std::string source, SessionOptions options, Arguments selection)
      : source_(std::move(source)), options_(std::move(options)), selection_(std::move(selection)) {}

  void open(bool evicted) override {
    session_.reset();
    SessionOptions options = options_;
    if (evicted) options.bypass_default_disk_cache();
    session_ = std::make_unique<Session>(options);
    volume_ = select(session_->open(source_), selection_).volume;
    if (evicted) evict_source(source_);  // last, since opening reads ahead into the blocks
  }

  void declare(const Sweep& sweep) override {
    if (options_.reader.chunking == Chunking::analytical) reader().declare(*volume_, sweep);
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

  Gather gatherer() const override { return Sampler(reader(), *volume_, session_->memory().limit() / 4); }

 private:
  Reader& reader() const { return session_->reader(); }

  const std::string source_;
  const SessionOptions options_;
  const Arguments selection_;
  std::unique_ptr<Session> session_;
  const Volume* volume_ = nullptr;
};

}  // namespace

std::unique_ptr<Target> source_target(const std::string& source, const SessionOptions& options,
                                      const Arguments& selection) {
  return std::make_unique<SourceTarget>(source, options, selection);
}

}  // namespace bvpfs::bench
