#include "tools/commands/verify_leaves.h"

#include "core/base/checksum.h"
#include "core/base/error.h"
#include "core/base/workers.h"
#include "core/engine/leaf_reader.h"
#include "core/engine/leaf_walk.h"
#include "core/pack/team.h"
#include "core/volume/inbox.h"

namespace bvpfs {
namespace {

constexpr uint64_t kMaxWholeBytes = 16 * kMiB;  // larger leaves are streamed
constexpr size_t kBatch = 2048;                 // leaves that are asked for together

class Checker {
 public:
  Checker(const BlockGraph& graph, MemoryPool& memory, Depth depth,
          const std::function<void(uint64_t)>& on_progress)
      : graph_(graph),
        depth_(depth),
        store_(graph.store()),
        memory_(memory),
        on_progress_(on_progress),
        team_(usable_cores()) {}

  std::map<BlockId, std::string> run(const std::vector<BlockId>& leaves) && {
    std::vector<BlockId> direct;
    std::vector<BlockId> fetched;
    for (const BlockId id : leaves) (is_remote(id) && !is_large(id) ? fetched : direct).push_back(id);
    check_fetched(fetched);
    team_.run(direct.size(), [&](size_t index, unsigned) { check_directly(direct[index]); });

    for (const BlockId id : leaves) {
      const BlockId base = graph_.block(id).base;
      if (damage_.contains(base)) damage_.emplace(id, fmt::format("its base, block {}, is damaged", base));
    }
    return std::move(damage_);
  }

 private:
  bool is_remote(BlockId id) const { return store_.info(graph_.block(id).member).remote; }
  bool is_large(BlockId id) const { return graph_.block(id).layout().bytes() > kMaxWholeBytes; }

  void check_directly(BlockId id) {
    check(id, [&] {
      if (is_large(id)) return stream_leaf(graph_, id, memory_, [](Bytes) {});
      decode_alone(id, store_.read(stored_bytes_of(graph_.block(id))).bytes);
    });
  }

  // Requests run one batch ahead of the checks.
  void check_fetched(const std::vector<BlockId>& leaves) {
    Inbox inbox;
    const auto request = [&](size_t first) {
      std::vector<Fetch> batch;
      for (size_t index = first; index < std::min(first + kBatch, leaves.size()); ++index) {
        batch.push_back(inbox.fetch(stored_bytes_of(graph_.block(leaves[index])), index));
      }
      if (!batch.empty()) store_.fetch(std::move(batch), Urgency::demand);
    };
    request(0);
    team_.run(leaves.size(), [&](size_t index, unsigned) {
      if (index % kBatch == 0) request(index + kBatch);
      const Inbox::Arrival arrival = inbox.take();
      const BlockId id = leaves[arrival.label];
      check(id, [&] { decode_alone(id, arrival.delivery().bytes); });
    });
  }

  // A differential leaf is sound if it and its base each are, so no base is read twice.
  void decode_alone(BlockId id, Bytes stored) {
    const Block& leaf = graph_.block(id);
    if (leaf.has_checksum && checksum(stored) != leaf.checksum)
      fail(Cause::invalid, "the checksum does not match");
    if (depth_ == Depth::checksum && is_checked(leaf, store_.info(leaf.member))) return;
    const Buffer out = memory_.allocate(leaf.layout().bytes());
    codec_for(leaf.encoding).decode(stored, leaf.layout(), out.bytes(), out.size());
  }

  void check(BlockId id, const std::function<void()>& read) {
    try {
      read();
    } catch (const Error& error) {
      const bool is_missing_or_bad = error.cause() == Cause::invalid || error.cause() == Cause::not_found;
      if (error.cause() == Cause::stale || (is_remote(id) && !is_missing_or_bad)) throw;
      const std::lock_guard lock(mutex_);
      damage_.emplace(id, error.what());
      if (error.cause() == Cause::invalid) store_.invalidate(graph_.block(id).member);
    }
    on_progress_(graph_.block(id).layout().bytes());
  }

  const BlockGraph& graph_;
  const Depth depth_;
  Store& store_;
  MemoryPool& memory_;
  const std::function<void(uint64_t)>& on_progress_;
  Team team_;
  std::mutex mutex_;
  std::map<BlockId, std::string> damage_;
};

}  // namespace

std::vector<BlockId> distinct_leaves(const Asset& asset) {
  const BlockGraph& graph = asset.modalities[0].levels[0].graph();
  std::vector<BlockId> leaves;
  LeafWalk walk(graph);
  for (const Modality& modality : asset.modalities) {
    for (const Volume& level : modality.levels) {
      walk.walk(level.root(), {{}, level.size()}, [&](BlockId id, const Box&) {
        leaves.push_back(id);
        return true;
      });
    }
  }
  std::sort(leaves.begin(), leaves.end());
  return leaves;
}

std::map<BlockId, std::string> find_damage(const BlockGraph& graph, const std::vector<BlockId>& leaves,
                                           MemoryPool& memory, Depth depth,
                                           const std::function<void(uint64_t)>& on_progress) {
  // The damage may be the link's, or of a copy in the disk cache.
  std::vector<BlockId> suspects;
  for (const auto& entry : Checker(graph, memory, depth, on_progress).run(leaves))
    suspects.push_back(entry.first);
  return Checker(graph, memory, depth, [](uint64_t) {}).run(suspects);
}

}  // namespace bvpfs
