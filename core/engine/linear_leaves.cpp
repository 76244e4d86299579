#include "core/engine/linear_leaves.h"

#include "core/base/error.h"
#include "core/base/share_out.h"
#include "core/engine/leaf_reader.h"

namespace bvpfs {
namespace {

constexpr uint64_t kRowsWorthAThread = 1024;

constexpr uint64_t kSpaceCheckBytes = 4 * kMiB;
constexpr std::chrono::minutes kHopelessFor{1};

}  // namespace

LinearLeaves::LinearLeaves(MemoryPool& memory, Statistics& statistics)
    : memory_(memory),
      statistics_(statistics),
      giant_bytes_(std::clamp(memory.limit() / 16, 16 * kMiB, 128 * kMiB)) {}

bool LinearLeaves::needs_pass(const Block& leaf, const MemberInfo& member) {
  return !lies_linear(leaf, member) || is_checked(leaf, member);
}

Access LinearLeaves::access_large(const BlockGraph& graph, BlockId id) const {
  const Block& leaf = graph.block(id);
  const MemberInfo member = graph.store().info(leaf.member);
  const Access in_place = member.remote ? Access::remote_parts : Access::local_parts;
  if (!needs_pass(leaf, member)) return in_place;
  if (leaf.layout().bytes() <= giant_bytes_) return Access::decode;
  const std::lock_guard lock(mutex_);
  const auto giant = giants_.find(&leaf);
  if (giant == giants_.end() || !giant->second.prepared) return Access::unprepared;
  return giant->second.prepared->spilled ? Access::local_parts : in_place;
}

void LinearLeaves::prepare(const BlockGraph& graph, BlockId id,
                           std::function<void(std::exception_ptr)> done) {
  std::unique_lock lock(mutex_);
  Giant& giant = giants_[&graph.block(id)];
  if (giant.prepared) {
    lock.unlock();
    return done(nullptr);
  }
  giant.waiting.push_back(std::move(done));
  if (giant.waiting.size() > 1) return;
  Workers& threads = graph.store().info(graph.block(id).member).remote ? remote_threads_ : threads_;
  threads.post(Urgency::demand, [this, &graph, id, &giant] {
    const std::exception_ptr error = failure_of([&] { pass_over(graph, id); });
    std::unique_lock relock(mutex_);
    const auto waiting = std::exchange(giant.waiting, {});
    relock.unlock();
    for (const auto& waiter : waiting) waiter(error);
  });
}

// Null for a leaf that needs no pass.
std::shared_ptr<const LinearLeaves::Prepared> LinearLeaves::prepared_for(const BlockGraph& graph, BlockId id,
                                                                         uint64_t bytes_read) {
  const Block& leaf = graph.block(id);
  if (!needs_pass(leaf, graph.store().info(leaf.member))) return nullptr;
  {
    const std::lock_guard lock(mutex_);
    Giant& giant = giants_[&leaf];
    giant.last_used = Clock::now();
    giant.bytes_read += bytes_read;
    if (giant.prepared) return giant.prepared;
  }
  return pass_over(graph, id);  // it was evicted a moment ago
}

// Damage gets a second try, and is then remembered: each read would otherwise pay for a whole pass.
std::shared_ptr<const LinearLeaves::Prepared> LinearLeaves::pass_over(const BlockGraph& graph, BlockId id) {
  std::unique_lock lock(mutex_);
  Giant& giant = giants_[&graph.block(id)];
  if (Clock::now() < giant.hopeless_until) std::rethrow_exception(giant.failure);
  lock.unlock();

  std::shared_ptr<const Prepared> prepared;
  const auto attempt = [&] { return failure_of([&] { prepared = try_pass(graph, id); }); };
  std::exception_ptr error = attempt();
  if (error && cause_of(error) == Cause::invalid) {
    invalidate_leaf(graph, id);
    error = attempt();
  }

  lock.lock();
  if (error && cause_of(error) == Cause::invalid) {
    giant.hopeless_until = Clock::now() + kHopelessFor;
    giant.failure = error;
  }
  if (error) std::rethrow_exception(error);
  giant.last_used = Clock::now();
  giant.bytes_read = 0;
  return giant.prepared = prepared;
}

std::shared_ptr<const LinearLeaves::Prepared> LinearLeaves::try_pass(const BlockGraph& graph, BlockId id) {
  const Block& leaf = graph.block(id);
  const uint64_t bytes = leaf.layout().bytes();
  const auto prepared = std::make_shared<Prepared>();
  if (lies_linear(leaf, graph.store().info(leaf.member))) {
    prepared->checksums.emplace(bytes);
  } else {
    make_room(bytes);
    prepared->spilled = spill_.allocate(bytes);
  }
  uint64_t done = 0;
  stream_leaf(graph, id, memory_, [&](Bytes piece) {
    if (stopping_) fail(Cause::io, "shutting down");
    if (prepared->checksums) return prepared->checksums->add(piece);
    // Others write to the disk too.
    if (done % kSpaceCheckBytes < piece.size())
      make_room(std::min(bytes - done, piece.size() + kSpaceCheckBytes));
    prepared->spilled->write_at(done, piece);
    done += piece.size();
    statistics_.bytes_decoded += piece.size();
  });
  return prepared;
}

// Evicts the least recently used leaves from the temporary file.
void LinearLeaves::make_room(uint64_t bytes) {
  const File& file = spill_.file();
  while (file.missing_space(bytes) > 0) {
    std::shared_ptr<const Prepared> evicted;  // freed after the lock
    const std::lock_guard lock(mutex_);
    std::pair<const Block* const, Giant>* oldest = nullptr;
    uint64_t held = 0;
    for (auto& entry : giants_) {
      const Giant& giant = entry.second;
      // One that is in use and has hardly been read would be decoded again for every few rows.
      const uint64_t size = entry.first->layout().bytes();
      const bool is_needed =
          giant.bytes_read < size / 16 && Clock::now() - giant.last_used < std::chrono::seconds(10);
      if (!giant.prepared || !giant.prepared->spilled || is_needed) continue;
      held += size;
      if (!oldest || giant.last_used < oldest->second.last_used) oldest = &entry;
    }
    if (!oldest || held < file.missing_space(bytes)) break;
    evicted = std::move(oldest->second.prepared);
  }
  file.require_space(bytes);
}

ByteRange LinearLeaves::range_to_fetch(const BlockGraph& graph, BlockId id, const ByteRange& range) {
  const Block& leaf = graph.block(id);
  return is_checked(leaf, graph.store().info(leaf.member))
             ? PieceChecksums::widened(range, leaf.layout().bytes())
             : range;
}

Bytes LinearLeaves::checked(const BlockGraph& graph, BlockId id, const ByteRange& range, Bytes fetched) {
  check_raw_size(graph.block(id), graph.store().info(graph.block(id).member).size);
  const uint64_t start = range_to_fetch(graph, id, range).offset;
  if (const auto prepared = prepared_for(graph, id, range.size)) prepared->checksums->check(start, fetched);
  return fetched.subspan(range.offset - start, range.size);
}

void LinearLeaves::read_in_place(const BlockGraph& graph, BlockId id, const Prepared* prepared,
                                 uint64_t offset, MutableBytes out) {
  const MemberId member = graph.block(id).member;
  if (!prepared) return graph.store().read_into(member, offset, out);
  const ByteRange whole = range_to_fetch(graph, id, {offset, out.size()});
  const Buffer scratch = whole.size > out.size() ? memory_.allocate(whole.size) : Buffer();
  const MutableBytes pieces = scratch.data() ? scratch.bytes() : out;
  graph.store().read_into(member, whole.offset, pieces);
  prepared->checksums->check(whole.offset, pieces);
  if (scratch.data()) std::memcpy(out.data(), &pieces[offset - whole.offset], out.size());
}

void LinearLeaves::read(const BlockGraph& graph, BlockId id, const Box& part, uint8_t* to, Pitch to_pitch) {
  const Block& leaf = graph.block(id);
  const auto prepared = prepared_for(graph, id, product(part.size()) * leaf.element_bytes);
  if (!prepared) check_raw_size(leaf, graph.store().info(leaf.member).size);

  const Pitch pitch = Pitch::dense(leaf.size, leaf.element_bytes);
  const Vec3 size = part.size();
  const uint64_t row_bytes = size[0] * leaf.element_bytes;
  // Up to about a page, reading the gaps between rows is cheaper than a call for each row.
  const bool reads_gaps = pitch.row - row_bytes <= 4 * kKiB;
  const bool is_direct = size[1] == 1 || (row_bytes == pitch.row && row_bytes == to_pitch.row);
  const uint64_t band =
      is_direct ? size[1] : std::clamp<uint64_t>(reads_gaps ? 256 * kKiB / pitch.row : 1, 1, size[1]);

  const auto read_slice = [&](uint64_t z) {
    const Buffer scratch = is_direct || band == 1 ? Buffer() : memory_.allocate(band * pitch.row);
    for (uint64_t y = 0; y < size[1]; y += band) {
      const uint64_t rows = std::min(band, size[1] - y);
      const uint64_t offset = pitch.offset(part.low + Vec3{0, y, z}, leaf.element_bytes);
      uint8_t* const target = to + to_pitch.offset({0, y, z}, 0);
      const MutableBytes span(scratch.data() ? scratch.data() : target, (rows - 1) * pitch.row + row_bytes);
      if (prepared && prepared->spilled) {
        prepared->spilled->read_at(offset, span);
      } else {
        read_in_place(graph, id, prepared.get(), offset, span);
      }
      if (scratch.data()) copy_rows(target, to_pitch, scratch.data(), pitch, {row_bytes, rows, 1});
    }
  };
  // A cube's slices lie far apart, so reading them side by side also keeps a disk's queue full.
  if (size[1] * size[2] >= kRowsWorthAThread) return share_out(threads_, size[2], read_slice);
  for (uint64_t z = 0; z < size[2]; ++z) read_slice(z);
}

}  // namespace bvpfs
