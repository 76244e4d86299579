#include "core/engine/reader.h"

#include <future>
#include <unordered_map>

#include "core/base/error.h"
#include "core/engine/chunk_loader.h"
#include "core/engine/chunk_policy.h"
#include "core/engine/pending_read.h"
#include "core/engine/pieces.h"
#include "core/engine/prefetcher.h"

namespace bvpfs {
namespace {

constexpr size_t kPiecesAtOnce = 256;
constexpr size_t kPiecesWarmedAhead = 6;
constexpr uint64_t kStreamPieceBytes = 512 * kKiB;  // stays in a core's own cache on its way to the sink

// Runs start(done), and waits for `done` to be called.
template <class Start>
void wait_for(Start start) {
  const auto outcome = std::make_shared<std::promise<std::exception_ptr>>();
  std::future<std::exception_ptr> future = outcome->get_future();
  start([outcome](std::exception_ptr error) { outcome->set_value(std::move(error)); });
  if (const std::exception_ptr error = future.get()) std::rethrow_exception(error);
}

// False if the piece does not lie in long runs, both in its chunk and in the read.
bool lend(const Piece& piece, GatherList& gather) {
  const Copy& copy = piece.copy;
  const Pitch& pitch = piece.chunk->pitch;
  const bool rows_join = copy.extent[0] == pitch.row && copy.extent[0] == copy.to_pitch.row;
  const uint64_t rows = rows_join ? copy.extent[1] : 1;
  if (copy.extent[0] * rows < GatherList::kShortestRun) return false;
  for (uint64_t z = 0; z < copy.extent[2]; ++z) {
    for (uint64_t y = 0; y < copy.extent[1]; y += rows) {
      const uint8_t* from = piece.chunk->data.data() + copy.from_offset + pitch.offset({0, y, z}, 0);
      gather.add(copy.to + copy.to_pitch.offset({0, y, z}, 0), {from, copy.extent[0] * rows});
    }
  }
  gather.keep(piece.chunk);
  return true;
}

struct VolumeState {
  VolumeState(const Volume& its_volume, const ReaderOptions& options, uint64_t budget)
      : volume(its_volume), policy(its_volume, options, budget) {}

  const Volume& volume;
  ChunkPolicy policy;
  // Of the chunks last read, to size the prefetch.
  std::atomic<uint64_t> depth = 1;
  std::atomic<bool> is_remote = false;
};

// A box of a volume, addressed as a raw file. Readers of byte ranges want rows; others want cubes.
struct Frame {
  Box box;
  bool in_rows;
};

uint64_t slice_bytes(const VolumeState& state, const Frame& frame) {
  return Pitch::dense(frame.box.size(), state.volume.element_bytes()).slice;
}

}  // namespace

class Reader::Engine {
 public:
  Engine(const ReaderOptions& options, MemoryPool& memory, Statistics& statistics, Executor& executor)
      : options_(options),
        memory_(memory),
        statistics_(statistics),
        executor_(executor),
        cache_(memory, statistics),
        loader_(cache_, executor, memory, statistics) {
    hold_memory_reserve();
  }

  VolumeState& state_of(const Volume& volume) {
    const Lock lock(mutex_);
    return states_.try_emplace(&volume, volume, options_, memory_.limit()).first->second;
  }

  // Calls look_ahead() when all that this read needs is under way, before it helps to decode.
  template <class LookAhead>
  void read(VolumeState& state, const Frame& frame, uint64_t offset, MutableBytes out, Done done,
            GatherList* gather, LookAhead look_ahead) {
    const NoFailAllocations no_fail;
    BVPFS_ASSERT(offset + out.size() <= product(frame.box.size()) * state.volume.element_bytes());
    PendingRead* const request = new PendingRead(out.size(), std::move(done), statistics_);
    std::shared_ptr<Pipeline::Batch> loads;
    std::exception_ptr error;
    try {
      memory_.require_reserve();
      if (state.volume.source().has_holes(state.volume.id())) std::fill(out.begin(), out.end(), 0);
      std::vector<Piece> pieces;
      cut(state, frame, {offset, out.size()}, out.data(), [&](Piece&& piece) {
        if (pieces.empty()) pieces.reserve(128);
        pieces.push_back(std::move(piece));
        if (pieces.size() < kPiecesAtOnce) return;
        if (const auto batch = serve(state, pieces, *request, gather)) loader_.pipeline().help(*batch);
      });
      loads = serve(state, pieces, *request, gather);
    } catch (...) {
      error = std::current_exception();
    }
    request->part_done(error);
    if (options_.prefetch && !error) look_ahead();
    if (loads) loader_.pipeline().help(*loads);
  }

