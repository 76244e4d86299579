#include "core/engine/chunk_cache.h"

namespace bvpfs {
namespace {

constexpr size_t kHistoryEntries = 1 << 15;
constexpr int64_t kBookkeepingBytes = sizeof(Chunk) + 192;
// A scan keeps this much of what it has handed over, for readers just behind it and for small volumes.
constexpr uint64_t kMaxSpentBytes = 32 * kMiB;
// A recycled chunk that is wanted again within this many bytes of loads shows a reader that rereads.
constexpr uint64_t kRereadDistance = 256 * kMiB;

uint64_t footprint(const Chunk& chunk) {
  return chunk.data.size() + kBookkeepingBytes;
}

}  // namespace

ChunkCache::Key::Key(const Block& block, const Box& box)
    : leaf(&block),
      first(linear_index(box.low, block.size)),
      last(linear_index(box.high - Vec3{1, 1, 1}, block.size)) {}

uint64_t ChunkCache::Key::hash() const {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  const uint64_t mixed = ((reinterpret_cast<uintptr_t>(leaf) * kOdd + first) * kOdd + last) * kOdd;
  return mixed ^ (mixed >> 29);
}

ChunkCache::ChunkCache(MemoryPool& memory, Statistics& statistics)
    : memory_(memory), statistics_(statistics), history_(kHistoryEntries) {
  memory_.set_reclaimer([this](uint64_t bytes) { return reclaim(bytes); });
}

ChunkCache::~ChunkCache() {
  memory_.set_reclaimer(nullptr);
  memory_.account(-kBookkeepingBytes * static_cast<int64_t>(chunks_.size()));
}

void ChunkCache::look_up(std::span<Piece> pieces, Waiter& waiter, ChunkPolicy& policy) {
  std::vector<ChunkPtr> evicted;  // freed after the lock
  uint64_t hits = 0;
  const std::lock_guard lock(mutex_);
  for (Piece& piece : pieces) {
    const Key key(piece.spec.block(), piece.spec.box);
    if (const auto entry = chunks_.find(key); entry != chunks_.end()) {
      piece.chunk = entry->second;
      piece.found = piece.chunk->state == Chunk::State::loading ? Piece::Found::loading : Piece::Found::ready;
    } else {
      piece.chunk = add(key, piece, policy);
      piece.found = Piece::Found::absent;
    }
    if (piece.found == Piece::Found::ready) {
      touch(*piece.chunk, piece.copy.bytes(), evicted);
      ++hits;
    } else {
      piece.chunk->waiting.emplace_back(&waiter, piece.copy);
    }
  }
  statistics_.chunk_hits += hits;
  statistics_.chunk_misses += pieces.size() - hits;
}

uint64_t ChunkCache::add_absent(std::span<const Piece> pieces, ChunkPolicy& policy,
                                std::vector<ChunkPtr>& added) {
  uint64_t bytes = 0;
  const std::lock_guard lock(mutex_);
  for (const Piece& piece : pieces) {
    const Key key(piece.spec.block(), piece.spec.box);
    if (chunks_.contains(key)) continue;
    added.push_back(add(key, piece, policy));
    bytes += piece.spec.bytes();
    statistics_.chunks_prefetched += 1;
  }
  return bytes;
}

ChunkPtr ChunkCache::add(const Key& key, const Piece& piece, ChunkPolicy& policy) {
  const auto chunk = std::make_shared<Chunk>(piece.spec);
  chunks_.emplace(key, chunk);
  memory_.account(kBookkeepingBytes);

  const History* past = history_of(key);
  const bool is_reread =
      past && past->fate == History::Fate::recycled && bytes_loaded_ - past->loaded_at < kRereadDistance;
  chunk->recycles = !piece.spec.block().reused && !is_reread;
  // Chunks left from before a halving were pushed out by the larger shape, and are no reason for another.
  const bool is_thrashing =
      past && past->fate == History::Fate::evicted_unfinished && past->loaded_at >= policy.halved_at();
  Evidence evidence = evidence_of_neighbours(piece);
  // A reader that wants a leaf's other slices at once gains nothing from fewer; it would only decode more
  // often.
  const bool wants_depth = evidence == Evidence::roomy && piece.spec.access == Access::decode;
  if (is_thrashing && !wants_depth) evidence = Evidence::thrashing;
  policy.observe_load(piece.spec, piece.cell, evidence, memory_.limit(), bytes_loaded_);

  history_[key.hash() % kHistoryEntries] = {static_cast<uint32_t>(key.hash() >> 32) | 1, {}, bytes_loaded_};
  bytes_loaded_ += piece.spec.bytes();
  return chunk;
}

ChunkCache::History* ChunkCache::history_of(const Key& key) {
  History& entry = history_[key.hash() % kHistoryEntries];
  return entry.tag == (static_cast<uint32_t>(key.hash() >> 32) | 1) ? &entry : nullptr;
}

// What was loaded between a chunk and the next one of its leaf is the working set at this edge.
Evidence ChunkCache::evidence_of_neighbours(const Piece& piece) {
  const Block& leaf = piece.spec.block();
  const Box whole{{}, leaf.size};
  std::optional<uint64_t> oldest;
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t low = piece.spec.box.low[axis];
    std::optional<uint64_t> nearer;  // the other side may be left from an earlier pass
    for (const uint64_t start : {low - piece.cell[axis], low + piece.cell[axis]}) {
      if (start >= leaf.size[axis]) continue;  // or wrapped below zero
      Vec3 position = piece.spec.box.low;
      position[axis] = start;
      if (const History* past = history_of({leaf, Box::at(position, piece.cell).intersect(whole)})) {
        nearer = std::max(nearer.value_or(0), past->loaded_at);
      }
    }
    if (nearer) oldest = std::min(oldest.value_or(*nearer), *nearer);
  }
  if (!oldest) return Evidence::none;
  // The chunks at the end of a leaf may be short, and then so is the distance to those before them.
  const double fullness =
      static_cast<double>(product(piece.spec.box.size())) / static_cast<double>(product(piece.cell));
  const double doubled = 2 * static_cast<double>(bytes_loaded_ - *oldest) / fullness;
  return doubled <= ChunkPolicy::kLayerShare * static_cast<double>(memory_.limit()) ? Evidence::roomy
                                                                                    : Evidence::tight;
}

