// A manifest is refused, or has volumes that every view can describe and that read the same in two ways.
#include <algorithm>
#include <cstdlib>
#include <random>

#include "core/engine/reader.h"
#include "core/sources/bvp/asset.h"
#include "core/views/view.h"
#include "tests/support/memory_store.h"

namespace bvpfs {
namespace {

// Compares the last elements of the volume, read as a range of bytes and as a box.
void read_the_end(Reader& reader, const Volume& volume) {
  const Vec3 size{std::min<uint64_t>(volume.size()[0], 16), 1, 1};
  std::vector<uint8_t> range(size[0] * volume.element_bytes(), 1);
  std::vector<uint8_t> box(range.size(), 2);
  std::vector<uint8_t> start(std::min<uint64_t>(volume.info().bytes(), 256));
  try {
    reader.read(volume, volume.info().bytes() - range.size(), range);
    reader.read(volume, Box{volume.size() - size, volume.size()}, box);
    if (range != box) std::abort();
    reader.read(volume, 0, start);
  } catch (const Error&) {
    // Most blocks do not match their data.
  }
}

void exercise(Bytes manifest) {
  const auto store = std::make_shared<test::MemoryStore>();
  // Eight bytes, as they are and in LZ4S.
  store->files = {
      {"manifest.json", std::string(text_of(manifest))}, {"r", "abcdefgh"}, {"z", {"\x26xy\2\0\0", 6}}};
  Asset asset;
  try {
    asset = Asset::open(store);
  } catch (const Error&) {
    return;
  }
  static MemoryPool memory(16 * kMiB);
  Statistics statistics;
  Reader reader({}, memory, statistics);
  for (const Modality& modality : asset.modalities) {
    for (const Volume& level : modality.levels) {
      const VolumeInfo& info = level.info();
      for (const ViewFormat& view : view_formats()) {
        if (!view.obstacle(info).empty()) continue;
        const uint64_t size = view.header_size(info);
        if (size < 64 * kKiB && view.header(info).size() != size) std::abort();
      }
      read_the_end(reader, level);
    }
  }
}

}  // namespace
}  // namespace bvpfs

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  bvpfs::exercise({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

// Changing bytes nearly always breaks the JSON, so half of the time this changes a number instead.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  constexpr const char* kOddities[] = {"-1", "0.5", "1e308", "1e-320", "-1e308", "null", "[]", "{}"};
  std::mt19937_64 random(seed);
  std::string text(bvpfs::text_of({data, size}));
  const size_t first = text.find_first_of("0123456789", random() % (size + 1));
  if (first == std::string::npos || random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);

  const uint64_t power = uint64_t{1} << random() % 64;
  const std::string choices[] = {std::to_string(random() % 9), std::to_string(power - random() % 2),
                                 kOddities[random() % std::size(kOddities)]};
  text.replace(first, text.find_first_not_of("0123456789.e", first) - first, choices[random() % 3]);
  return text.copy(reinterpret_cast<char*>(data), most);
}