  void read_file(const Volume& volume, uint64_t offset, MutableBytes out, Done done, GatherList* gather) {
    VolumeState& state = state_of(volume);
    const Frame frame{{{}, volume.size()}, true};
    read(state, frame, offset, out, std::move(done), gather, [&] {
      prefetch(state, frame, [&](const Lookahead::Start& start) {
        prefetcher_.observe(
            volume, {offset, out.size()}, [&](unsigned streams) { return allowance(state, frame, streams); },
            start);
      });
    });
  }

  void stream(const Volume& volume, const Box& box, const std::function<void(std::span<const Bytes>)>& sink) {
    VolumeState& state = state_of(volume);
    declare(state, {box});
    const Frame frame{box, true};
    const uint64_t total = product(box.size()) * volume.element_bytes();
    const Buffer buffer =
        memory_.allocate(std::min(total, round_up(kStreamPieceBytes, volume.element_bytes())));
    Lookahead lookahead;
    for (uint64_t offset = 0; offset < total; offset += buffer.size()) {
      const MutableBytes out = buffer.bytes().first(std::min<uint64_t>(buffer.size(), total - offset));
      GatherList gather;
      wait_for([&](Done done) {
        read(state, frame, offset, out, std::move(done), &gather, [&] {
          prefetch(state, frame, [&](const Lookahead::Start& start) {
            lookahead.advance(offset + out.size(), total, allowance(state, frame, 1), start);
          });
        });
      });
      sink(gather.parts(out));
    }
  }

  ChunkView view(const Volume& volume, const Vec3& point) {
    VolumeState& state = state_of(volume);
    std::vector<Piece> pieces;
    std::vector<uint8_t> element(volume.element_bytes());
    ChunkView view{Box::at(point, {1, 1, 1})};
    cut(state, {view.box, false}, {0, element.size()}, element.data(),
        [&](Piece&& piece) { pieces.push_back(std::move(piece)); });
    if (pieces.empty()) return view;

    ChunkPtr chunk;
    wait_for([&](Done done) {
      const NoFailAllocations no_fail;
      PendingRead* const request = new PendingRead(element.size(), std::move(done), statistics_);
      const auto loads = serve(state, pieces, *request, nullptr, &chunk);
      request->part_done(nullptr);
      if (loads) loader_.pipeline().help(*loads);
    });
    volume.for_each_block(Box(view.box), [&](const BlockInfo&, const Vec3& position) {
      view = {Box::at(position + chunk->spec.box.low, chunk->spec.box.size()), chunk->data.data(),
              chunk->pitch, chunk};
    });
    return view;
  }

  std::map<uint64_t, std::string> check(const BlockSource& source, std::span<const NeededBlock> blocks,
                                        const CheckOptions& options) {
    return find_damage(source, blocks, options, loader_.pipeline(), executor_, memory_);
  }

  bool help() { return executor_.help(); }
  void abandon() { loader_.large_blocks().stop(); }

  void declare(VolumeState& state, const Sweep& sweep) { state.policy.declare(sweep, memory_.limit()); }

  std::optional<Vec3> chunk_shape(const Volume& volume) {
    const Lock lock(mutex_);
    const auto state = states_.find(&volume);
    if (state == states_.end()) return std::nullopt;
    return state->second.policy.last_cell();
  }

