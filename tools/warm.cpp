#include <map>
#include <set>

#include "core/error.h"
#include "core/inbox.h"
#include "core/log.h"
#include "core/read/leaf_reader.h"
#include "core/text.h"
#include "tools/progress.h"
#include "tools/session.h"

namespace bvpfs {
namespace {

// Larger leaves are not fetched in one piece, and the Reader cuts no larger chunk from one.
constexpr uint64_t kMostWholeBytes = 8 * kMiB;

// Which decoded bytes of each leaf are needed.
class Needs {
 public:
  explicit Needs(const BlockGraph& graph) : graph_(graph), is_all_needed_(graph.block_count()) {}

  const std::map<BlockId, ByteRange>& leaves() const { return leaves_; }

  // A block that lies wholly inside is entered only once, however often it is placed.
  void add(BlockId root, const Box& box) {
    std::vector<std::pair<BlockId, Box>> pending{{root, box}};
    while (!pending.empty()) {
      const auto [id, part] = pending.back();
      pending.pop_back();
      const Block& block = graph_.block(id);
      if (is_all_needed_[id]) continue;
      is_all_needed_[id] = part.size() == block.size;
      if (!is_all_needed_[id] && !seen_parts_.emplace(id, part.low, part.high).second) continue;
      if (block.is_leaf()) add_slices(id, part);
      if (block.base != kNone) pending.emplace_back(block.base, Box{{}, graph_.block(block.base).size});
      for (const Placement& placement : graph_.placements(id)) {
        const Box inside = part.intersect(Box::at(placement.position, graph_.block(placement.block).size));
        if (!inside.empty()) pending.emplace_back(placement.block, inside.relative_to(placement.position));
      }
    }
  }

 private:
  void add_slices(BlockId id, const Box& part) {
    const uint64_t slice = Pitch::dense(graph_.block(id).size, graph_.block(id).element_bytes).slice;
    ByteRange& range = leaves_.try_emplace(id, ByteRange{part.low[2] * slice, 0}).first->second;
    const uint64_t end = std::max(range.offset + range.size, part.high[2] * slice);
    range.offset = std::min(range.offset, part.low[2] * slice);
    range.size = end - range.offset;
  }

