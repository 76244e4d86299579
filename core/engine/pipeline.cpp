#include "core/engine/pipeline.h"

namespace bvpfs {
namespace {

// Decoding this much takes about as long as waking a thread.
constexpr uint64_t kBytesWorthAThread = 96 * kKiB;

uint64_t memory_for(const LoadPlan& plan, const Store& store) {
  uint64_t bytes = plan.scratch_bytes;
  for (const MemberRead& read : plan.reads) {
    const MemberInfo member = store.info(read.member);
    const uint64_t size = read.range ? read.range->size : std::min(member.size.value_or(0), read.max_bytes);
    bytes += MemoryPool::cost_of(size) * (member.seekable ? 1 : 2);  // packed and unpacked
  }
  return bytes;
}

// Runs `delivery` now, and lets go of the store's memory.
Delivery copied(const Delivery& delivery, MemoryPool& memory) {
  SharedBytes copy;
  const std::exception_ptr error = failure_of([&] {
    const SharedBytes stored = delivery();
    Buffer buffer = memory.allocate(stored.bytes.size());
    std::ranges::copy(stored.bytes, buffer.data());
    copy = share(std::move(buffer));
  });
  return [copy, error] {
    if (error) std::rethrow_exception(error);
    return copy;
  };
}

}  // namespace

void fail_block(const BlockSource& source, const BlockInfo& block, const Error& error) {
  Store& store = source.store();
  const Error explained = store.explain(error);
  // The store's own errors start with a file, which for an archive is the store's name again, perhaps in
  // full.
  const std::string place = store.name() + ": ";
  std::string_view cause = explained.what();
  const std::string_view file = cause.substr(0, cause.find(": ") + 2);
  if (file == place || file.ends_with('/' + place)) cause.remove_prefix(file.size());
  fail(explained.cause(), "{}block {}: {}", place, block.id, cause);
}

std::exception_ptr stream_with_second_try(const BlockSource& source, const BlockInfo& block,
                                          const std::function<void()>& pass) {
  std::exception_ptr error;
  for (int tries = 0; tries < 2; ++tries) {
    error = failure_of(pass);
    if (!error || cause_of(error) != Cause::invalid) break;
    for (const MemberRead& read : source.plan_check(block).reads) source.store().invalidate(read.member);
  }
  return error;
}

class Pipeline::Batch {
 public:
  std::vector<LoadPtr> loads;
  std::atomic<size_t> next = 0;
};

// One try of a load.
struct Pipeline::Trip {
  LoadPtr load;
  LoadPlan plan;
  std::vector<Delivery> deliveries;  // one for each read, if it is remote
};

Pipeline::~Pipeline() {
  is_stopping_ = true;
  Lock lock(mutex_);
  while (unfinished_ > 0) lock.wait(all_finished_);
}

// Sends the remote loads on their way, and returns the others.
std::shared_ptr<Pipeline::Batch> Pipeline::start(std::span<const LoadPtr> loads, Urgency urgency) {
  std::shared_ptr<Batch> batch;
  std::vector<Fetch> fetches;
  for (const LoadPtr& load : loads) {
    if (urgency == Urgency::demand) load->is_urgent_ = true;
    if (load->is_held) continue;
    if (load->is_remote) {
      add_fetches(load, fetches);
    } else {
      if (!batch) batch = std::make_shared<Batch>();
      batch->loads.push_back(load);
    }
  }
  if (!fetches.empty()) loads[0]->source.store().fetch(std::move(fetches), urgency);
  return batch;
}

void Pipeline::prefetch(std::span<const LoadPtr> loads) {
  const std::shared_ptr<Batch> batch = start(loads, Urgency::prefetch);
  if (!batch) return;
  uint64_t bytes = 0;
  for (const LoadPtr& load : batch->loads) bytes += load->bytes;
  executor_.share(Urgency::prefetch, std::min(batch->loads.size(), divide_up(bytes, kBytesWorthAThread)),
                  [this, batch] { return take_next(this, *batch); });
}

std::shared_ptr<Pipeline::Batch> Pipeline::demand(std::span<const LoadPtr> loads,
                                                  std::span<const LoadPtr> joined) {
  std::shared_ptr<Batch> batch = start(loads, Urgency::demand);
  std::vector<MemberRead> overdue;
  for (const LoadPtr& load : joined) {
    if (load->is_urgent_.exchange(true) || load->is_held) continue;
    budget_.note_promotion();
    if (load->is_remote) {
      // If this throws, so has the load.
      failure_of([&] { std::ranges::copy(load->plan().reads, std::back_inserter(overdue)); });
    } else if (!load->is_claimed_) {
      if (!batch) batch = std::make_shared<Batch>();
      batch->loads.push_back(load);
    }
  }
  if (!overdue.empty()) joined[0]->source.store().promote(overdue);
  if (!batch) return nullptr;
  uint64_t bytes = 0;
  for (const LoadPtr& load : batch->loads) bytes += load->bytes;
  if (const uint64_t hands = std::min(batch->loads.size(), bytes / kBytesWorthAThread); hands > 1)
    executor_.share(Urgency::demand, hands - 1, [this, batch] { return take_next(this, *batch); });
  return batch;
}

void Pipeline::help(Batch& batch) {
  const NoFailAllocations no_fail;
  while (take_next(this, batch)) {
  }
}

// This may run after the pipeline has gone. Every load is claimed by then.
bool Pipeline::take_next(Pipeline* pipeline, Batch& batch) {
  const size_t index = batch.next++;
  if (index >= batch.loads.size()) return false;
  const LoadPtr load = std::move(batch.loads[index]);
  if (!load->is_claimed_.exchange(true)) pipeline->begin(load);
  return true;
}

void Pipeline::release(const LoadPtr& load, const std::exception_ptr& error) {
  load->is_urgent_ = true;
  if (!error) return begin(load);
  load->finish(error);
  count_finished();
}

void Pipeline::begin(const LoadPtr& load) {
  if (load->is_remote) {
    Store& store = load->source.store();
    std::vector<Fetch> fetches;
    add_fetches(load, fetches);
    if (!fetches.empty()) store.fetch(std::move(fetches), Urgency::demand);
  } else if (Trip trip{load}; plan(trip)) {
    admit(std::move(trip));
  }
}

// False if that has ended the load.
bool Pipeline::plan(Trip& trip) {
  static const auto kStopped = std::make_exception_ptr(std::runtime_error("shutting down"));
  const std::exception_ptr error =
      is_stopping_ ? kStopped : failure_of([&] { trip.plan = trip.load->plan(); });
  if (error) release(trip.load, error);
  return !error;
}

// A remote load takes its memory only when its bytes are in, so that a stalled server holds none.
void Pipeline::add_fetches(const LoadPtr& load, std::vector<Fetch>& fetches) {
  struct Arrivals {
    Trip trip;
    std::atomic<size_t> missing;
  };
  const auto arrivals = std::make_shared<Arrivals>();
  Trip& trip = arrivals->trip;
  trip.load = load;
  if (!plan(trip)) return;
  if (trip.plan.reads.empty()) return admit(std::move(trip));
  trip.deliveries.resize(arrivals->missing = trip.plan.reads.size());
  for (size_t which = 0; which < trip.plan.reads.size(); ++which) {
    const auto take_in = [this, arrivals, which] {
      // Bytes that stayed in the store could hold back the very fetch that they wait for.
      Delivery& delivery = arrivals->trip.deliveries[which];
      if (arrivals->missing > 1) delivery = copied(delivery, memory_);
      if (--arrivals->missing == 0) admit(std::move(arrivals->trip));
    };
    const auto done = [this, arrivals, which, take_in](Delivery delivery) {
      arrivals->trip.deliveries[which] = std::move(delivery);
      executor_.post(arrivals->trip.load->is_urgent_ ? Urgency::demand : Urgency::prefetch, take_in);
    };
    fetches.push_back({trip.plan.reads[which], done, load->skips_cache_});
  }
}

void Pipeline::admit(Trip&& trip) {
  const uint64_t bytes = memory_for(trip.plan, trip.load->source.store());
  const auto make_resume = [&] {
    return [this, bytes, waiting = std::make_shared<Trip>(std::move(trip))] {
      executor_.post(Urgency::demand, [this, bytes, waiting] { run(*waiting, bytes); });
    };
  };
  if (budget_.request(bytes, trip.load->is_urgent_, make_resume)) run(trip, bytes);
}

void Pipeline::run(Trip& trip, uint64_t reserved) {
  const LoadPtr load = trip.load;
  bool goes_again = false;
  {
    const MemoryBudget::Reservation reservation(budget_, reserved);
    const std::exception_ptr error = failure_of([&] { goes_again = !read_and_consume(trip); });
    trip.deliveries.clear();
    const bool is_damaged = error && cause_of(error) == Cause::invalid;
    if (is_damaged) {
      for (const MemberRead& read : trip.plan.reads) load->source.store().invalidate(read.member);
    }
    // Some tools swallow a failed read, so a fault that might pass gets a second try. The damage may be the
    // link's, or of a copy in the disk cache; other faults of the network the store has retried.
    if (error) goes_again = (is_damaged || !load->is_remote) && !std::exchange(load->is_second_try_, true);
    // While the memory is still reserved, since what it produced can be evicted only after this.
    if (!goes_again) load->finish(error);
  }
  goes_again ? begin(load) : count_finished();
}

// False if the load needs another trip.
bool Pipeline::read_and_consume(Trip& trip) {
  if (is_stopping_) fail(Cause::io, "shutting down");
  Load& load = *trip.load;
  boost::container::small_vector<SharedBytes, 2> owners;
  boost::container::small_vector<Bytes, 2> stored;
  try {
    for (size_t which = 0; which < trip.plan.reads.size(); ++which) {
      owners.push_back(load.is_remote ? trip.deliveries[which]()
                                      : load.source.store().read(trip.plan.reads[which]));
      stored.push_back(owners.back().bytes);
    }
  } catch (const CachedCopyLost&) {
    BVPFS_ASSERT(!load.skips_cache_);
    load.skips_cache_ = true;
    return false;
  } catch (const Error& error) {
    if (!trip.plan.may_be_absent || error.cause() != Cause::not_found) throw;
    stored.clear();
  }
  const BlockSource::Stored all(stored.data(), stored.size());
  trip.plan.is_index ? load.source.take_index(load.block, all) : load.consume(trip.plan, all);
  return !trip.plan.is_index;
}

void Pipeline::count_finished() {
  const Lock lock(mutex_);
  BVPFS_ASSERT(unfinished_ > 0);
  if (--unfinished_ == 0 && is_stopping_) all_finished_.notify_all();
}

}  // namespace bvpfs
