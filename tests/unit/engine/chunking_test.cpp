// Dynamic chunking, prefetch and the memory budget, judged by counters.
#include <filesystem>
#include <fstream>

#include "core/base/memory_governor.h"
#include "core/engine/prefetcher.h"
#include "tests/support/asset_builder.h"
#include "tests/support/catch.h"

namespace bvpfs::test {
namespace {

constexpr uint64_t kSlice = 256 * 256;
constexpr uint64_t kSlab = 32 * kSlice;  // 2 MiB
constexpr uint64_t kVolume = 256 * kSlice;

// 256³ in 32³ blocks.
const Volume& volume() {
  static const Asset asset = [] {
    Random random(1);
    AssetBuilder built;
    return built.open(built.grid({256, 256, 256}, {32, 32, 32}, random));
  }();
  return asset.modalities[0].levels[0];
}

// Bytes decoded for each byte served, when `scans` readers take turns through their shares of the volume.
double scan(uint64_t budget, const ReaderOptions& options, uint64_t scans = 1) {
  TestReader test(budget, options);
  for (uint64_t offset = 0; offset < kVolume / scans; offset += kSlice / 2) {
    for (uint64_t reader = 0; reader < scans; ++reader)
      test.read(volume(), reader * kVolume / scans + offset, kSlice / 2);
    REQUIRE(test.memory.used() <= budget + 256 * kKiB);
  }
  return static_cast<double>(test.statistics.bytes_decoded.value()) / kVolume;
}

TEST_CASE("a scan decodes each block once when its slab fits", "[chunking]") {
  CHECK(scan(64 * kMiB, {}) == 1);
  CHECK(scan(3 * kSlab / 2, {}) == 1);
}

TEST_CASE("a scan with a quarter of a slab keeps slices, not blocks", "[chunking]") {
  CHECK(scan(kSlab / 4, {.prefetch = false}) <= 5);
  // The buffers of three threads are a third of so small a budget, so their timing may halve the edge.
  CHECK(scan(kSlab / 4, {}) <= 8);
  CHECK(scan(kSlab / 4, {.chunking = Chunking::fixed}) >= 31);
}

TEST_CASE("the adaptive rule halves for two interleaved scans", "[chunking]") {
  const double adaptive = scan(3 * kSlab / 2, {.prefetch = false}, 2);
  CHECK(adaptive < 2);
  CHECK(scan(3 * kSlab / 2, {}, 2) < 2.5);
  CHECK(scan(3 * kSlab / 2, {.chunking = Chunking::analytical, .prefetch = false}, 2) > 10 * adaptive);
}

TEST_CASE("the adaptive rule doubles for a reader of a small region", "[chunking]") {
  const auto decoded = [](Chunking chunking) {
    TestReader test(kSlab / 4, {.chunking = chunking, .prefetch = false});
    for (uint64_t z = 0; z < 512; ++z) test.read(volume(), {{32, 32, z % 256}, {128, 128, z % 256 + 1}});
    return std::pair(test.statistics.bytes_decoded.value(), test.reader.chunk_shape(volume()).value());
  };
  const auto [adaptive, shape] = decoded(Chunking::adaptive);
  CHECK(shape == Vec3{32, 32, 32});
  CHECK(2 * adaptive < decoded(Chunking::analytical).first);
}

TEST_CASE("a reader that runs along z is not cut down to single slices", "[chunking]") {
  const auto decoded = [](Chunking chunking) {
    TestReader test(kSlab / 4, {.chunking = chunking, .prefetch = false});
    for (uint64_t y = 0; y < 64; ++y) {
      for (uint64_t z = 0; z < 256; z += 4) test.read(volume(), {{0, y, z}, {256, y + 1, z + 1}});
    }
    return test.statistics.bytes_decoded.value();
  };
  CHECK(decoded(Chunking::adaptive) < 2 * decoded(Chunking::fixed));
}

TEST_CASE("a second scan is not mistaken for thrashing", "[chunking]") {
  TestReader test(2 * kSlab);
  for (uint64_t offset = 0; offset < 2 * kVolume; offset += kSlice)
    test.read(volume(), offset % kVolume, kSlice);
  CHECK(test.reader.chunk_shape(volume()) == Vec3{32, 32, 32});
}

TEST_CASE("a declared sweep sets the shape before the first read", "[chunking]") {
  TestReader test(kSlab / 4, {.chunking = Chunking::analytical});
  test.reader.declare(volume(), {{{0, 0, 0}, {64, 64, 256}}});
  test.read(volume(), {{0, 0, 0}, {64, 64, 1}});
  CHECK(test.reader.chunk_shape(volume()) == Vec3{32, 32, 32});
}

// How many of `reads` the prefetcher had asked for before they came, and how many bytes it asked for in all.
std::pair<size_t, uint64_t> foreseen(const std::vector<ByteRange>& reads, const Volume& within = volume()) {
  Prefetcher prefetcher;
  std::vector<bool> asked(kVolume / 256);
  size_t count = 0;
  uint64_t bytes = 0;
  for (const ByteRange& read : reads) {
    count += asked[(read.offset + read.size / 2) / 256];
    prefetcher.observe(
        within, read,
        [](unsigned) {
          return Allowance{4 * kMiB, 64 * kKiB};
        },
        [&](uint64_t offset, uint64_t size) {
          for (uint64_t at = offset; at < offset + size; at += 256) asked.at(at / 256) = true;
          bytes += size;
          return Lookahead::Started{size};
        });
  }
  return {count, bytes};
}

TEST_CASE("prefetch follows streams of every kind", "[prefetch]") {
  using Place = std::function<ByteRange(uint64_t)>;
  constexpr uint64_t kRead = 32 * kKiB;
  const auto [name, place] = GENERATE(table<std::string, Place>({
      {"forwards",
       [](uint64_t n) {
         return ByteRange{n * kRead, kRead};
       }},
      {"reordered",
       [](uint64_t n) {
         return ByteRange{(n < 2 ? n : n ^ 1) * kRead, kRead};
       }},
      {"backwards",
       [](uint64_t n) {
         return ByteRange{kVolume - (n + 1) * kRead, kRead};
       }},
      {"strided",
       [](uint64_t n) {
         return ByteRange{n * kSlice + 8192, 4096};
       }},
      {"strided backwards",
       [](uint64_t n) {
         return ByteRange{(255 - n) * kSlice, 4096};
       }},

      {"rows of a region",
       [](uint64_t n) {
         return ByteRange{n / 4 * kSlice + n % 4 * 4096, 4096};
       }},
      {"three scans",
       [](uint64_t n) {
         return ByteRange{n % 3 * 5 * kMiB + n / 3 * kRead, kRead};
       }},
      {"two strides",
       [](uint64_t n) {
         return ByteRange{n % 2 * 8 * kMiB + n / 2 * (n % 2 ? 20 : 48) * kKiB, 4096};
       }},
  }));
  std::vector<ByteRange> reads;
  for (uint64_t n = 0; n < 250; ++n) reads.push_back(place(n));
  INFO(name);
  CHECK(foreseen(reads).first >= 225);
}

TEST_CASE("prefetch follows a stride that pages round off", "[prefetch]") {
  AssetBuilder built;
  const Asset asset = built.open(built.parent({251, 199, 256}, {}));
  std::vector<ByteRange> reads;
  for (uint64_t z = 0; z < 250; ++z) reads.push_back({z * 251 * 199 / 4096 * 4096, 8192});
  CHECK(foreseen(reads, asset.modalities[0].levels[0]).first >= 225);
}

TEST_CASE("prefetch costs a random reader nothing", "[prefetch]") {
  Random random(7);
  std::vector<ByteRange> reads;
  for (int count = 0; count < 2000; ++count)
    reads.push_back({between(random, 0, kVolume / 4096 - 1) * 4096, 4096});
  CHECK(foreseen(reads).second == 0);
}

TEST_CASE("a scan does not hoard what it has served", "[memory]") {
  Random random(1);
  AssetBuilder built;
  const Asset asset = built.open(built.grid({256, 256, 1536}, {256, 16, 16}, random));
  TestReader test(kGiB);
  test.reader.stream(asset.modalities[0].levels[0], {{}, {256, 256, 1536}}, [](Bytes) {});
  CHECK(test.memory.used() < 40 * kMiB);
}

TEST_CASE("a lower limit empties the cache at once", "[memory]") {
  TestReader test(64 * kMiB, {.prefetch = false});
  for (uint64_t offset = 0; offset < kVolume; offset += kSlab) test.read(volume(), offset, kSlice);
  CHECK(test.memory.used() >= kVolume);
  test.memory.set_limit(kMiB);
  CHECK(test.memory.used() <= kMiB);
}

TEST_CASE("the pool's buffers never overlap, and all come back", "[memory]") {
  Random random(9);
  MemoryPool pool(16 * kMiB);
  std::vector<Buffer> buffers(64);
  for (int count = 0; count < 3000; ++count) {
    const size_t slot = random() % buffers.size();
    REQUIRE((text_of(buffers[slot].bytes()) == std::string(buffers[slot].size(), static_cast<char>(slot))));
    buffers[slot] =
        pool.allocate(between(random, 0, size_t{1} << between(random, 0, count % 100 == 0 ? 24 : 18)));
    std::memset(buffers[slot].data(), static_cast<int>(slot), buffers[slot].size());
  }
  buffers.clear();
  CHECK(pool.used() == 0);
}

TEST_CASE("available memory is the tightest of the machine and its cgroups", "[memory]") {
  const std::filesystem::path root =
      std::filesystem::temp_directory_path() / ("bvpfs-memory-" + std::to_string(getpid()));
  const auto put = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  put("proc/meminfo", "MemTotal:       4194304 kB\nMemFree: 1 kB\nMemAvailable:    2097152 kB\n");
  CHECK(system_memory(root).available == 2 * kGiB);

  put("proc/self/cgroup", "0::/a/b\n");
  put("sys/fs/cgroup/a/b/memory.max", "max\n");
  put("sys/fs/cgroup/a/memory.max", "1000000\n");
  put("sys/fs/cgroup/a/memory.current", "700000\n");
  put("sys/fs/cgroup/a/memory.stat", "anon 1\ninactive_file 200000\nactive_file 100000\n");
  CHECK(system_memory(root).total == 1'000'000);
  CHECK(system_memory(root).available == 600'000);

  put("proc/self/cgroup", "4:memory:/docker/abc\n0::/\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000000\n");
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000000\n");
  CHECK(system_memory(root).available == 4'000'000);
  std::filesystem::remove_all(root);
}

TEST_CASE("the budget shrinks when memory is short, and comes back", "[memory]") {
  CHECK(affordable_budget(kGiB, 800 * kMiB, {8 * kGiB, 512 * kMiB}) == 288 * kMiB);
  CHECK(affordable_budget(kGiB, 288 * kMiB, {8 * kGiB, 4 * kGiB}) == kGiB);
}

}  // namespace
}  // namespace bvpfs::test
