// The Reader gives the bytes of a naive assembler, or an error.
#include <future>

#include "tests/support/asset_builder.h"
#include "tests/support/catch.h"

namespace bvpfs::test {
namespace {

TEST_CASE("random reads of random hierarchies match a naive assembler", "[reader]") {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    AssetBuilder built(between(random, 1, 5));
    built.store->is_remote = seed % 3 == 0;
    const BlockId root = built.random_block(
        {between(random, 1, 70), between(random, 1, 50), between(random, 1, 40)}, 3, random);
    const Asset asset = built.open(root);
    TestReader test(uint64_t{1} << between(random, 8, 22),
                    {static_cast<Chunking>(random() % 3), between(random, 0, 5), true});
    INFO("seed " << seed);
    CHECK(wrong_reads(test, asset.modalities[0].levels[0], built.bytes(root), seed, 15) == 0);
  }
}

TEST_CASE("large and giant leaves read right, in parts", "[reader]") {
  Random random(1);
  const bool is_remote = GENERATE(false, true);
  const auto [encoding, has_checksum, size] =
      GENERATE(table<Encoding, bool, Vec3>({{Encoding::raw, false, {1500, 31, 13}},
                                            {Encoding::raw, false, {90, 70, 60}},
                                            {Encoding::raw, true, {200, 170, 167}},
                                            {Encoding::lz4s, true, {200, 170, 167}},
                                            {Encoding::deflate, true, {200, 170, 167}}}));
  AssetBuilder built(3);
  built.store->is_remote = is_remote;
  std::string bytes = lively_bytes(500'009, random);
  while (bytes.size() < product(size) * 3) bytes += bytes;
  bytes.resize(product(size) * 3);
  const BlockId root =
      built.parent(size + Vec3{2, 0, 1}, {{{1, 0, 1}, built.leaf(size, bytes, {encoding, has_checksum})}});
  const Asset asset = built.open(root);
  TestReader test(2 * kMiB);
  CHECK(wrong_reads(test, asset.modalities[0].levels[0], built.bytes(root), 1, 6) == 0);
  CHECK(test.statistics.bytes_decoded.value() == (encoding == Encoding::raw ? 0 : bytes.size()));
}

TEST_CASE("an abandoned reader does not pass over a giant leaf", "[reader]") {
  AssetBuilder built;
  const Encoding encoding = GENERATE(Encoding::raw, Encoding::deflate);
  const Asset asset = built.open(built.leaf({256, 256, 257}, std::string(257 << 16, 'a'), {encoding, true}));
  TestReader test(2 * kMiB);
  test.reader.abandon();
  CHECK_THROWS_AS(test.read(asset.modalities[0].levels[0], 0, 1), Error);
}

TEST_CASE("a linear read of a large local raw leaf uses no cache", "[reader]") {
  Random random(2);
  AssetBuilder built;
  const BlockId root = built.leaf({128, 128, 128}, lively_bytes(2 * kMiB, random), {Encoding::raw});
  const Asset asset = built.open(root);
  TestReader test(64 * kMiB);
  CHECK((test.read(asset.modalities[0].levels[0], 5, kMiB) == built.bytes(root).substr(5, kMiB)));
  CHECK(test.memory.used() == 0);
}

TEST_CASE("a block is loaded once however many readers wait for it", "[reader]") {
  Random random(3);
  AssetBuilder built;
  built.store->is_remote = true;
  const BlockId root = built.grid({32, 32, 32}, {32, 32, 32}, random);
  const Asset asset = built.open(root);
  TestReader test(kMiB, {.prefetch = false});
  built.store->reads = 0;

  std::vector<uint8_t> out(32 * kKiB);
  std::vector<std::promise<bool>> results(32);
  {
    const std::lock_guard slow_network(built.store->network);
    for (size_t slice = 0; slice < 32; ++slice) {
      test.reader.read(
          asset.modalities[0].levels[0], slice * kKiB, MutableBytes(out).subspan(slice * kKiB, kKiB),
          [&results, slice](const std::exception_ptr& error) { results[slice].set_value(!error); });
    }
  }
  for (std::promise<bool>& result : results) CHECK(result.get_future().get());
  CHECK((text_of(out) == built.bytes(root)));
  CHECK(built.store->reads == 1);
  CHECK(test.statistics.bytes_decoded.value() == 32 * kKiB);
}

TEST_CASE("long runs are lent from the cache, and outlive their eviction", "[reader]") {
  Random random(6);
  AssetBuilder built(3);
  const BlockId root = built.grid({GENERATE(300U, 2000U), 20, 9}, {1000, 8, 4}, random);
  const Asset asset = built.open(root);
  const Volume& volume = asset.modalities[0].levels[0];
  const std::string& all = built.bytes(root);
  TestReader test(4 * kMiB);
  test.read(volume, 0, all.size());

  std::vector<uint8_t> out(all.size() - 11);
  GatherList gather;
  test.reader.read(
      volume, 7, out, [](const std::exception_ptr& error) { CHECK(!error); }, &gather);
  test.memory.set_limit(0);
  std::string joined;
  for (const Bytes part : gather.parts(out)) joined += text_of(part);
  CHECK(gather.parts(out).size() > 9);
  CHECK((joined == all.substr(7, out.size())));
}

TEST_CASE("a reused leaf is cached once", "[reader]") {
  Random random(4);
  AssetBuilder built;
  const BlockId leaf = built.leaf({16, 16, 16}, lively_bytes(4096, random), {});
  const BlockId root =
      built.parent({32, 16, 32}, {{{0, 0, 0}, leaf}, {{16, 0, 0}, leaf}, {{0, 0, 16}, leaf}});
  const Asset asset = built.open(root);
  TestReader test(kMiB);
  CHECK((test.read(asset.modalities[0].levels[0], 0, 16 * kKiB) == built.bytes(root)));
  CHECK(test.statistics.bytes_decoded.value() == 4096);
}

TEST_CASE("a box that crosses several slabs of a block decodes it once", "[reader]") {
  Random random(7);
  AssetBuilder built;
  built.store->is_remote = GENERATE(false, true);
  const BlockId root = built.grid({32, 32, 32}, {32, 32, 32}, random);
  const Asset asset = built.open(root);
  TestReader test(kMiB, {.chunking = Chunking::fixed, .fixed_edge = 4});
  const Box box{{3, 3, 2}, {9, 9, 32}};
  CHECK((test.read(asset.modalities[0].levels[0], box) == built.bytes(root, box)));
  CHECK(test.statistics.bytes_decoded.value() == 32 * kKiB);
}

TEST_CASE("a failure reaches the reads that need the block, and is not remembered", "[reader]") {
  Random random(5);
  AssetBuilder built;
  built.store->is_remote = GENERATE(false, true);
  const BlockId good = built.leaf({16, 16, 16}, lively_bytes(4096, random), {Encoding::lz4s, true});
  const BlockId bad = built.leaf({16, 16, 16}, lively_bytes(4096, random), {Encoding::raw, true});
  built.store->files["1"][100] ^= 1;
  const Asset asset = built.open(built.parent({16, 16, 32}, {{{0, 0, 0}, good}, {{0, 0, 16}, bad}}));
  const Volume& volume = asset.modalities[0].levels[0];
  TestReader test(kMiB);

  built.store->is_failing = true;
  CHECK_FAILS_WITH(test.read(volume, 0, 10), "block 0: the store is down");
  built.store->is_failing = false;
  CHECK_FAILS_WITH(test.read(volume, 4000, 100), "block 1: its data is damaged");
  CHECK((test.read(volume, 0, 4096) == built.bytes(good)));
  CHECK(test.statistics.read_errors.value() == 2);
}

}  // namespace
}  // namespace bvpfs::test