  const BlockGraph& graph_;
  std::vector<bool> is_all_needed_;
  std::set<std::tuple<BlockId, Vec3, Vec3>> seen_parts_;
  std::map<BlockId, ByteRange> leaves_;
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

struct Job {
  MemberRead what;
  uint64_t weight = 0;  // its stored bytes, or a guess
};

struct Plan {
  std::vector<Job> fetched;
  std::vector<Job> streamed;
  uint64_t weight = 0;
  uint64_t known_bytes = 0;
};

Plan plan_for(const BlockGraph& graph, const Needs& needs) {
  Plan plan;
  for (const auto& [id, range] : needs.leaves()) {
    const Block& leaf = graph.block(id);
    const MemberInfo member = graph.store().info(leaf.member);
    if (!member.remote) continue;
    const auto add = [&](std::vector<Job>& jobs, const Job& job) {
      jobs.push_back(job);
      plan.weight += job.weight;
      if (member.size && member.seekable) plan.known_bytes += job.weight;
    };
    const uint64_t bytes = leaf.layout().bytes();
    if (bytes <= kMostWholeBytes) {
      add(plan.fetched, {stored_bytes_of(leaf), member.size.value_or(bytes)});
    } else if (leaf.encoding != Encoding::raw || leaf.base != kNone || leaf.has_checksum || member.has_crc) {
      add(plan.streamed, {{leaf.member}, member.size.value_or(bytes)});
    } else {
      const uint64_t end = std::min(bytes, range.offset + range.size + kMostWholeBytes);
      for (uint64_t at = range.offset - std::min(range.offset, kMostWholeBytes); at < end; at += kMiB) {
        add(plan.fetched, {{leaf.member, ByteRange{at, std::min(kMiB, end - at)}}, std::min(kMiB, end - at)});
      }
    }
  }
  return plan;
}

// Running each delivery checks what the disk cache already had, and mends it.
void fetch_all(Store& store, const std::vector<Job>& jobs, ProgressBar& progress) {
  constexpr size_t kBatch = 4096;
  Inbox inbox;
  for (size_t asked = 0, done = 0; done < jobs.size(); ++done) {
    if (asked < jobs.size() && asked - done <= kBatch) {
      std::vector<Fetch> batch;
      for (; asked < jobs.size() && batch.size() < kBatch; ++asked)
        batch.push_back(inbox.fetch(jobs[asked].what, asked));
      store.fetch(std::move(batch), Urgency::demand);
    }
    const Inbox::Arrival arrival = inbox.take();
    try {
      arrival.delivery();
    } catch (const Error& error) {
      if (error.cause() == Cause::invalid) store.distrust(jobs[arrival.label].what.member);
      throw;
    }
    progress.advance(jobs[arrival.label].weight);
  }
}

struct Tally {
  std::string name;
  size_t blocks = 0;
  uint64_t downloaded = 0;
};

Tally read_selection(const Arguments& arguments, const std::string& label) {
  Session session(arguments);
  const Asset& asset = session.open(arguments.operands[0]);
  const BlockGraph& graph = asset.modalities[0].levels[0].graph();
  const Needs needs = needs_of(asset, arguments);
  const Plan plan = plan_for(graph, needs);
  if (plan.weight == 0 && !is_url(arguments.operands[0])) return {asset.store->name()};

  if (const uint64_t limit = backend_options_from(arguments).remote.disk_cache_bytes;
      plan.known_bytes > limit) {
    fail(Cause::invalid,
         "{} will not fit in a disk cache of {}; raise --disk-cache-size, or choose a --level or --region",
         format_size(plan.known_bytes), format_size(limit));
  }
  ProgressBar progress(label, plan.weight);
  fetch_all(*asset.store, plan.fetched, progress);
  for (const Job& job : plan.streamed) {
    uint64_t left = job.weight;
    asset.store->stream(job.what.member, [&](Bytes piece) {
      progress.advance(std::min(left, piece.size()));
      left -= std::min(left, piece.size());
    });
    progress.advance(left);
  }
  return {asset.store->name(), needs.leaves().size(), session.statistics().bytes_fetched.value()};
}

void run_warm(const Arguments& arguments) {
  if (backend_options_from(arguments).remote.disk_cache.empty())
    fail(Cause::usage, "warm needs a disk cache; name one with --disk-cache");
  const Tally tally = read_selection(arguments, "Fetching");
  if (tally.blocks == 0 && !is_url(arguments.operands[0]))
    return log(Severity::notice, tally.name + " is local, so there is nothing to fetch");

  // A cache may drop anything, so only reading it back shows that --offline will work.
  Arguments offline = arguments;
  if (offline.options.try_emplace("offline", std::vector<std::string>{""}).second) {
    try {
      read_selection(offline, "Checking");
    } catch (const Error& error) {
      if (error.cause() != Cause::not_found) throw;
      fail(Cause::io,
           "{}: the disk cache did not keep it all; raise --disk-cache-size, or free some space on its disk",
           tally.name);
    }
  }
  log(Severity::notice, fmt::format("{}: {} blocks are in the disk cache; {} were downloaded", tally.name,
                                    tally.blocks, format_size(tally.downloaded)));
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
      "Afterwards that part reads with no downloads, and with --offline. What the cache has is not fetched "
      "again.",
      selection + source_options(),
      {{"Everything, before a journey", "bvpfs warm https://example.org/head.bvp"},
       {"Forty slices of one modality", "bvpfs warm s3://scans/head.bvp --modality ct --region :,:,100:140"}},
      run_warm};
}

}  // namespace bvpfs
