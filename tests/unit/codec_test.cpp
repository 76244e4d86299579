#include "core/codecs/codec.h"

#include <cmath>
#include <numeric>
#include <random>

#include "core/pack/plan.h"
#include "core/select/convert.h"
#include "tests/support/catch.h"

namespace bvpfs {
namespace {

using Data = std::vector<uint8_t>;
constexpr Encoding kEncodings[] = {Encoding::raw, Encoding::lz4s, Encoding::deflate, Encoding::zstd};

// Runs of noise, of one value and of a ramp, in lengths that cross every threshold of the length coding.
Data textured(size_t size, std::mt19937& random) {
  Data data;
  while (data.size() < size) {
    const unsigned kind = random() % 3;
    const size_t length = 1 + random() % (random() % 4 == 0 ? 600 : 24);
    for (size_t at = 0; at < length; ++at)
      data.push_back(kind == 0 ? random() : kind == 1 ? length : data.size());
  }
  data.resize(size);
  return data;
}

Data encoded(Encoding encoding, const Data& block, const BlockLayout& layout,
             Effort effort = Effort::normal) {
  Data out(max_encoded_bytes(block.size()));
  out.resize(codec_for(encoding).encode(block, layout, effort, out));
  return out;
}

Data decoded(Encoding encoding, const Data& data, const BlockLayout& layout) {
  Data out(layout.bytes());
  out.resize(codec_for(encoding).decode(data, layout, out, out.size()));
  return out;
}

TEST_CASE("every codec gives back what it was given") {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    const BlockLayout layout{{1 + random() % 40, 1 + random() % 12, 1 + random() % 9},
                             uint32_t(1 + random() % 5)};
    const Data block = textured(layout.bytes(), random);
    const Effort effort = round % 2 ? Effort::fast : Effort::normal;
    for (const Encoding encoding : kEncodings) {
      INFO(codec_for(encoding).name << " in round " << round);
      REQUIRE((decoded(encoding, encoded(encoding, block, layout, effort), layout) == block));
    }
  }
}

TEST_CASE("every codec refuses data of another length") {
  std::mt19937 random(2);
  const BlockLayout layout{{20, 10, 5}, 2};
  for (const Encoding encoding : kEncodings) {
    INFO(codec_for(encoding).name);
    Data data = encoded(encoding, textured(layout.bytes(), random), layout);
    CHECK_THROWS_AS(decoded(encoding, data, {{20, 10, 4}, 2}), Error);
    CHECK_THROWS_AS(decoded(encoding, data, {{20, 10, 6}, 2}), Error);
    data.resize(data.size() / 2);
    CHECK_THROWS_AS(decoded(encoding, data, layout), Error);
    CHECK_THROWS_AS(decoded(encoding, {}, layout), Error);
  }
}

TEST_CASE("zstd takes differences along the axis on which the data is smooth") {
  const BlockLayout layout{{32, 32, 32}, 1};
  for (int axis = 0; axis < 3; ++axis) {
    std::mt19937 random(3);
    Data block(layout.bytes());
    const size_t step = size_t{1} << (5 * axis);
    for (size_t at = 0; at < block.size(); ++at) {
      block[at] = point_at(at, layout.size)[axis] == 0 ? random() : block[at - step] + random() % 2;
    }
    Data data = encoded(Encoding::zstd, block, layout);
    CHECK(data[0] == (8 | 1 << axis));
    CHECK((decoded(Encoding::zstd, data, layout) == block));
    data[0] = 16;
    CHECK_FAILS_WITH(decoded(Encoding::zstd, data, layout), "known filter");
  }
}

template <class To, class From>
To converted(From value, Scalar from, Scalar to) {
  uint8_t in[sizeof(From)];
  uint8_t out[sizeof(To)];
  store(in, value);
  convert_values(from, to, in, out);
  return load<To>(out);
}

TEST_CASE("a conversion keeps the value or names it") {
  using enum Scalar;
  CHECK(converted<uint8_t>(int16_t{255}, int16, uint8) == 255);
  CHECK(converted<int64_t>(-0x1p63, float64, int64) == INT64_MIN);
  CHECK(converted<float>(uint32_t{1} << 31, uint32, float32) == 0x1p31F);
  CHECK(converted<float>(0.1, float64, float32) == 0.1F);
  CHECK(std::isnan(converted<float>(double{NAN}, float64, float32)));
  CHECK(std::isinf(converted<float>(double{INFINITY}, float64, float32)));

  CHECK_FAILS_WITH(converted<uint8_t>(int16_t{256}, int16, uint8), "256 does not fit in uint8");
  CHECK_FAILS_WITH(converted<uint64_t>(int8_t{-1}, int8, uint64), "-1 does not fit");
  CHECK_FAILS_WITH(converted<int32_t>(1.5F, float32, int32), "1.5");
  CHECK_FAILS_WITH(converted<int32_t>(NAN, float32, int32), "nan");
  CHECK_FAILS_WITH(converted<int64_t>(0x1p63, float64, int64), "does not fit");
  CHECK_FAILS_WITH(converted<float>(int32_t{16777217}, int32, float32), "16777217");
  CHECK_FAILS_WITH(converted<double>(UINT64_MAX, uint64, float64), "18446744073709551615");
  CHECK_FAILS_WITH(converted<float>(1e39, float64, float32), "1e+39");
}

TEST_CASE("default blocks keep the manifest and the slab small") {
  for (const Vec3& size :
       {Vec3{1024, 1024, 1024}, {2200, 2200, 2200}, {8192, 8192, 160}, {8, 8, 1 << 24}, {1 << 30, 1, 1}}) {
    for (const uint32_t element_bytes : {1, 3, 8}) {
      INFO(to_string(size) << " of " << element_bytes);
      const LevelPlan plan{
          size, default_block_shape(size, element_bytes, product(size) * element_bytes, 256 * kMiB)};
      CHECK(product(plan.grid()) <= 100'000);
      const uint64_t slab = Pitch::dense(size, element_bytes).slice * plan.block[2];
      CHECK((slab <= 256 * kMiB || plan.block[2] == 1));
    }
  }
}

}  // namespace
}  // namespace bvpfs
