#include "tests/support/asset_builder.h"

#include <future>

#include <xxhash.h>

namespace bvpfs::test {
namespace {

MutableBytes writable(std::string& text) {
  return {reinterpret_cast<uint8_t*>(text.data()), text.size()};
}

std::string json_of(const Vec3& v) {
  return fmt::format("[{},{},{}]", v[0], v[1], v[2]);
}

}  // namespace

std::string lively_bytes(size_t size, Random& random) {
  std::string bytes;
  while (bytes.size() < size) {
    const size_t length = between(random, 1, size_t{1} << between(random, 1, 10));
    if (bytes.empty() || random() % 3 == 0) {
      for (size_t count = length / 4 + 1; count > 0; --count) bytes += static_cast<char>(random());
      continue;
    }
    const size_t distance = between(random, 1, std::min(bytes.size(), size_t{1} << between(random, 1, 16)));
    for (size_t copied = 0; copied < length; copied += distance)
      bytes += bytes.substr(bytes.size() - distance, length - copied);
  }
  bytes.resize(size);
  return bytes;
}

std::string encoded(Encoding encoding, const std::string& bytes, const BlockLayout& layout) {
  std::string data(max_encoded_bytes(bytes.size()), '\0');
  data.resize(codec_for(encoding).encode(bytes_of(bytes), layout, Effort::fast, writable(data)));
  return data;
}

BlockId AssetBuilder::leaf(const Vec3& size, const std::string& bytes, const LeafStyle& style) {
  std::string difference = bytes;
  std::string extras;
  if (style.base != kNone) {
    for (size_t at = 0; at < bytes.size(); ++at)
      difference[at] = static_cast<char>(bytes[at] ^ blocks_[style.base].bytes[at]);
    extras += fmt::format(R"(,"BVPFS_base":{})", style.base);
  }
  const std::string path = std::to_string(blocks_.size());
  const std::string& data = store->files[path] = encoded(style.encoding, difference, {size, element_bytes_});
  if (style.has_checksum)
    extras += fmt::format(R"(,"BVPFS_xxh3":"{:016x}")", XXH3_64bits(data.data(), data.size()));
  const std::string json = fmt::format(R"({{"dimensions":{},"format":0,"data":"{}","encoding":"{}"{}}})",
                                       json_of(size), path, codec_for(style.encoding).manifest_name, extras);
  blocks_.push_back({size, bytes, json});
  return blocks_.size() - 1;
}

BlockId AssetBuilder::parent(const Vec3& size, const std::vector<Placement>& placements) {
  std::string bytes(product(size) * element_bytes_, '\0');
  std::string listed;
  for (const auto& [at, id] : placements) {
    const Built& child = blocks_[id];
    const size_t row = child.size[0] * element_bytes_;
    for (uint64_t z = 0; z < child.size[2]; ++z) {
      for (uint64_t y = 0; y < child.size[1]; ++y) {
        const size_t to = ((at[2] + z) * size[1] + at[1] + y) * size[0] + at[0];
        std::memcpy(&bytes[to * element_bytes_], &child.bytes[(z * child.size[1] + y) * row], row);
      }
    }
    listed += fmt::format(R"({}{{"position":{},"block":{}}})", listed.empty() ? "" : ",", json_of(at), id);
  }
  blocks_.push_back(
      {size, bytes,
       fmt::format(R"({{"dimensions":{},"format":0,"placements":[{}]}})", json_of(size), listed)});
  return blocks_.size() - 1;
}

BlockId AssetBuilder::grid(const Vec3& size, const Vec3& leaf_size, Random& random) {
  const std::string source = lively_bytes(2 * product(leaf_size) * element_bytes_, random);
  std::vector<Placement> placements;
  for (uint64_t z = 0; z < size[2]; z += leaf_size[2]) {
    for (uint64_t y = 0; y < size[1]; y += leaf_size[1]) {
      for (uint64_t x = 0; x < size[0]; x += leaf_size[0]) {
        const Vec3 part = Box::at({x, y, z}, leaf_size).intersect({{}, size}).size();
        placements.push_back(
            {{x, y, z},
             leaf(part, source.substr(random() % (source.size() / 2), product(part) * element_bytes_), {})});
      }
    }
  }
  std::shuffle(placements.begin(), placements.end(), random);
  return parent(size, placements);
}

BlockId AssetBuilder::random_block(const Vec3& size, int depth, Random& random) {
  if (depth > 0 && random() % 4 == 0) {
    return grid(size,
                {between(random, size[0] / 4 + 1, size[0]), between(random, size[1] / 4 + 1, size[1]),
                 between(random, size[2] / 3 + 1, size[2])},
                random);
  }
  if (depth > 0) {
    std::vector<Placement> placements;
    scatter({{}, size}, depth - 1, random, placements);
    std::shuffle(placements.begin(), placements.end(), random);
    return parent(size, placements);
  }
  LeafStyle style{static_cast<Encoding>(random() % 4), random() % 2 == 0};
  const BlockId plain = leaf(size, lively_bytes(product(size) * element_bytes_, random), style);
  if (random() % 4 != 0) return plain;
  style.base = plain;
  return leaf(size, lively_bytes(product(size) * element_bytes_, random), style);
}

// Cuts `room` in two at random, again and again, and fills each part with a hole, an old block or a new one.
void AssetBuilder::scatter(const Box& room, int depth, Random& random, std::vector<Placement>& placements) {
  const size_t axis = random() % 3;
  if (room.size()[axis] > 3 && placements.size() < 24 && random() % 4 != 0) {
    Box first = room;
    Box second = room;
    first.high[axis] = second.low[axis] = between(random, room.low[axis] + 1, room.high[axis] - 1);
    scatter(first, depth, random, placements);
    return scatter(second, depth, random, placements);
  }
  if (random() % 8 == 0) return;
  const BlockId old = blocks_.empty() ? kNone : random() % blocks_.size();
  const bool reuses =
      old != kNone && room.contains(Box::at(room.low, blocks_[old].size)) && random() % 2 == 0;
  placements.push_back(
      {room.low, reuses ? old : random_block(room.size(), random() % 3 == 0 ? depth : 0, random)});
}

std::string cut_out(const std::string& all, const Vec3& size, const Box& box) {
  const uint64_t element_bytes = all.size() / product(size);
  std::string result;
  for (uint64_t z = box.low[2]; z < box.high[2]; ++z) {
    for (uint64_t y = box.low[1]; y < box.high[1]; ++y)
      result.append(all, ((z * size[1] + y) * size[0] + box.low[0]) * element_bytes,
                    box.size()[0] * element_bytes);
  }
  return result;
}

std::string AssetBuilder::bytes(BlockId id, const Box& box) const {
  return cut_out(blocks_[id].bytes, blocks_[id].size, box);
}

Asset AssetBuilder::open(BlockId root) {
  std::string blocks;
  for (const Built& block : blocks_) blocks += (blocks.empty() ? "" : ",") + block.json;
  store->files["manifest.json"] =
      fmt::format(R"({{"asset":{{"version":"1.0"}},"modalities":[{{"block":{}}}],"blocks":[{}],)"
                  R"("formats":[{{"family":"mono","microblockSize":{},"microblockDimensions":[1,1,1]}}]}})",
                  root, blocks, element_bytes_);
  return Asset::open(store);
}

std::string TestReader::read(const Volume& volume, uint64_t offset, uint64_t size) {
  std::string bytes(size, '?');
  reader.read(volume, offset, writable(bytes));
  return bytes;
}

std::string TestReader::read(const Volume& volume, const Box& box) {
  std::string bytes(product(box.size()) * volume.element_bytes(), '?');
  reader.read(volume, box, writable(bytes));
  return bytes;
}

Box random_box(const Vec3& size, Random& random) {
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    box.low[axis] = between(random, 0, size[axis] - 1);
    box.high[axis] = between(random, box.low[axis] + 1, size[axis]);
  }
  return box;
}

