#include "core/engine/large_blocks.h"

namespace bvpfs {
namespace {

constexpr uint64_t kRowsWorthAThread = 1024;
constexpr uint64_t kSpaceCheckBytes = 4 * kMiB;
constexpr std::chrono::minutes kHopelessFor{1};

}  // namespace

// The pass over a giant that can only be decoded in one piece.
class LargeBlocks::WholeLoad final : public Load {
 public:
  WholeLoad(const BlockSource& its_source, const BlockInfo& its_block, LargeBlocks& all)
      : Load(its_source, its_block), all_(all) {
    is_held = true;
  }

  LoadPlan plan() override {
    all_.check_running();
    LoadPlan plan = source.plan(block, block.box());
    plan.scratch_bytes += MemoryPool::cost_of(block.bytes());
    return plan;
  }
  void consume(const LoadPlan&, BlockSource::Stored stored) override {
    all_.check_running();
    prepared_ = all_.spill(block, [&](const auto& sink) {
      const Buffer decoded = all_.memory_.allocate(block.bytes());
      source.decode(block, block.box(), stored, decoded.bytes(), all_.memory_);
      sink(decoded.bytes());
    });
  }
  void finish(const std::exception_ptr& error) override {
    all_.conclude({&source, block.id}, std::move(prepared_), error);
  }

