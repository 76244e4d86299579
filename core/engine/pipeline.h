// The one way from stored bytes to their use: plan, fetch, reserve memory, decode. Reads, verify and warm
// differ only in their Loads.
#pragma once

#include "core/base/executor.h"
#include "core/base/memory_budget.h"
#include "core/volume/block_source.h"

namespace bvpfs {

// One trip through the pipeline, for one block. Its methods are called on any thread.
class Load {
 public:
  Load(const BlockSource& its_source, const BlockInfo& its_block) : source(its_source), block(its_block) {}
  virtual ~Load() = default;

  // These two may throw. They are called again for a second try, and plan() also by whoever joins
  // the load, at any time.
  // The plan's scratch_bytes cover all that consume() allocates.
  virtual LoadPlan plan() = 0;
  virtual void consume(const LoadPlan& plan, BlockSource::Stored stored) = 0;
  // Called once, last. It must not throw, and must let go of any buffer.
  virtual void finish(const std::exception_ptr& error) = 0;

  const BlockSource& source;
  const BlockInfo block;
  // Set these before it is started.
  uint64_t bytes = 0;  // that it will produce, roughly
  bool is_remote = block.is_remote;
  bool is_held = false;  // it does not begin until Pipeline::release()

 private:
  friend class Pipeline;

  std::atomic<bool> is_claimed_ = false;  // a thread has taken it on
  std::atomic<bool> is_urgent_ = false;   // someone waits for it
  bool is_second_try_ = false;
  bool skips_cache_ = false;
};

using LoadPtr = std::shared_ptr<Load>;

// Throws `error`, which reading `block` has met, with its place in front.
[[noreturn]] void fail_block(const BlockSource& source, const BlockInfo& block, const Error& error);

// Runs `pass`, which streams `block`, and once more if that finds damage. Returns what it throws, or null.
std::exception_ptr stream_with_second_try(const BlockSource& source, const BlockInfo& block,
                                          const std::function<void()>& pass);

// Thread-safe.
class Pipeline {
 public:
  // Loads that need no network, which any number of threads work through together.
  class Batch;

  Pipeline(Executor& executor, MemoryPool& memory) : executor_(executor), memory_(memory), budget_(memory) {}
  ~Pipeline();  // fails what has not begun, and waits for the rest

  // Call it for each Load as soon as that exists, before another thread can see it.
  void expect(size_t loads) { unfinished_ += loads; }
  // All the loads of one call are of one source. `joined` are loads that were started before, perhaps as
  // prefetch. The caller should help() with the result of demand, if there is one: waking a thread can take
  // longer than a small decode.
  void prefetch(std::span<const LoadPtr> loads);
  [[nodiscard]] std::shared_ptr<Batch> demand(std::span<const LoadPtr> loads,
                                              std::span<const LoadPtr> joined = {});
  void help(Batch& batch);
  // Begins a held load on this thread, as demand, or fails it with `error`.
  void release(const LoadPtr& load, const std::exception_ptr& error);

 private:
  struct Trip;

  std::shared_ptr<Batch> start(std::span<const LoadPtr> loads, Urgency urgency);
  static bool take_next(Pipeline* pipeline, Batch& batch);
  void begin(const LoadPtr& load);
  bool plan(Trip& trip);
  void add_fetches(const LoadPtr& load, std::vector<Fetch>& fetches);
  void admit(Trip&& trip);
  void run(Trip& trip, uint64_t reserved);
  bool read_and_consume(Trip& trip);
  void count_finished();

  Executor& executor_;
  MemoryPool& memory_;
  MemoryBudget budget_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<size_t> unfinished_ = 0;  // falls only under the lock
  Mutex mutex_;
  std::condition_variable all_finished_;
};

}  // namespace bvpfs
