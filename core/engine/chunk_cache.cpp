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

ChunkCache::Key::Key(const ChunkSpec& chunk, const Box& box)
    : source(chunk.source),
      block(chunk.block.id),
      first(linear_index(box.low, chunk.block.size)),
      last(linear_index(box.high - Vec3{1, 1, 1}, chunk.block.size)) {}

uint64_t ChunkCache::Key::hash() const {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  const uint64_t mixed =
      (((reinterpret_cast<uintptr_t>(source) * kOdd + block) * kOdd + first) * kOdd + last) * kOdd;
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

void ChunkCache::look_up(std::span<Piece> pieces, Waiter& waiter, Misses& misses) {
  std::vector<ChunkPtr> evicted;  // freed after the lock
  uint64_t hits = 0;
  const Lock lock(mutex_);
  for (Piece& piece : pieces) {
    const Key key(piece.spec);
    if (const auto entry = chunks_.find(key); entry != chunks_.end()) {
      piece.chunk = entry->second;
      piece.is_ready = piece.chunk->state != Chunk::State::loading;
      if (!piece.is_ready) misses.join(piece.chunk->load);
    } else {
      piece.chunk = add(key, piece, misses);
    }
    if (piece.is_ready) {
      touch(*piece.chunk, piece.copy.bytes(), evicted);
      ++hits;
    } else {
      piece.chunk->waiting.emplace_back(&waiter, piece.copy);
    }
  }
  misses.end_look();
  statistics_.chunk_hits += hits;
  statistics_.chunk_misses += pieces.size() - hits;
}

uint64_t ChunkCache::add_absent(std::span<const Piece> pieces, Misses& misses) {
  uint64_t bytes = 0;
  const Lock lock(mutex_);
  for (const Piece& piece : pieces) {
    const Key key(piece.spec);
    if (chunks_.contains(key)) continue;
    add(key, piece, misses);
    bytes += piece.spec.bytes();
    statistics_.chunks_prefetched += 1;
  }
  misses.end_look();
  return bytes;
}

ChunkPtr ChunkCache::add(const Key& key, const Piece& piece, Misses& misses) {
  const auto chunk = std::make_shared<Chunk>(piece.spec);
  chunks_.emplace(key, chunk);
  memory_.account(kBookkeepingBytes);
  chunk->load = misses.add(chunk);

  const History* past = history_of(key);
  const bool is_reread =
      past && past->fate == History::Fate::recycled && bytes_loaded_ - past->loaded_at < kRereadDistance;
  chunk->recycles = !piece.spec.block.is_reused && !is_reread;
  Miss& miss = misses.absent.emplace_back(Miss{&piece, bytes_loaded_, std::nullopt, working_set(piece)});
  if (past && past->fate == History::Fate::evicted_unfinished) miss.wasted_load = past->loaded_at;

  history_[key.hash() % kHistoryEntries] = {static_cast<uint32_t>(key.hash() >> 32) | 1, {}, bytes_loaded_};
  bytes_loaded_ += piece.spec.bytes();
  return chunk;
}

ChunkCache::History* ChunkCache::history_of(const Key& key) {
  History& entry = history_[key.hash() % kHistoryEntries];
  return entry.tag == (static_cast<uint32_t>(key.hash() >> 32) | 1) ? &entry : nullptr;
}

std::optional<double> ChunkCache::working_set(const Piece& piece) {
  const BlockInfo& block = piece.spec.block;
  std::optional<uint64_t> oldest;
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t low = piece.spec.box.low[axis];
    std::optional<uint64_t> nearer;  // the other side may be left from an earlier pass
    for (const uint64_t start : {low - piece.cell[axis], low + piece.cell[axis]}) {
      if (start >= block.size[axis]) continue;  // or wrapped below zero
      Vec3 position = piece.spec.box.low;
      position[axis] = start;
      if (const History* past =
              history_of({piece.spec, Box::at(position, piece.cell).intersect(block.box())})) {
        nearer = std::max(nearer.value_or(0), past->loaded_at);
      }
    }
    if (nearer) oldest = std::min(oldest.value_or(*nearer), *nearer);
  }
  if (!oldest) return std::nullopt;
  // The chunks at the end of a block may be short, and then so is the distance to those before them.
  const double fullness =
      static_cast<double>(product(piece.spec.box.size())) / static_cast<double>(product(piece.cell));
  return static_cast<double>(bytes_loaded_ - *oldest) / fullness;
}

void ChunkCache::finish(const ChunkPtr& chunk, const std::exception_ptr& error) {
  std::vector<ChunkPtr> evicted;
  Lock lock(mutex_);
  BVPFS_ASSERT(chunk->state == Chunk::State::loading);
  const auto waiting = std::exchange(chunk->waiting, {});
  chunk->load = nullptr;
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
  if (History* past = history_of(Key(chunk.spec))) {
    if (is_spent) past->fate = History::Fate::recycled;
    if (chunk.bytes_read < chunk.data.size()) past->fate = History::Fate::evicted_unfinished;
  }
  statistics_.chunks_evicted += 1;
  return remove(chunk);
}

ChunkPtr ChunkCache::remove(const Chunk& chunk) {
  memory_.account(-kBookkeepingBytes);
  auto entry = chunks_.find(Key(chunk.spec));
  BVPFS_ASSERT(entry != chunks_.end());
  ChunkPtr removed = std::move(entry.value());
  chunks_.erase(Key(entry->first));  // erasing by iterator would search for the next entry
  return removed;
}

bool ChunkCache::reclaim(uint64_t bytes) {
  std::vector<ChunkPtr> evicted;  // freed after the lock
  const Lock lock(mutex_);
  for (uint64_t freed = 0; freed < bytes && !(spent_.empty() && ready_.empty());) {
    evicted.push_back(evict(spent_.empty() ? ready_.front() : spent_.front()));
    freed += footprint(*evicted.back());
  }
  return !evicted.empty();
}

}  // namespace bvpfs