 private:
  LargeBlocks& all_;
  PreparedPtr prepared_;
};

LargeBlocks::LargeBlocks(Pipeline& pipeline, Executor& executor, MemoryPool& memory, Statistics& statistics)
    : pipeline_(pipeline),
      executor_(executor),
      memory_(memory),
      statistics_(statistics),
      giant_bytes_(std::clamp(memory.limit() / 16, 16 * kMiB, 128 * kMiB)) {}

Access LargeBlocks::access_large(const BlockSource& source, const BlockInfo& block) const {
  const Access in_place = block.is_remote ? Access::remote_parts : Access::local_parts;
  if (is_read_in_place(block)) return in_place;
  if (block.bytes() <= giant_bytes_) return Access::decode;
  const Lock lock(mutex_);
  const auto giant = giants_.find({&source, block.id});
  if (giant == giants_.end() || !giant->second.prepared) return Access::unprepared;
  giant->second.last_used = Clock::now();
  return block.is_linear ? in_place : Access::local_parts;
}

void LargeBlocks::prepare(const BlockSource& source, const BlockInfo& block, Done done) {
  const NoFailAllocations no_fail;
  Lock lock(mutex_);
  Giant& giant = giants_[{&source, block.id}];
  giant.bytes = block.bytes();
  if (giant.prepared || Clock::now() < giant.hopeless_until) {
    const std::exception_ptr error = giant.prepared ? nullptr : giant.failure;
    lock.unlock();
    return done(error);
  }
  giant.waiting.push_back(std::move(done));
  if (giant.waiting.size() > 1) return;
  lock.unlock();

  const auto wait = block.is_remote ? Executor::Wait::network : Executor::Wait::disk;
  executor_.post_waiting(wait, [this, &source, block] {
    if (!block.is_streamable) {
      // Before it is read, which may take a download and the whole cache.
      if (const std::exception_ptr error = failure_of([&] { make_room(block.bytes()); }))
        return conclude({&source, block.id}, nullptr, error);
      pipeline_.expect(1);
      return pipeline_.release(std::make_shared<WholeLoad>(source, block, *this), nullptr);
    }
    PreparedPtr prepared;
    const std::exception_ptr error =
        stream_with_second_try(source, block, [&] { prepared = stream_through(source, block); });
    conclude({&source, block.id}, std::move(prepared), error);
  });
}

void LargeBlocks::check_running() const {
  if (is_stopping_) fail(Cause::io, "shutting down");
}

// Damage is remembered, since each read would otherwise pay for a whole pass.
void LargeBlocks::conclude(const Key& key, PreparedPtr prepared, const std::exception_ptr& error) {
  Lock lock(mutex_);
  Giant& giant = giants_[key];
  giant.prepared = std::move(prepared);
  giant.last_used = Clock::now();
  giant.bytes_read = 0;
  giant.failure = error;
  if (error && cause_of(error) == Cause::invalid) giant.hopeless_until = Clock::now() + kHopelessFor;
  const std::vector<Done> waiting = std::exchange(giant.waiting, {});
  lock.unlock();
  for (const Done& done : waiting) done(error);
}

// Null for a block that needs no pass.
LargeBlocks::PreparedPtr LargeBlocks::prepared_for(const BlockSource& source, const BlockInfo& block,
                                                   uint64_t bytes_read) {
  if (is_read_in_place(block)) return nullptr;
  const Lock lock(mutex_);
  Giant& giant = giants_.at({&source, block.id});
  giant.last_used = Clock::now();
  giant.bytes_read += bytes_read;
  if (!giant.prepared)
    fail(Cause::io, "it had to make way in the temporary file; set $TMPDIR to a larger disk");
  return giant.prepared;
}

LargeBlocks::PreparedPtr LargeBlocks::stream_through(const BlockSource& source, const BlockInfo& block) {
  const auto stream = [&](const std::function<void(Bytes)>& sink) {
    source.stream(block, memory_, [&](Bytes piece) {
      check_running();
      sink(piece);
    });
  };
  if (!block.is_linear) return spill(block, stream);
  const auto prepared = std::make_shared<Prepared>(Prepared{.checksums = PieceChecksums(block.bytes())});
  stream([&](Bytes piece) { prepared->checksums->add(piece); });
  return prepared;
}

LargeBlocks::PreparedPtr LargeBlocks::spill(
    const BlockInfo& block, const std::function<void(const std::function<void(Bytes)>&)>& produce) {
  make_room(block.bytes());
  const auto prepared = std::make_shared<Prepared>(Prepared{spill_.allocate(block.bytes())});
  uint64_t done = 0;
  produce([&](Bytes piece) {
    // Others write to the disk too.
    if (done % kSpaceCheckBytes < piece.size())
      make_room(std::min(block.bytes() - done, piece.size() + kSpaceCheckBytes));
    prepared->spilled->write_at(done, piece);
    done += piece.size();
    statistics_.bytes_decoded += piece.size();
  });
  return prepared;
}

// Evicts the least recently used blocks from the temporary file.
void LargeBlocks::make_room(uint64_t bytes) {
  using namespace std::chrono_literals;
  const File& file = spill_.file();
  int waits = 0;
  while (const uint64_t missing = file.missing_space(bytes)) {
    PreparedPtr evicted;  // freed after the lock
    Lock lock(mutex_);
    Giant* oldest = nullptr;
    uint64_t evictable = 0;
    for (auto& [key, giant] : giants_) {
      // One that is in use and has hardly been read would be decoded again for every few rows.
      const bool is_needed = giant.bytes_read < giant.bytes / 16 && Clock::now() - giant.last_used < 10s;
      if (!giant.prepared || !giant.prepared->spilled || is_needed) continue;
      evictable += giant.bytes;
      if (!oldest || giant.last_used < oldest->last_used) oldest = &giant;
    }
    if (evictable < missing) break;
    // A read that has just seen it prepared is about to use it.
    if (Clock::now() - oldest->last_used < 200ms && !is_stopping_) {
      if (++waits > 5) break;  // it stays in use
      lock.unlock();
      std::this_thread::sleep_for(200ms);
      continue;
    }
    evicted = std::move(oldest->prepared);
  }
  file.require_space(bytes);
}

ByteRange LargeBlocks::range_to_fetch(const BlockInfo& block, const ByteRange& range) {
  return block.is_checked ? PieceChecksums::widened(range, block.bytes()) : range;
}

Bytes LargeBlocks::checked(const BlockSource& source, const BlockInfo& block, const ByteRange& range,
                           Bytes fetched) {
  source.linear_read(block, range);  // the stored size may have become known only now
  const uint64_t start = range_to_fetch(block, range).offset;
  if (const auto prepared = prepared_for(source, block, range.size))
    prepared->checksums->check(start, fetched);
  return fetched.subspan(range.offset - start, range.size);
}

void LargeBlocks::read_in_place(const BlockSource& source, const BlockInfo& block, const Prepared* prepared,
                                uint64_t offset, MutableBytes out) {
  const ByteRange whole = range_to_fetch(block, {offset, out.size()});
  const Buffer scratch = whole.size > out.size() ? memory_.allocate(whole.size) : Buffer();
  const MutableBytes pieces = scratch.data() ? scratch.bytes() : out;
  const MemberRead stored = source.linear_read(block, whole);
  source.store().read_into(stored.member, stored.range->offset, pieces);
  if (prepared) prepared->checksums->check(whole.offset, pieces);
  if (scratch.data()) std::memcpy(out.data(), &pieces[offset - whole.offset], out.size());
}

void LargeBlocks::read(const BlockSource& source, const BlockInfo& block, const Box& part, uint8_t* to,
                       Pitch to_pitch) {
  const PreparedPtr prepared = prepared_for(source, block, product(part.size()) * block.element_bytes);
  const Pitch pitch = block.pitch();
  const Vec3 size = part.size();
  const uint64_t row_bytes = size[0] * block.element_bytes;
  // Up to about a page, reading the gaps between rows is cheaper than a call for each row.
  const bool reads_gaps = pitch.row - row_bytes <= 4 * kKiB;
  const bool is_direct = size[1] == 1 || (row_bytes == pitch.row && row_bytes == to_pitch.row);
  const uint64_t band =
      is_direct ? size[1] : std::clamp<uint64_t>(reads_gaps ? 256 * kKiB / pitch.row : 1, 1, size[1]);

  const auto read_slice = [&](uint64_t z) {
    const Buffer scratch = is_direct || band == 1 ? Buffer() : memory_.allocate(band * pitch.row);
    for (uint64_t y = 0; y < size[1]; y += band) {
      const uint64_t rows = std::min(band, size[1] - y);
      const uint64_t offset = pitch.offset(part.low + Vec3{0, y, z}, block.element_bytes);
      uint8_t* const target = to + to_pitch.offset({0, y, z}, 0);
      const MutableBytes span(scratch.data() ? scratch.data() : target, (rows - 1) * pitch.row + row_bytes);
      if (prepared && prepared->spilled) {
        prepared->spilled->read_at(offset, span);
      } else {
        read_in_place(source, block, prepared.get(), offset, span);
      }
      if (scratch.data()) copy_rows(target, to_pitch, scratch.data(), pitch, {row_bytes, rows, 1});
    }
  };
  // A cube's slices lie far apart, so reading them side by side also keeps a disk's queue full.
  if (size[1] * size[2] >= kRowsWorthAThread) return executor_.for_each(size[2], read_slice);
  for (uint64_t z = 0; z < size[2]; ++z) read_slice(z);
}

}  // namespace bvpfs