 private:
  // Passes take() the pieces of `range`, with copies that lead into `out`. Rows of a local linear block need
  // no cache, and are read into `out` at once. Without `out` this only lists chunks.
  template <class Take>
  void cut(VolumeState& state, const Frame& frame, ByteRange range, uint8_t* out, Take&& take) {
    const BlockSource& source = state.volume.source();
    const uint64_t element_bytes = state.volume.element_bytes();
    const uint64_t edge = state.policy.edge();
    for_each_span(frame.box, element_bytes, range, [&](const ElementSpan& span) {
      const Pitch out_pitch = Pitch::dense(span.box.size(), element_bytes);
      state.volume.for_each_block(span.box, [&](const BlockInfo& block, const Vec3& position) {
        const Box part = span.box.intersect(Box::at(position, block.size)).relative_to(position);
        const auto target = [&](const Vec3& in_block) {
          return out ? out + span.out_offset +
                           out_pitch.offset(position + in_block - span.box.low, element_bytes)
                     : out;
        };
        const Access access = loader_.large_blocks().access(source, block);
        if (!out && (access == Access::local_parts || access == Access::unprepared)) return;
        if (access == Access::local_parts && frame.in_rows)
          return read_uncached(source, block, part, span, target(part.low), out_pitch);

        const Vec3 cell = state.policy.cell(block, access, frame.in_rows, edge);
        for_each_cell(block.size, cell, part, [&](const Box& chunk) {
          const Box wanted = chunk.intersect(part);
          const Vec3 size = wanted.size();
          const uint64_t from =
              linear_index(wanted.low - chunk.low, chunk.size()) * element_bytes + span.skipped_bytes;
          const uint64_t row_bytes = span.kept_bytes > 0 ? span.kept_bytes : size[0] * element_bytes;
          take(Piece{{&source, block, access, chunk},
                     cell,
                     position[2] + chunk.high[2],
                     {target(wanted.low), out_pitch, from, {row_bytes, size[1], size[2]}}});
        });
      });
    });
  }

  void read_uncached(const BlockSource& source, const BlockInfo& block, const Box& part,
                     const ElementSpan& span, uint8_t* to, Pitch pitch) {
    std::vector<uint8_t> element(span.kept_bytes > 0 ? pitch.row : 0);
    try {
      loader_.large_blocks().read(source, block, part, element.empty() ? to : element.data(), pitch);
    } catch (const Error& error) {
      fail_block(source, block, error);
    }
    std::copy_n(element.data() + span.skipped_bytes, span.kept_bytes, to);
  }

  // Copies the pieces that are in the cache, starts the others, and empties `pieces`.
  std::shared_ptr<Pipeline::Batch> serve(VolumeState& state, std::vector<Piece>& pieces, PendingRead& request,
                                         GatherList* gather, ChunkPtr* first_chunk = nullptr) {
    if (pieces.empty()) return nullptr;
    request.expect(pieces.size());
    ChunkLoader::Loads misses(loader_);
    cache_.look_up(pieces, request, misses);
    std::shared_ptr<Pipeline::Batch> loads = misses.demand();
    state.policy.observe(misses.absent, memory_.limit());
    size_t hits = 0;
    uint64_t depth = 1;
    for (size_t index = 0; index < pieces.size(); ++index) {
      const Piece& piece = pieces[index];
      const Piece& coming = pieces[std::min(index + kPiecesWarmedAhead, pieces.size() - 1)];
      if (coming.is_ready) coming.chunk->warm(coming.copy);
      depth = std::max(depth, piece.cell[2]);
      if (!piece.is_ready) continue;
      if (!gather || !lend(piece, *gather)) piece.chunk->copy_out(piece.copy);
      ++hits;
    }
    request.forget(hits);
    state.depth.store(depth, std::memory_order_relaxed);
    state.is_remote.store(pieces[0].spec.block.is_remote && pieces[0].spec.access != Access::local_parts,
                          std::memory_order_relaxed);
    if (first_chunk) *first_chunk = pieces[0].chunk;
    pieces.clear();
    return loads;
  }

