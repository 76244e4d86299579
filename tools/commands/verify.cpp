#include "core/base/error.h"
#include "core/base/text.h"
#include "core/pack/plan.h"
#include "tools/cli/progress.h"
#include "tools/cli/session.h"

namespace bvpfs {
namespace {

using Damage = std::map<uint64_t, std::string>;

// Prints where the damaged leaves lie in one level.
class DamageReport {
 public:
  DamageReport(std::string level_name, const Volume& volume, const BlockGraph& graph, const Damage& damage)
      : name_(std::move(level_name)), volume_(volume), graph_(graph), damage_(damage) {}

  void print() {
    visit(volume_.id(), {});
    if (is_cut_short_) fmt::print("{}: some of these blocks are used in further places\n", name_);
  }

 private:
  // A small manifest can place one block 10^12 times, so none is entered more often than this.
  static constexpr unsigned kMaxVisits = 100;

  struct Seen {
    unsigned visits = 0;
    bool is_damaged = false;
  };

  // Returns whether there is damage in the block.
  bool visit(BlockId id, const Vec3& position) {
    if (graph_.block(id).is_leaf() && !damage_.contains(id)) return false;
    Seen& seen = seen_[id];
    if (seen.visits > 0 && !seen.is_damaged) return false;
    if (seen.visits == kMaxVisits) return is_cut_short_ = true;
    ++seen.visits;

    if (graph_.block(id).is_leaf()) {
      print_leaf(id, position);
      return seen.is_damaged = true;
    }
    for (const Placement& placement : graph_.placements(id)) {
      seen.is_damaged |= visit(placement.block, position + placement.position);
    }
    return seen.is_damaged;
  }

  void print_leaf(BlockId id, Vec3 position) const {
    const VolumeInfo& info = volume_.info();
    const uint64_t depth = info.elements()[2];
    const std::string frame = info.frames > 1 ? fmt::format(" frame {}", position[2] / depth) : "";
    position[2] %= depth;
    const Box region =
        Box::at(in_voxels(position, info.format), in_voxels(graph_.block(id).size, info.format));
    fmt::print("{}{} region {}: block {}: {}\n", name_, frame, to_string(region), id,
               on_one_line(damage_.at(id)));
  }

  const std::string name_;
  const Volume& volume_;
  const BlockGraph& graph_;
  const Damage& damage_;
  std::map<BlockId, Seen> seen_;
  bool is_cut_short_ = false;
};

void run_verify(const Arguments& arguments) {
  SessionOptions options = session_options_from(arguments);
  options.bypass_default_disk_cache();
  Session session(options);
  const Asset& asset = session.open(arguments.operands[0]);
  std::vector<VolumeBox> volumes;
  for (const Modality& modality : asset.modalities) {
    for (const Volume& level : modality.levels) volumes.push_back({level.id(), {{}, level.size()}});
  }
  const std::vector<NeededBlock> leaves = needed_blocks(*asset.source, volumes);

  uint64_t bytes = 0;
  size_t without_checksum = 0;
  for (const NeededBlock& leaf : leaves) {
    bytes += leaf.block.bytes();
    without_checksum += !leaf.block.is_checked;
  }
  Damage damage = [&] {
    ProgressBar progress("Verifying", bytes);
    return session.reader().check(*asset.source, leaves,
                                  {true, [&](uint64_t done) { progress.advance(done); }});
  }();
  const BlockGraph& graph = asset.source->graph();
  for (const NeededBlock& leaf : leaves) {
    const BlockId base = graph.block(leaf.block.id).base;
    if (damage.contains(base))
      damage.emplace(leaf.block.id, fmt::format("its base, block {}, is damaged", base));
  }

  if (damage.empty()) {
    fmt::print("{}: no damage found in {} blocks ({})\n", on_one_line(asset.store->name()), leaves.size(),
               format_size(bytes));
    if (without_checksum > 0)
      fmt::print("{} of them have no checksum, so changed values cannot be seen\n", without_checksum);
    return;
  }
  for (const Modality& modality : asset.modalities) {
    for (size_t level = 0; level < modality.levels.size(); ++level) {
      DamageReport(fmt::format("{} level {}", modality.folder_name, level), modality.levels[level], graph,
                   damage)
          .print();
    }
  }
  std::fflush(stdout);
  fail(Cause::invalid, "{}: {} of {} blocks are damaged", asset.store->name(), damage.size(), leaves.size());
}

}  // namespace

Command verify_command() {
  return {
      "verify",
      "SOURCE",
      1,
      1,
      "Check every block of an asset.",
      "Reads and decodes each block of every level and frame, and checks its checksum. Prints the damaged "
      "regions "
      "and exits with status 1 if there are any. A remote source is downloaded afresh unless --disk-cache or "
      "--offline is given.",
      source_options(),
      {{"Check a copy", "bvpfs verify scan.bvp"},
       {"Check an upload", "bvpfs verify https://example.org/scan.bvp"}},
      run_verify,
  };
}

}  // namespace bvpfs
