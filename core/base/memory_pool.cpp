#include "core/base/memory_pool.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <algorithm>

#include "core/base/error.h"

namespace bvpfs {
namespace {

constexpr size_t kHugePage = 2 * kMiB;
constexpr size_t kSegment = 8 * kMiB;

// Whole cache lines, and one more: blocks are mostly a power of two in size, and rows gathered from many of
// them would otherwise compete for the same few cache sets.
size_t footprint(size_t size) {
  return round_up(size, 64) + 64;
}

thread_local MemoryPool::Credit* current_credit = nullptr;

// Null if the system refuses.
uint8_t* map_aligned(size_t size) {
  void* mapping = mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const size_t lead = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  uint8_t* start = static_cast<uint8_t*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(start + size, kHugePage - lead);
  madvise(start, size, MADV_HUGEPAGE);
  ASAN_POISON_MEMORY_REGION(start, size);
  return start;
}

void unmap(uint8_t* start, size_t size) {
  ASAN_UNPOISON_MEMORY_REGION(start, size);
  munmap(start, size);
}

}  // namespace

Buffer::~Buffer() {
  if (pool_) pool_->release(bytes_);
}

MemoryPool::Credit::Credit(MemoryPool& pool, uint64_t bytes)
    : pool_(pool), left_(bytes), outer_(std::exchange(current_credit, this)) {}

MemoryPool::Credit::~Credit() {
  current_credit = outer_;
  pool_.used_ -= left_;
}

// A large buffer has a segment of whole huge pages to itself.
uint64_t MemoryPool::cost_of(size_t size) {
  return size > kSegment / 2 ? round_up(footprint(size), kHugePage) : footprint(size);
}

bool MemoryPool::make_room(uint64_t bytes) {
  for (uint64_t wanted = used_ + bytes; wanted > limit_; wanted = used_ + bytes) {
    if (!reclaim(wanted - limit_)) return false;
  }
  return true;
}

MemoryPool::~MemoryPool() {
  for (const auto& [start, size] : segments_) unmap(start, size);
}

Buffer MemoryPool::allocate(size_t size) {
  const NoFailAllocations no_fail;
  const size_t needed = footprint(size);
  uint8_t* start = take(needed, false);
  while (!start) {
    const bool is_last_try = !reclaim(needed);
    start = take(needed, is_last_try);
    if (!start && is_last_try) fail(Cause::io, "out of memory for a buffer of {} bytes", size);
  }
  ASAN_UNPOISON_MEMORY_REGION(start, size);
  return {this, {start, size}};
}

void MemoryPool::set_reclaimer(Reclaimer reclaimer) {
  const Lock lock(reclaimer_mutex_);
  reclaimer_ = std::move(reclaimer);
}

bool MemoryPool::reclaim(uint64_t bytes) {
  const Lock lock(reclaimer_mutex_);
  return reclaimer_ && reclaimer_(bytes);
}

uint8_t* MemoryPool::take(size_t size, bool may_exceed_limit) {
  const Lock lock(mutex_);
  Credit* const credit = current_credit && &current_credit->pool_ == this ? current_credit : nullptr;
  const uint64_t prepaid = credit ? std::min(credit->left_, size) : 0;
  if (!may_exceed_limit && prepaid < size && used_ + size - prepaid > limit_) return nullptr;
  auto best = free_by_size_.lower_bound({size, nullptr});
  if (best == free_by_size_.end()) {
    // Segments that are too small for this size make way for one that is not.
    for (auto segment = segments_.begin(); segment != segments_.end() && mapped_ + size > limit_;) {
      segment = unmap_if_free(segment);
    }
    if (!may_exceed_limit && mapped_ + size > limit_ + kSegment) return nullptr;
    // Sized in whole buffers, so that a run of large ones leaves no gaps.
    const size_t segment_size = round_up(round_up(kSegment - kHugePage / 2, size), kHugePage);
    uint8_t* segment = map_aligned(segment_size);
    if (!segment) {
      unmap_free_segments();
      segment = map_aligned(segment_size);
    }
    if (!segment) return nullptr;
    segments_.emplace(segment, segment_size);
    mapped_ += segment_size;
    add_free(segment, segment_size);
    best = free_by_size_.find({segment_size, segment});
  }
  const auto [free_size, start] = *best;
  remove_free(free_by_address_.find(start));
  if (free_size > size) add_free(start + size, free_size - size);
  used_ += size - prepaid;
  if (credit) credit->left_ -= prepaid;
  return start;
}

void MemoryPool::release(MutableBytes bytes) {
  const NoFailAllocations no_fail;
  uint8_t* start = bytes.data();
  size_t size = footprint(bytes.size());
  ASAN_POISON_MEMORY_REGION(start, size);
  const Lock lock(mutex_);
  used_ -= size;
  // Merge with free neighbours, but not across segments that happen to touch.
  if (auto next = free_by_address_.find(start + size);
      next != free_by_address_.end() && !segments_.contains(next->first)) {
    size += next->second;
    remove_free(next);
  }
  if (auto previous = free_by_address_.lower_bound(start);
      previous != free_by_address_.begin() && !segments_.contains(start)) {
    --previous;
    if (previous->first + previous->second == start) {
      start = previous->first;
      size += previous->second;
      remove_free(previous);
    }
  }
  add_free(start, size);
  // Only a rare buffer, such as a large manifest, is this big.
  if (bytes.size() > 4 * kSegment) unmap_if_free(segments_.find(start));
}

void MemoryPool::unmap_free_segments() {
  for (auto segment = segments_.begin(); segment != segments_.end();) segment = unmap_if_free(segment);
}

void MemoryPool::require_reserve() {
  while (!hold_memory_reserve()) {
    const bool has_freed = reclaim(kSegment);
    const Lock lock(mutex_);
    unmap_free_segments();
    if (!has_freed && !hold_memory_reserve()) fail(Cause::io, "out of memory");
  }
}

// Returns the next segment.
MemoryPool::Extents::iterator MemoryPool::unmap_if_free(Extents::iterator segment) {
  if (segment == segments_.end()) return segment;
  const auto [start, size] = *segment;
  if (!free_by_size_.contains({size, start})) return ++segment;
  remove_free(free_by_address_.find(start));
  unmap(start, size);
  mapped_ -= size;
  return segments_.erase(segment);
}

void MemoryPool::add_free(uint8_t* start, size_t size) {
  free_by_address_.emplace(start, size);
  free_by_size_.emplace(size, start);
}

void MemoryPool::remove_free(Extents::iterator extent) {
  free_by_size_.erase({extent->second, extent->first});
  free_by_address_.erase(extent);
}

void MemoryPool::set_limit(uint64_t limit) {
  const NoFailAllocations no_fail;
  if (limit_.exchange(limit) <= limit) return;
  make_room(0);

  const Lock lock(mutex_);
  if (mapped_ <= limit) return;
  constexpr size_t kPage = 64 * kKiB;  // the largest base page of any supported machine
  for (const auto& [start, size] : free_by_address_) {
    const size_t lead = -reinterpret_cast<uintptr_t>(start) % kPage;
    if (size >= lead + kPage) madvise(start + lead, (size - lead) / kPage * kPage, MADV_DONTNEED);
  }
}

}  // namespace bvpfs
