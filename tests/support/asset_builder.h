// Builds assets in memory, and beside each block the bytes that it stands for, assembled naively.
#pragma once

#include <random>

#include "core/engine/reader.h"
#include "core/sources/bvp/asset.h"
#include "tests/support/memory_store.h"

namespace bvpfs::test {

using Random = std::mt19937_64;

inline uint64_t between(Random& random, uint64_t least, uint64_t most) {
  return least + random() % (most - least + 1);
}

// Noise, runs and repeats at all distances, so that every path of a codec is used.
std::string lively_bytes(size_t size, Random& random);
std::string encoded(Encoding encoding, const std::string& bytes, const BlockLayout& layout);

class AssetBuilder {
 public:
  struct LeafStyle {
    Encoding encoding = Encoding::lz4s;
    bool has_checksum = false;
    BlockId base = kNone;
  };

  explicit AssetBuilder(uint32_t element_bytes = 1) : element_bytes_(element_bytes) {}

  BlockId leaf(const Vec3& size, const std::string& bytes, const LeafStyle& style);
  BlockId parent(const Vec3& size, const std::vector<Placement>& placements);
  // Distinct LZ4S leaves, all of `leaf_size`.
  BlockId grid(const Vec3& size, const Vec3& leaf_size, Random& random);
  // Nested, unaligned and reused blocks, with holes, in every encoding.
  BlockId random_block(const Vec3& size, int depth, Random& random);

  const std::string& bytes(BlockId id) const { return blocks_[id].bytes; }
  std::string bytes(BlockId id, const Box& box) const;

  const std::shared_ptr<MemoryStore> store = std::make_shared<MemoryStore>();
  Asset open(BlockId root);

 private:
  struct Built {
    Vec3 size;
    std::string bytes;
    std::string json;
  };

  void scatter(const Box& room, int depth, Random& random, std::vector<Placement>& placements);

  uint32_t element_bytes_;
  std::vector<Built> blocks_;
};

// A Reader with its own budget and counters.
struct TestReader {
  explicit TestReader(uint64_t budget, const ReaderOptions& options = {}, unsigned cores = 3)
      : memory(budget), executor(cores), reader(options, memory, statistics, executor) {}

  std::string read(const Volume& volume, uint64_t offset, uint64_t size);
  std::string read(const Volume& volume, const Box& box);

  Statistics statistics;
  MemoryPool memory;
  Executor executor;
  Reader reader;
};

Box random_box(const Vec3& size, Random& random);
// `box` of a dense array of `size`.
std::string cut_out(const std::string& all, const Vec3& size, const Box& box);
// How many random reads of every kind, from each of four threads, do not give the bytes that `all` has.
int wrong_reads(TestReader& test, const Volume& volume, const std::string& all, uint64_t seed,
                int reads_each);

}  // namespace bvpfs::test
