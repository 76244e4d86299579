#include <map>
#include <set>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/engine/leaf_reader.h"
#include "core/engine/leaf_walk.h"
#include "core/volume/inbox.h"
#include "tools/cli/progress.h"
#include "tools/cli/session.h"
#include "tools/commands/verify_leaves.h"

namespace bvpfs {
namespace {

// A mount reads a little past what it is asked for.
constexpr uint64_t kMarginBytes = 8 * kMiB;

// The part of each leaf that is needed.
class Needs {
 public:
  explicit Needs(const BlockGraph& graph) : walk_(graph) {}

  const std::map<BlockId, Box>& leaves() const { return leaves_; }

  void add(BlockId root, const Box& box) {
    walk_.walk(root, box, [&](BlockId id, const Box& part) {
      Box& hull = leaves_.try_emplace(id, part).first->second;
      hull.low[2] = std::min(hull.low[2], part.low[2]);
      hull.high[2] = std::max(hull.high[2], part.high[2]);
      return true;
    });
  }

 private:
  LeafWalk walk_;
  std::map<BlockId, Box> leaves_;
};

// A region or a frame belongs to one volume. Otherwise, what is not named means all.
Needs needs_of(const Asset& asset, const Arguments& arguments) {
  Needs needs(asset.modalities[0].levels[0].graph());
  if (arguments.has("region") || arguments.has("frame")) {
    const Selection selection = select(asset, arguments);
    for (const Box& box : selection.boxes) needs.add(selection.volume->root(), box);
    return needs;
  }
  const Modality* named = arguments.has("modality") ? &asset.modality(*arguments.text("modality")) : nullptr;
  const std::optional<uint64_t> only_level = arguments.integer("level");
  bool has_level = false;
  for (const Modality& modality : asset.modalities) {
    for (size_t level = 0; level < modality.levels.size(); ++level) {
      if ((named && named != &modality) || only_level.value_or(level) != level) continue;
      needs.add(modality.levels[level].root(), {{}, modality.levels[level].size()});
      has_level = true;
    }
  }
  if (!has_level) select(asset, arguments);  // says which levels there are
  return needs;
}

struct Plan {
  std::vector<BlockId> whole;
  std::vector<MemberRead> parts;  // of large raw leaves with no checksum
  uint64_t decoded_bytes = 0;
  uint64_t stored_bytes = 0;  // at least
};

Plan plan_for(const BlockGraph& graph, const Needs& needs) {
  Plan plan;
  for (const auto& [id, part] : needs.leaves()) {
    const Block& leaf = graph.block(id);
    const MemberInfo member = graph.store().info(leaf.member);
    if (!member.remote) continue;
    uint64_t bytes = leaf.layout().bytes();
    if (const std::optional<ByteRange> range = stored_bytes_for(graph, id, part).range;
        range && range->size + 2 * kMarginBytes < bytes) {
      const uint64_t start = range->offset - std::min(range->offset, kMarginBytes);
      const uint64_t end = std::min(bytes, range->offset + range->size + kMarginBytes);
      for (uint64_t at = start; at < end; at += kMiB)
        plan.parts.push_back({leaf.member, ByteRange{at, std::min(kMiB, end - at)}});
      plan.stored_bytes += bytes = end - start;
    } else {
      plan.whole.push_back(id);
      plan.stored_bytes += member.seekable ? member.size.value_or(0) : 0;
    }
    plan.decoded_bytes += bytes;
  }
  return plan;
}

void fetch_parts(Store& store, const std::vector<MemberRead>& parts, ProgressBar& progress) {
  Inbox inbox;
  std::vector<Fetch> batch;
  for (const MemberRead& part : parts) batch.push_back(inbox.fetch(part, batch.size()));
  store.fetch(std::move(batch), Urgency::demand);
  for (size_t done = 0; done < parts.size(); ++done) progress.advance(inbox.take().delivery().bytes.size());
}

void warm(const Arguments& arguments, const SessionOptions& options) {
  Session session(options);
  const Asset& asset = session.open(arguments.operands[0]);
  Store& store = *asset.store;
  const BlockGraph& graph = asset.modalities[0].levels[0].graph();
  const Needs needs = needs_of(asset, arguments);
  const Plan plan = plan_for(graph, needs);
  if (plan.decoded_bytes == 0 && !is_url(arguments.operands[0]))
    return log(Severity::notice, store.name() + " is local, so there is nothing to fetch");
  const bool is_all =
      std::ranges::none_of(selection_options(), [&](auto& one) { return arguments.has(one.name); });
  session.backends().check_can_keep(store, plan.stored_bytes, is_all);
  {
    ProgressBar progress("Fetching", plan.decoded_bytes);
    fetch_parts(store, plan.parts, progress);
    const auto damage = find_damage(graph, plan.whole, session.memory(), Depth::checksum,
                                    [&](uint64_t bytes) { progress.advance(bytes); });
    if (!damage.empty()) {
      throw store.explain({Cause::invalid, fmt::format("{}: {} of {} blocks could not be had; block {}: {}",
                                                       store.name(), damage.size(), needs.leaves().size(),
                                                       damage.begin()->first, damage.begin()->second)});
    }
  }
  const std::string files = at_place(store.name(), [&] { return session.backends().keep(store); });
  log(Severity::notice,
      fmt::format("{}: {} blocks are in the disk cache; {} were downloaded. They stay until you delete {}",
                  store.name(), needs.leaves().size(),
                  format_size(session.statistics().bytes_fetched.value()), files));
}

void run_warm(const Arguments& arguments) {
  SessionOptions options = session_options_from(arguments);
  options.backends.remote.keeps_what_is_read = true;
  if (options.resolved_backends().remote.disk_cache.empty())
    fail(Cause::usage, "warm needs a disk cache; name one with --disk-cache");
  try {
    warm(arguments, options);
  } catch (const Error& error) {
    // What was cached or fetched so far is of another version.
    if (error.cause() != Cause::stale) throw;
    warm(arguments, options);
  }
}

}  // namespace

Command warm_command() {
  Options selection = selection_options();
  for (Option& option : selection) {
    if (option.name == "modality")
      option.help = "Which modality (default: all, or the first with --region or --frame).";
    if (option.name == "level")
      option.help = "Which resolution (default: all, or 0 with --region or --frame).";
  }
  return {
      "warm",
      "SOURCE",
      1,
      1,
      "Download a remote asset, or a part of one, into the disk cache.",
      "Afterwards that part reads with no downloads, and with --offline. It is checked, and never evicted. "
      "What the cache has is not fetched again.",
      selection + source_options(),
      {{"Everything, before a journey", "bvpfs warm https://example.org/head.bvp"},
       {"Forty slices of one modality", "bvpfs warm s3://scans/head.bvp --modality ct --region :,:,100:140"}},
      run_warm};
}

}  // namespace bvpfs
