#include "core/engine/chunk_loader.h"

namespace bvpfs {

class ChunkLoader::ChunkLoad final : public Load {
 public:
  ChunkLoad(ChunkLoader& loader, const ChunkPtr& chunk)
      : Load(*chunk->spec.source, chunk->spec.block),
        loader_(loader),
        access_(chunk->spec.access),
        part_(chunk->spec.box),
        chunks_{chunk} {
    bytes = chunk->spec.bytes();
    is_held = access_ == Access::unprepared;
    is_remote = block.is_remote && (access_ == Access::decode || block.is_linear);
  }

  // Returns whether the chunk is the next slab of this block, and so has been taken in.
  bool extend(const ChunkPtr& chunk) {
    const ChunkSpec& spec = chunk->spec;
    if (access_ != Access::decode || spec.block.id != block.id || spec.box.low[2] != part_.high[2])
      return false;
    part_.high[2] = spec.box.high[2];
    bytes += spec.bytes();
    chunks_.push_back(chunk);
    return true;
  }

  LoadPlan plan() override {
    if (access_ != Access::decode) {
      LoadPlan plan{.scratch_bytes = MemoryPool::cost_of(bytes)};
      if (is_remote) plan.reads = {source.linear_read(block, LargeBlocks::range_to_fetch(block, band()))};
      return plan;
    }
    LoadPlan plan = source.plan(block, part_);
    const uint64_t decoded = product(plan.decoded.size()) * block.element_bytes;
    plan.scratch_bytes +=
        MemoryPool::cost_of(decoded) + (bytes == first_bytes_ && bytes == decoded ? 0 : bytes);
    return plan;
  }

  void consume(const LoadPlan& plan, BlockSource::Stored stored) override {
    if (access_ == Access::decode) return decode(plan.decoded, stored);
    // A giant may have had to leave the temporary file while this waited for memory.
    is_evicted_ = loader_.large_blocks_.access(source, block) == Access::unprepared;
    if (is_evicted_) return;
    Chunk& chunk = *chunks_[0];
    chunk.data = loader_.memory_.allocate(bytes);
    if (!is_remote) return loader_.large_blocks_.read(source, block, part_, chunk.data.data(), chunk.pitch);
    std::ranges::copy(loader_.large_blocks_.checked(source, block, band(), stored[0]), chunk.data.data());
  }

  void finish(const std::exception_ptr& error) override {
    if (is_evicted_) {
      const auto again = std::make_shared<ChunkLoad>(loader_, std::exchange(chunks_, {})[0]);
      loader_.pipeline_.expect(1);
      return loader_.start_when_prepared(again);
    }
    const std::exception_ptr placed = error ? with_place(error) : nullptr;
    for (const ChunkPtr& chunk : chunks_) {
      if (error) chunk->data = {};
      loader_.cache_.finish(chunk, placed);
    }
    chunks_.clear();
  }

 private:
  // A chunk that is fetched as it is lies contiguous in its block.
  ByteRange band() const { return {linear_index(part_.low, block.size) * block.element_bytes, bytes}; }

  void decode(const Box& decoded, BlockSource::Stored stored) {
    BVPFS_ASSERT(decoded.contains(part_));
    const Pitch pitch = Pitch::dense(decoded.size(), block.element_bytes);
    Buffer all = loader_.memory_.allocate(pitch.slice * decoded.size()[2]);
    loader_.statistics_.bytes_decoded += source.decode(block, part_, stored, all.bytes(), loader_.memory_);
    if (chunks_[0]->spec.box == decoded) return void(chunks_[0]->data = std::move(all));
    for (const ChunkPtr& chunk : chunks_) {
      const Box& box = chunk->spec.box;
      chunk->data = loader_.memory_.allocate(chunk->spec.bytes());
      copy_rows(chunk->data.data(), chunk->pitch,
                all.data() + pitch.offset(box.low - decoded.low, block.element_bytes), pitch,
                {chunk->pitch.row, box.size()[1], box.size()[2]});
    }
  }

  std::exception_ptr with_place(const std::exception_ptr& error) const try {
    try {
      std::rethrow_exception(error);
    } catch (const Error& failure) {
      fail_block(source, block, failure);
    }
  } catch (...) {
    return std::current_exception();
  }

  ChunkLoader& loader_;
  const Access access_;
  Box part_;
  bool is_evicted_ = false;
  boost::container::small_vector<ChunkPtr, 1> chunks_;
  const uint64_t first_bytes_ = chunks_[0]->spec.bytes();
};

void ChunkLoader::start_when_prepared(const LoadPtr& load) {
  large_blocks_.prepare(load->source, load->block,
                        [this, load](const std::exception_ptr& error) { pipeline_.release(load, error); });
}

LoadPtr ChunkLoader::Loads::add(const ChunkPtr& chunk) {
  if (!std::exchange(may_extend_, true) || !static_cast<ChunkLoad&>(*added_.back()).extend(chunk)) {
    added_.push_back(std::make_shared<ChunkLoad>(loader_, chunk));
    loader_.pipeline_.expect(1);
  }
  return added_.back();
}

void ChunkLoader::Loads::join(const LoadPtr& load) {
  if (joined_.empty() || joined_.back() != load) joined_.push_back(load);
}

void ChunkLoader::Loads::prefetch() {
  loader_.pipeline_.prefetch(added_);
}

std::shared_ptr<Pipeline::Batch> ChunkLoader::Loads::demand() {
  if (added_.empty() && joined_.empty()) return nullptr;
  std::shared_ptr<Pipeline::Batch> batch = loader_.pipeline_.demand(added_, joined_);
  for (const LoadPtr& load : added_) {
    if (load->is_held) loader_.start_when_prepared(load);
  }
  return batch;
}

}  // namespace bvpfs
