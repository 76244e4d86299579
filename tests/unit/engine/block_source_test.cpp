// The contract of every BlockSource, as the engine relies on it.
#include "tests/support/asset_builder.h"

#include <set>
#include "tests/support/catch.h"
#include "tests/support/grid_source.h"

namespace bvpfs::test {
namespace {

struct Subject {
  Volume volume;
  std::string bytes;  // that it should have
  MemoryStore& store;
};

VolumeInfo info_of(const Vec3& size, uint32_t element_bytes) {
  return {.dimensions = size, .format = {.element_bytes = element_bytes}};
}

Subject make_bvp(const Vec3& size, uint32_t element_bytes, bool is_remote, Random& random) {
  AssetBuilder built(element_bytes);
  built.store->is_remote = is_remote;
  const BlockId root = built.random_block(size, 3, random);
  return {built.open(root).modalities[0].levels[0], built.bytes(root), *built.store};
}

Subject make_grid(const Vec3& size, uint32_t element_bytes, bool is_remote, Random& random) {
  const Vec3 cell{between(random, 4, 40), between(random, 4, 40), between(random, 1, 20)};
  const auto source = std::make_shared<GridSource>(size, cell, element_bytes, is_remote);
  std::string bytes = lively_bytes(product(size) * element_bytes, random);
  for_each_cell(size, cell, {{}, size}, [&](const Box& box) {
    if (random() % 4 != 0) return source->put(box.low, cut_out(bytes, size, box));
    for_each_cell(size, {1, 1, 1}, box, [&](const Box& point) {
      bytes.replace(linear_index(point.low, size) * element_bytes, element_bytes, element_bytes,
                    GridSource::kFill);
    });
  });
  return {{info_of(size, element_bytes), source, 0}, bytes, source->files};
}

// A new kind of source is one more entry here.
#define FOR_EVERY_SOURCE                                                                      \
  const auto make = GENERATE(make_bvp, make_grid);                                            \
  const bool is_remote = GENERATE(false, true);                                               \
  const uint64_t seed = GENERATE(range(0, 8));                                                \
  CAPTURE(make == make_bvp, is_remote, seed);                                                 \
  Random random(seed);                                                                        \
  const Vec3 size{between(random, 20, 70), between(random, 20, 50), between(random, 10, 40)}; \
  const Subject subject = make(size, between(random, 1, 4), is_remote, random);               \
  const Volume& volume = subject.volume

TEST_CASE("the blocks of a box meet it, do not overlap, and cover it unless there are holes", "[source]") {
  FOR_EVERY_SOURCE;
  const Box box = random_box(size, random);
  const uint64_t reads = subject.store.reads;
  std::vector<Box> places;
  std::set<uint64_t> placed;
  uint64_t covered = 0;
  volume.for_each_block(box, [&](const BlockInfo& block, const Vec3& position) {
    const Box place = Box::at(position, block.size);
    REQUIRE((place.meets(box) && Box{{}, size}.contains(place) && block.is_remote == is_remote));
    REQUIRE(std::ranges::none_of(places, [&](const Box& other) { return other.meets(place); }));
    places.push_back(place);
    placed.insert(block.id);
    covered += product(place.intersect(box).size());
  });
  CHECK((covered == product(box.size()) || volume.source().has_holes(volume.id())));

  const VolumeBox whole{volume.id(), box};
  for (const NeededBlock& each : needed_blocks(volume.source(), {&whole, 1})) placed.erase(each.block.id);
  CHECK(placed.empty());
  CHECK(subject.store.reads == reads);
}

TEST_CASE("every source reads right, in any budget", "[source]") {
  FOR_EVERY_SOURCE;
  TestReader test(uint64_t{1} << between(random, 8, 22),
                  {static_cast<Chunking>(random() % 3), between(random, 0, 5)});
  CHECK(wrong_reads(test, volume, subject.bytes, seed, 10) == 0);
}

TEST_CASE("a store that fails is an error and never a fill value, and damage is found", "[source]") {
  FOR_EVERY_SOURCE;
  const VolumeBox whole{volume.id(), {{}, size}};
  const std::vector<NeededBlock> blocks = needed_blocks(volume.source(), {&whole, 1});
  if (blocks.empty()) return;  // all holes
  TestReader test(kMiB, {.prefetch = false});
  subject.store.is_failing = true;
  CHECK_FAILS_WITH(test.read(volume, whole.box), "the store is down");
  subject.store.is_failing = false;
  CHECK((test.read(volume, whole.box) == subject.bytes));

  const auto damage = [&] { return test.reader.check(volume.source(), blocks, {true, [](uint64_t) {}}); };
  CHECK(damage().empty());
  for (auto& [name, contents] : subject.store.files) contents.resize(contents.size() / 2);
  CHECK(!damage().empty());
}

TEST_CASE("what the store's cache has lost is fetched again", "[source]") {
  FOR_EVERY_SOURCE;
  subject.store.loses_cached_copies = true;
  TestReader test(kMiB);
  CHECK((test.read(volume, Box{{}, size}) == subject.bytes));
}

TEST_CASE("a check ends with the error of its progress report", "[source]") {
  FOR_EVERY_SOURCE;
  const VolumeBox whole{volume.id(), {{}, size}};
  const std::vector<NeededBlock> blocks = needed_blocks(volume.source(), {&whole, 1});
  if (blocks.empty()) return;  // all holes
  TestReader test(kMiB);
  const CheckOptions options{true, [](uint64_t) { fail(Cause::io, "the terminal has gone"); }};
  CHECK_FAILS_WITH(test.reader.check(volume.source(), blocks, options), "the terminal has gone");
}

TEST_CASE("a grid of a billion blocks is read where it is asked, slice by slice", "[source]") {
  const Vec3 size{64'000, 64'000, 64'000};
  const auto source = std::make_shared<GridSource>(size, Vec3{64, 64, 64}, 1, GENERATE(false, true));
  Random random(1);
  const std::string block = lively_bytes(64 * 64 * 64, random);
  source->put({6400, 640, 63'936}, block);
  const Volume volume(info_of(size, 1), source, 0);
  TestReader test(kMiB, {.chunking = Chunking::fixed, .fixed_edge = 1});

  CHECK((test.read(volume, Box::at({6400, 640, 63'946}, {64, 64, 1})) == block.substr(10 * 4096, 4096)));
  CHECK(source->files.bytes_read == 8 * 64 + 4096);
  CHECK(test.read(volume, Box::at({1, 2, 3}, {2, 1, 1})) == std::string(2, GridSource::kFill));
}

}  // namespace
}  // namespace bvpfs::test