// One read of a random kind. Catch's macros are not thread-safe, so this only reports.
static bool random_read_is_right(TestReader& test, const Volume& volume, const std::string& all,
                                 Random& random) {
  const Box box = random_box(volume.size(), random);
  uint64_t offset = between(random, 0, all.size() - 1);
  switch (random() % 5) {
    case 0:
      return test.read(volume, box) == cut_out(all, volume.size(), box);
    case 1: {
      std::string streamed;
      test.reader.stream(volume, box, [&](Bytes piece) { streamed += text_of(piece); });
      return streamed == cut_out(all, volume.size(), box);
    }
    case 2: {
      const ChunkView view = test.reader.view(volume, box.low);
      const Vec3 last = view.box.high - Vec3{1, 1, 1};
      const uint64_t size = volume.element_bytes();
      const std::string seen =
          view.data ? std::string(text_of({view.data + view.pitch.offset(last - view.box.low, size), size}))
                    : std::string(size, '\0');
      return view.box.contains(Box::at(box.low, {1, 1, 1})) &&
             seen == cut_out(all, volume.size(), {last, view.box.high});
    }
    default: {
      // A few reads at a stride, which may be a scan, to set off prefetch.
      const uint64_t size = between(random, 0, std::min<uint64_t>(all.size(), 1 << between(random, 2, 17)));
      const uint64_t stride = random() % 2 == 0 ? size : between(random, 0, all.size() / 4) - all.size() / 8;
      for (int count = 0; count < 8 && offset < all.size(); ++count, offset += stride) {
        if (test.read(volume, offset, std::min(size, all.size() - offset)) != all.substr(offset, size))
          return false;
      }
      return true;
    }
  }
}

int wrong_reads(TestReader& test, const Volume& volume, const std::string& all, uint64_t seed,
                int reads_each) {
  std::vector<std::future<int>> threads;
  for (uint64_t thread = 0; thread < 4; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      Random random(seed * 4 + thread);
      int wrong = 0;
      for (int count = 0; count < reads_each; ++count)
        wrong += !random_read_is_right(test, volume, all, random);
      return wrong;
    }));
  }
  int wrong = 0;
  for (std::future<int>& thread : threads) wrong += thread.get();
  return wrong;
}

}  // namespace bvpfs::test
