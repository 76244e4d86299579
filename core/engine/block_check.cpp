#include "core/engine/block_check.h"

#include "core/engine/large_blocks.h"

namespace bvpfs {
namespace {

constexpr uint64_t kMaxWholeBytes = 16 * kMiB;  // larger blocks are streamed, if they can be
constexpr size_t kBatch = 2048;                 // loads that are asked for together

// It outlives a check that ends early, for the loads that are still on their way. Thread-safe.
class Findings {
 public:
  explicit Findings(const CheckOptions& options) : options_(options) {}

  void add(const BlockInfo& block, uint64_t bytes, const std::exception_ptr& error) {
    const Lock lock(mutex_);
    ++finished_;
    changed_.notify_one();
    if (fatal_) return;
    fatal_ = failure_of([&] { options_.on_progress(bytes); });
    if (fatal_ || !error) return;
    const std::optional<Cause> cause = cause_of(error);
    const bool is_missing_or_bad = cause == Cause::invalid || cause == Cause::not_found;
    if (!cause || cause == Cause::stale || (block.is_remote && !is_missing_or_bad)) {
      fatal_ = error;
    } else {
      damage_.emplace(block.id, message_of(error));
    }
  }

  // Waits until `count` have been added, or throws what has ended the check.
  void wait_for(size_t count) {
    Lock lock(mutex_);
    while (finished_ < count && !fatal_) lock.wait(changed_);
    if (fatal_) std::rethrow_exception(fatal_);
  }

  std::map<uint64_t, std::string> damage() {
    const Lock lock(mutex_);
    return damage_;
  }

 private:
  const CheckOptions options_;
  Mutex mutex_;
  std::condition_variable changed_;
  size_t finished_ GUARDED_BY(mutex_) = 0;
  std::exception_ptr fatal_ GUARDED_BY(mutex_);
  std::map<uint64_t, std::string> damage_ GUARDED_BY(mutex_);
};

// Of a whole block, or of a `range` of one that is read in place.
class CheckLoad final : public Load {
 public:
  CheckLoad(const BlockSource& its_source, const BlockInfo& its_block, std::optional<ByteRange> range,
            bool decodes, MemoryPool& memory, std::shared_ptr<Findings> findings)
      : Load(its_source, its_block),
        range_(range),
        decodes_(decodes),
        memory_(memory),
        findings_(std::move(findings)) {
    bytes = range ? range->size : block.bytes();
  }

  LoadPlan plan() override {
    if (range_) return {{source.linear_read(block, *range_)}};
    LoadPlan plan = source.plan_check(block);
    plan.scratch_bytes += MemoryPool::cost_of(bytes);
    return plan;
  }
  void consume(const LoadPlan&, BlockSource::Stored stored) override {
    // The stored size of a linear block may have become known only now.
    range_ ? void(source.linear_read(block, *range_)) : source.check(block, stored, decodes_, memory_);
  }
  void finish(const std::exception_ptr& error) override { findings_->add(block, bytes, error); }

 private:
  const std::optional<ByteRange> range_;
  const bool decodes_;
  MemoryPool& memory_;
  const std::shared_ptr<Findings> findings_;
};

}  // namespace

std::vector<NeededBlock> needed_blocks(const BlockSource& source, std::span<const VolumeBox> boxes) {
  std::vector<NeededBlock> all;
  source.for_each_needed(boxes, [&](const BlockInfo& block, const Box& part) {
    all.push_back({block, part});
    return true;
  });
  std::ranges::sort(all, {}, [](const NeededBlock& each) { return each.block.id; });
  size_t kept = 0;
  for (const NeededBlock& each : all) {
    if (kept == 0 || all[kept - 1].block.id != each.block.id) all[kept++] = each;
    Box& hull = all[kept - 1].part;
    hull.low[2] = std::min(hull.low[2], each.part.low[2]);
    hull.high[2] = std::max(hull.high[2], each.part.high[2]);
  }
  all.resize(kept);
  return all;
}

std::map<uint64_t, std::string> find_damage(const BlockSource& source, std::span<const NeededBlock> blocks,
                                            const CheckOptions& options, Pipeline& pipeline,
                                            Executor& executor, MemoryPool& memory) {
  const NoFailAllocations no_fail;
  const auto findings = std::make_shared<Findings>(options);
  std::vector<LoadPtr> loads;
  size_t started = 0;
  // Requests run one batch ahead of the checks.
  const auto start_loads = [&] {
    findings->wait_for(started - std::min(started, kBatch));
    started += loads.size();
    pipeline.expect(loads.size());
    if (const auto batch = pipeline.demand(std::exchange(loads, {}))) pipeline.help(*batch);
  };
  const auto add = [&](const BlockInfo& block, std::optional<ByteRange> range) {
    loads.push_back(std::make_shared<CheckLoad>(source, block, range, options.decodes, memory, findings));
    if (loads.size() == kBatch) start_loads();
  };

  std::vector<BlockInfo> streamed;
  for (const auto& [block, part] : blocks) {
    if (is_read_in_place(block)) {
      const ByteRange range = slices_of(block, part);
      for (uint64_t done = 0; done < range.size; done += kMiB)
        add(block, ByteRange{range.offset + done, std::min(kMiB, range.size - done)});
    } else if (block.is_streamable && block.bytes() > kMaxWholeBytes) {
      streamed.push_back(block);
    } else {
      add(block, std::nullopt);
    }
  }
  start_loads();
  findings->wait_for(started);

  executor.for_each(streamed.size(), [&](size_t index) {
    const BlockInfo& block = streamed[index];
    findings->add(block, block.bytes(),
                  stream_with_second_try(source, block, [&] { source.stream(block, memory, [](Bytes) {}); }));
    findings->wait_for(0);
  });
  return findings->damage();
}

}  // namespace bvpfs
