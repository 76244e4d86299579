#include "core/engine/loader.h"

#include <boost/container/static_vector.hpp>

#include "core/base/error.h"
#include "core/engine/leaf_reader.h"

namespace bvpfs {
namespace {

// Decoding this much takes about as long as waking a thread.
constexpr uint64_t kBytesWorthAThread = 96 * kKiB;

// Of a chunk that is contiguous in its leaf.
ByteRange bytes_in_leaf(const ChunkSpec& chunk) {
  return {linear_index(chunk.box.low, chunk.block().size) * chunk.block().element_bytes, chunk.bytes()};
}

// What a chunk is made from: a range of a linear leaf, or a leaf and perhaps its base.
boost::container::static_vector<MemberRead, 2> inputs_of(const ChunkSpec& chunk, Access access) {
  const Block& leaf = chunk.block();
  if (access != Access::decode)
    return {{leaf.member, LinearLeaves::range_to_fetch(*chunk.graph, chunk.leaf, bytes_in_leaf(chunk))}};
  if (leaf.base == kNone) return {stored_bytes_of(leaf)};
  return {stored_bytes_of(leaf), stored_bytes_of(chunk.graph->block(leaf.base))};
}

bool is_slow(const ChunkSpec& chunk) {
  return chunk.access == Access::unprepared || Loader::is_remote(chunk);
}

std::exception_ptr with_place(const ChunkSpec& chunk, const std::exception_ptr& error) try {
  try {
    std::rethrow_exception(error);
  } catch (const Error& failure) {
    fail_leaf(*chunk.graph, chunk.leaf, failure);
  }
} catch (...) {
  return std::current_exception();
}

}  // namespace

class Loader::Batch {
 public:
  // Weak, because another batch may load a chunk first, and its memory must be free to go after that.
  std::vector<std::weak_ptr<Chunk>> chunks;
  std::atomic<size_t> next = 0;
};

// The inputs of one remote chunk, as they come in.
struct Loader::Arrivals {
  std::atomic<size_t> missing = 0;
  bool is_pair = false;
  Buffer kept[2];
  std::exception_ptr errors[2];
};

Loader::Loader(ChunkCache& cache, MemoryPool& memory, Statistics& statistics, unsigned threads)
    : cache_(cache),
      memory_(memory),
      statistics_(statistics),
      linear_leaves_(memory, statistics),
      local_workers_(std::max(threads, 2U) - 1),
      remote_workers_(threads) {}

Loader::~Loader() {
  stopping_ = true;
  linear_leaves_.stop();
  std::unique_lock lock(mutex_);
  none_slow_.wait(lock, [this] { return slow_loads_ == 0; });
}

bool Loader::is_remote(const ChunkSpec& chunk) {
  if (chunk.access == Access::local_parts) return false;
  const Block& leaf = chunk.block();
  const Store& store = chunk.graph->store();
  return store.info(leaf.member).remote ||
         (leaf.base != kNone && store.info(chunk.graph->block(leaf.base).member).remote);
}

void Loader::prefetch(std::vector<ChunkPtr> chunks) {
  const auto batch = std::make_shared<Batch>();
  std::vector<ChunkPtr> slow;
  uint64_t bytes = 0;
  for (ChunkPtr& chunk : chunks) {
    bytes += chunk->spec.bytes();
    if (is_slow(chunk->spec)) {
      slow.push_back(std::move(chunk));
    } else {
      batch->chunks.push_back(chunk);
    }
  }
  start_slow(slow, Urgency::prefetch);
  if (batch->chunks.empty()) return;
  const auto hands =
      static_cast<unsigned>(std::min<uint64_t>(batch->chunks.size(), divide_up(bytes, kBytesWorthAThread)));
  local_workers_.share(Urgency::prefetch, hands, [this, batch] { return !stopping_ && load_next(*batch); });
}

std::shared_ptr<Loader::Batch> Loader::demand(std::span<const Piece> pieces) {
  std::shared_ptr<Batch> batch;
  std::vector<ChunkPtr> slow;
  std::vector<MemberRead> overdue;
  uint64_t bytes = 0;
  for (const Piece& piece : pieces) {
    if (piece.found == Piece::Found::ready) continue;
    const ChunkSpec& spec = piece.chunk->spec;
    const bool was_urgent = piece.chunk->is_urgent.exchange(true);
    if (!is_slow(spec)) {
      if (piece.chunk->is_claimed || (was_urgent && piece.found == Piece::Found::loading)) continue;
      if (!batch) batch = std::make_shared<Batch>();
      batch->chunks.push_back(piece.chunk);
      bytes += spec.bytes();
    } else if (piece.found == Piece::Found::absent) {
      slow.push_back(piece.chunk);
    } else if (!was_urgent && spec.access != Access::unprepared) {
      for (const MemberRead& input : inputs_of(spec, spec.access)) overdue.push_back(input);
    }
  }
  start_slow(slow, Urgency::demand);
  if (!overdue.empty()) pieces[0].spec.graph->store().promote(overdue);
  if (batch) {
    const uint64_t hands =
        std::min<uint64_t>({batch->chunks.size(), bytes / kBytesWorthAThread, local_workers_.size() + 1});
    if (hands > 1)
      local_workers_.share(Urgency::demand, hands - 1, [this, batch] { return load_next(*batch); });
  }
  return batch;
}

void Loader::help(Batch& batch) {
  while (load_next(batch)) {
  }
}

bool Loader::load_next(Batch& batch) {
  const size_t index = batch.next++;
  if (index >= batch.chunks.size()) return false;
  const ChunkPtr chunk = batch.chunks[index].lock();
  if (chunk && !chunk->is_claimed.exchange(true)) load_local(chunk);
  return true;
}

void Loader::load_local(const ChunkPtr& chunk) {
  const ChunkSpec& spec = chunk->spec;
  const auto load = [&] {
    if (spec.access == Access::decode) {
      SharedBytes stored[2];
      const auto inputs = inputs_of(spec, spec.access);
      for (size_t which = 0; which < inputs.size(); ++which)
        stored[which] = spec.graph->store().read(inputs[which]);
      decode(*chunk, stored[0].bytes, stored[1].bytes);
    } else {
      chunk->data = memory_.allocate(spec.bytes());
      linear_leaves_.read(*spec.graph, spec.leaf, spec.box, chunk->data.data(), chunk->pitch);
    }
  };
  // Some tools swallow a failed read, so a fault that might pass gets a second try. Backends retry the
  // network.
  std::exception_ptr error = failure_of(load);
  if (error) error = failure_of(load);
  finish(chunk, error);
}

// All `chunks` are of one graph.
void Loader::start_slow(const std::vector<ChunkPtr>& chunks, Urgency urgency) {
  if (chunks.empty()) return;
  {
    const std::lock_guard lock(mutex_);
    slow_loads_ += chunks.size();
  }
  std::vector<Fetch> fetches;
  for (const ChunkPtr& chunk : chunks) {
    const ChunkSpec& spec = chunk->spec;
    if (spec.access != Access::unprepared) {
      add_fetches(chunk, fetches);
      continue;
    }
    linear_leaves_.prepare(*spec.graph, spec.leaf, [this, chunk, &spec](const std::exception_ptr& error) {
      if (error) return finish(chunk, error);
      const MemberInfo member = spec.graph->store().info(spec.block().member);
      member.remote&& lies_linear(spec.block(), member) ? fetch_alone(chunk) : load_local(chunk);
    });
  }
  if (!fetches.empty()) chunks[0]->spec.graph->store().fetch(std::move(fetches), urgency);
}

void Loader::fetch_alone(const ChunkPtr& chunk) {
  std::vector<Fetch> fetches;
  add_fetches(chunk, fetches);
  chunk->spec.graph->store().fetch(std::move(fetches), Urgency::demand);
}

void Loader::add_fetches(const ChunkPtr& chunk, std::vector<Fetch>& fetches) {
  const auto inputs = inputs_of(chunk->spec, chunk->spec.access);
  const auto arrivals = std::make_shared<Arrivals>();
  arrivals->missing = inputs.size();
  arrivals->is_pair = inputs.size() == 2;
  Store& store = chunk->spec.graph->store();
  for (size_t which = 0; which < inputs.size(); ++which) {
    // It keeps no buffer after its call, since the store may destroy it later than the memory pool goes.
    auto on_worker = [this, which, held = std::pair(chunk, arrivals)](Delivery delivery) mutable {
      const Urgency urgency = held.first->is_urgent ? Urgency::demand : Urgency::prefetch;
      remote_workers_.post(urgency, [this, which, load = std::move(held), work = std::move(delivery)] {
        receive(load.first, *load.second, which, work);
      });
    };
    if (store.info(inputs[which].member).remote) {
      fetches.push_back({inputs[which], std::move(on_worker)});
    } else {
      on_worker([&store, input = inputs[which]] { return store.read(input); });
    }
  }
}

void Loader::receive(const ChunkPtr& chunk, Arrivals& arrivals, size_t which, const Delivery& delivery) {
  const auto copy_of = [this](Bytes bytes) {
    Buffer buffer = memory_.allocate(bytes.size());
    std::copy(bytes.begin(), bytes.end(), buffer.data());
    return buffer;
  };
  const ChunkSpec& spec = chunk->spec;
  arrivals.errors[which] = failure_of([&] {
    if (stopping_) fail(Cause::io, "shutting down");
    const SharedBytes stored = delivery();
    if (arrivals.is_pair) {
      // Holding on to the backend's bytes could hold back the very fetch that they wait for.
      arrivals.kept[which] = copy_of(stored.bytes);
    } else if (spec.access == Access::decode) {
      decode(*chunk, stored.bytes, {});
    } else {
      chunk->data =
          copy_of(linear_leaves_.checked(*spec.graph, spec.leaf, bytes_in_leaf(spec), stored.bytes));
    }
  });
  if (--arrivals.missing > 0) return;

  std::exception_ptr error = arrivals.errors[0] ? arrivals.errors[0] : arrivals.errors[1];
  if (!error && arrivals.is_pair)
    error = failure_of([&] { decode(*chunk, arrivals.kept[0].bytes(), arrivals.kept[1].bytes()); });
  for (Buffer& kept : arrivals.kept) kept = {};
  // The damage may be the link's, or of a copy in the disk cache.
  if (error && cause_of(error) == Cause::invalid && !chunk->is_second_try.exchange(true)) {
    invalidate_leaf(*spec.graph, spec.leaf);
    return fetch_alone(chunk);
  }
  finish(chunk, error);
}

// Decoding stops after the chunk's last slice.
void Loader::decode(Chunk& chunk, Bytes stored, Bytes base_stored) {
  const ChunkSpec& spec = chunk.spec;
  const uint64_t skipped = spec.box.low[2] * chunk.pitch.slice;
  Buffer leaf = memory_.allocate(spec.block().layout().bytes());
  statistics_.bytes_decoded +=
      decode_leaf(*spec.graph, spec.leaf, stored, base_stored, leaf.bytes(), skipped + spec.bytes(), memory_);
  if (spec.bytes() == leaf.size()) {
    chunk.data = std::move(leaf);
    return;
  }
  chunk.data = memory_.allocate(spec.bytes());
  std::memcpy(chunk.data.data(), leaf.data() + skipped, spec.bytes());
}

void Loader::finish(const ChunkPtr& chunk, const std::exception_ptr& error) {
  const bool was_slow = is_slow(chunk->spec);
  if (error) chunk->data = {};
  cache_.finish(chunk, error ? with_place(chunk->spec, error) : nullptr);
  if (!was_slow) return;
  const std::lock_guard lock(mutex_);
  if (--slow_loads_ == 0) none_slow_.notify_all();
}

}  // namespace bvpfs
