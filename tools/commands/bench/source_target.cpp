// A SOURCE, read through a Reader of this process with no kernel in between.
#include <fcntl.h>

#include <filesystem>

#include "core/base/text.h"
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

  Gather gatherer() const override { return Sampler(reader(), *volume_, session_->memory().limit() / 4); }

 private:
  Reader& reader() const { return session_->reader(); }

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