  // Runs plan(start), and loads the byte ranges of `frame` that it starts as one batch.
  template <class Plan>
  void prefetch(VolumeState& state, const Frame& frame, Plan plan) {
    ChunkLoader::Loads misses(loader_);
    std::vector<Piece> pieces;
    plan([&](uint64_t offset, uint64_t size) {
      pieces.clear();
      uint64_t end_slice = frame.box.high[2];
      uint64_t bytes_in_chunks = 0;
      cut(state, frame, {offset, size}, nullptr, [&](Piece&& piece) {
        end_slice = std::min(end_slice, piece.end_slice);
        bytes_in_chunks += piece.copy.bytes();
        pieces.push_back(std::move(piece));
      });
      // Nothing is known of what lies behind a hole.
      const uint64_t serves_until =
          bytes_in_chunks < size ? 0 : (end_slice - frame.box.low[2]) * slice_bytes(state, frame);
      const uint64_t added = cache_.add_absent(pieces, misses);
      state.policy.observe(misses.absent, memory_.limit());
      misses.absent.clear();
      return Lookahead::Started{added, serves_until};
    });
    misses.prefetch();
  }

  // Prefetch gets what each stream's own layer of chunks leaves of the budget. One more layer keeps the cores
  // busy; the network takes more.
  Allowance allowance(const VolumeState& state, const Frame& frame, unsigned streams) const {
    const uint64_t depth = state.depth.load(std::memory_order_relaxed);
    const uint64_t layer = slice_bytes(state, frame) * std::min(depth, frame.box.size()[2]);
    const uint64_t share = memory_.limit() / streams;
    const uint64_t room = std::max(share * 9 / 10, layer + share / 16) - layer;
    const uint64_t wanted =
        state.is_remote.load(std::memory_order_relaxed) ? std::max(2 * layer, 96 * kMiB) : layer + 4 * kMiB;
    const uint64_t bytes = std::min({room, wanted, kGiB});
    return {bytes, std::clamp(bytes / (4 * depth), kKiB, 256 * kKiB), slice_bytes(state, frame)};
  }

  const ReaderOptions options_;
  MemoryPool& memory_;
  Statistics& statistics_;
  Executor& executor_;
  Mutex mutex_;
  std::unordered_map<const Volume*, VolumeState> states_ GUARDED_BY(mutex_);
  Prefetcher prefetcher_;
  ChunkCache cache_;
  ChunkLoader loader_;
};

Reader::Reader(const ReaderOptions& options, MemoryPool& memory, Statistics& statistics, Executor& executor)
    : engine_(std::make_unique<Engine>(options, memory, statistics, executor)) {}

Reader::~Reader() = default;

void Reader::read(const Volume& volume, uint64_t offset, MutableBytes out, Done done, GatherList* gather) {
  engine_->read_file(volume, offset, out, std::move(done), gather);
}

void Reader::read(const Volume& volume, const Box& box, MutableBytes out, Done done) {
  engine_->read(engine_->state_of(volume), {box, false}, 0, out, std::move(done), nullptr, [] {});
}

void Reader::read(const Volume& volume, uint64_t offset, MutableBytes out) {
  wait_for([&](Done done) { read(volume, offset, out, std::move(done)); });
}

void Reader::read(const Volume& volume, const Box& box, MutableBytes out) {
  wait_for([&](Done done) { read(volume, box, out, std::move(done)); });
}

void Reader::stream(const Volume& volume, const Box& box, const std::function<void(Bytes)>& sink) {
  engine_->stream(volume, box, [&](std::span<const Bytes> parts) {
    for (const Bytes part : parts) sink(part);
  });
}

void Reader::stream_parts(const Volume& volume, const Box& box,
                          const std::function<void(std::span<const Bytes>)>& sink) {
  engine_->stream(volume, box, sink);
}

ChunkView Reader::view(const Volume& volume, const Vec3& point) {
  return engine_->view(volume, point);
}

std::map<uint64_t, std::string> Reader::check(const BlockSource& source, std::span<const NeededBlock> blocks,
                                              const CheckOptions& options) {
  return engine_->check(source, blocks, options);
}

bool Reader::help() {
  return engine_->help();
}

void Reader::abandon() {
  engine_->abandon();
}

void Reader::declare(const Volume& volume, const Sweep& sweep) {
  engine_->declare(engine_->state_of(volume), sweep);
}

std::optional<Vec3> Reader::chunk_shape(const Volume& volume) const {
  return engine_->chunk_shape(volume);
}

}  // namespace bvpfs