void ChunkCache::finish(const ChunkPtr& chunk, const std::exception_ptr& error) {
  std::vector<ChunkPtr> evicted;
  std::unique_lock lock(mutex_);
  const auto waiting = std::exchange(chunk->waiting, {});
  if (error) {
    remove(*chunk);
  } else {
    uint64_t bytes_read = 0;
    for (const auto& [waiter, copy] : waiting) bytes_read += copy.bytes();
    touch(*chunk, bytes_read, evicted);
  }
  lock.unlock();

  for (const auto& [waiter, copy] : waiting) {
    if (!error) chunk->copy_out(copy);
    waiter->part_done(error);
  }
}

// Moves a loaded chunk to the young end of the list that it now belongs in.
void ChunkCache::touch(Chunk& chunk, uint64_t bytes_read, std::vector<ChunkPtr>& evicted) {
  const uint64_t size = chunk.data.size();
  if (chunk.state == Chunk::State::ready) ready_.erase(ready_.iterator_to(chunk));
  if (chunk.state == Chunk::State::spent) {
    spent_.erase(spent_.iterator_to(chunk));
    spent_bytes_ -= footprint(chunk);
    chunk.recycles = false;
  }
  chunk.bytes_read += bytes_read;
  if (!chunk.recycles || chunk.bytes_read < size) {
    chunk.state = Chunk::State::ready;
    return ready_.push_back(chunk);
  }
  chunk.state = Chunk::State::spent;
  spent_.push_back(chunk);
  spent_bytes_ += footprint(chunk);
  while (spent_bytes_ > kMaxSpentBytes) evicted.push_back(evict(spent_.front()));
}

ChunkPtr ChunkCache::evict(Chunk& chunk) {
  const bool is_spent = chunk.state == Chunk::State::spent;
  List& list = is_spent ? spent_ : ready_;
  list.erase(list.iterator_to(chunk));
  if (is_spent) spent_bytes_ -= footprint(chunk);
  if (History* past = history_of({chunk.spec.block(), chunk.spec.box})) {
    if (is_spent) past->fate = History::Fate::recycled;
    if (chunk.bytes_read < chunk.data.size()) past->fate = History::Fate::evicted_unfinished;
  }
  statistics_.chunks_evicted += 1;
  return remove(chunk);
}

ChunkPtr ChunkCache::remove(const Chunk& chunk) {
  memory_.account(-kBookkeepingBytes);
  auto entry = chunks_.find({chunk.spec.block(), chunk.spec.box});
  ChunkPtr removed = std::move(entry.value());
  chunks_.erase(Key(entry->first));  // erasing by iterator would search for the next entry
  return removed;
}

bool ChunkCache::reclaim(uint64_t bytes) {
  std::vector<ChunkPtr> evicted;  // freed after the lock
  const std::lock_guard lock(mutex_);
  for (uint64_t freed = 0; freed < bytes && !(spent_.empty() && ready_.empty());) {
    evicted.push_back(evict(spent_.empty() ? ready_.front() : spent_.front()));
    freed += footprint(*evicted.back());
  }
  return !evicted.empty();
}

}  // namespace bvpfs
