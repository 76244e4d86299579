
#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/engine/large_blocks.h"
#include "tools/cli/progress.h"
#include "tools/cli/session.h"

namespace bvpfs {
namespace {

// A mount reads a little past what it is asked for.
constexpr uint64_t kMarginBytes = 8 * kMiB;

// A region or a frame belongs to one volume. Otherwise, what is not named means all.
std::vector<VolumeBox> boxes_of(const Asset& asset, const Arguments& arguments) {
  std::vector<VolumeBox> boxes;
  if (arguments.has("region") || arguments.has("frame")) {
    const Selection selection = select(asset, arguments);
    for (const Box& box : selection.boxes) boxes.push_back({selection.volume->id(), box});
    return boxes;
  }
  const Modality* named = arguments.has("modality") ? &asset.modality(*arguments.text("modality")) : nullptr;
  const std::optional<uint64_t> only_level = arguments.integer("level");

  for (const Modality& modality : asset.modalities) {
    for (size_t level = 0; level < modality.levels.size(); ++level) {
      if ((named && named != &modality) || only_level.value_or(level) != level) continue;
      boxes.push_back({modality.levels[level].id(), {{}, modality.levels[level].size()}});
    }
  }
  if (boxes.empty()) select(asset, arguments);  // says which levels there are
  return boxes;
}

struct Plan {
  std::vector<NeededBlock> blocks;  // the remote ones
  uint64_t decoded_bytes = 0;
  uint64_t stored_bytes = 0;  // at least
};

Plan plan_for(const BlockSource& source, const std::vector<VolumeBox>& boxes) {
  Plan plan{needed_blocks(source, boxes)};
  std::erase_if(plan.blocks, [](const NeededBlock& each) { return !each.block.is_remote; });
  for (auto& [block, part] : plan.blocks) {
    if (is_read_in_place(block)) {
      const uint64_t margin = divide_up(kMarginBytes, block.pitch().slice);
      part.low[2] -= std::min(part.low[2], margin);
      part.high[2] = std::min(part.high[2] + margin, block.size[2]);
      plan.decoded_bytes += slices_of(block, part).size;
      plan.stored_bytes += slices_of(block, part).size;
      continue;
    }
    plan.decoded_bytes += block.bytes();
    for (const MemberRead& read : source.plan_check(block).reads) {
      const MemberInfo member = source.store().info(read.member);
      plan.stored_bytes += member.seekable ? member.size.value_or(0) : 0;
    }
  }
  return plan;
}

void warm(const Arguments& arguments, const SessionOptions& options) {
  Session session(options);

  const Asset& asset = session.open(arguments.operands[0]);
  Store& store = *asset.store;
  const Plan plan = plan_for(*asset.source, boxes_of(asset, arguments));
  if (plan.decoded_bytes == 0 && !is_url(arguments.operands[0]))
    return log(Severity::notice, store.name() + " is local, so there is nothing to fetch");
  const bool is_all =
      std::ranges::none_of(selection_options(), [&](auto& one) { return arguments.has(one.name); });
  session.backends().check_can_keep(store, plan.stored_bytes, is_all);
  {
    ProgressBar progress("Fetching", plan.decoded_bytes);
    const auto damage = session.reader().check(*asset.source, plan.blocks,
                                               {false, [&](uint64_t bytes) { progress.advance(bytes); }});
    if (!damage.empty()) {
      throw store.explain({Cause::invalid, fmt::format("{}: {} of {} blocks could not be had; block {}: {}",
                                                       store.name(), damage.size(), plan.blocks.size(),
                                                       damage.begin()->first, damage.begin()->second)});
    }
  }
  const std::string files = at_place(store.name(), [&] { return session.backends().keep(store); });
  log(Severity::notice,
      fmt::format("{}: {} blocks are in the disk cache; {} were downloaded. They stay until you delete {}",
                  store.name(), plan.blocks.size(), format_size(session.statistics().bytes_fetched.value()),
                  files));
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
