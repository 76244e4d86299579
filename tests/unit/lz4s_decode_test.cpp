#include "core/codecs/lz4s_decode.h"

#include "tests/support/asset_builder.h"
#include "tests/support/catch.h"

namespace bvpfs::test {
namespace {

using namespace std::string_literals;

// Exact heap sizes, so that a sanitizer sees any step past either end.
std::string decoded(const std::string& data, size_t size, size_t wanted, Instructions instructions) {
  const std::vector<uint8_t> in(data.begin(), data.end());
  std::vector<uint8_t> out(size);
  const size_t count = decode_lz4s(in, out, wanted, instructions);
  return std::string(text_of(Bytes(out).first(count)));
}

std::string decoded(const std::string& data, size_t size, Instructions instructions = Instructions::widest) {
  return decoded(data, size, size, instructions);
}

// A stream made sequence by sequence, with the short and overlapping matches that liblz4 never writes.
struct Written {
  std::string data;
  std::string bytes;
};

Written random_stream(Random& random, size_t at_least) {
  Written stream;
  const auto put_length = [&](size_t length) {
    if (length >= 15)
      stream.data += std::string((length - 15) / 255, '\xff') + static_cast<char>((length - 15) % 255);
  };
  while (stream.bytes.size() < at_least) {
    const size_t literals = between(random, stream.bytes.empty(), 1 << between(random, 1, 9));
    const size_t match = between(random, literals == 0, 1 << between(random, 1, 10));
    stream.data += static_cast<char>(std::min<size_t>(literals, 15) << 4 | std::min<size_t>(match, 15));
    put_length(literals);
    for (size_t count = 0; count < literals; ++count) stream.bytes += static_cast<char>(random());
    stream.data += stream.bytes.substr(stream.bytes.size() - literals);
    const size_t offset =
        between(random, 1, std::min<size_t>(stream.bytes.size(), (1 << between(random, 1, 16)) - 1));
    stream.data += {static_cast<char>(offset), static_cast<char>(offset >> 8)};
    put_length(match);
    for (size_t count = 0; count < match; ++count) stream.bytes += stream.bytes[stream.bytes.size() - offset];
  }
  stream.data += '\0';
  return stream;
}

TEST_CASE("LZ4S ends as either public writer ends it", "[lz4s]") {
  CHECK(decoded("\x30xyz\x00"s, 3) == "xyz");
  CHECK(decoded("\x30xyz\x01\x00\x00"s, 3) == "xyz");
  CHECK(decoded("\x30xyz\x00 trailing"s, 3) == "xyz");
  CHECK(decoded("\x23xy\x02\x00\x00"s, 5) == "xyxyx");
}

TEST_CASE("LZ4S of the wrong length or reach is an error", "[lz4s]") {
  CHECK_FAILS_WITH(decoded("\x30xyz\x01\x00\x00"s, 4), "1 bytes short");
  CHECK_FAILS_WITH(decoded("\x30xy"s, 3), "1 bytes short");
  CHECK_FAILS_WITH(decoded("\x30xyz\x01\x00\x00"s, 2), "longer");
  CHECK_FAILS_WITH(decoded("\x30xyz\x01\x00\x10w\x00"s, 3), "longer");
  CHECK_FAILS_WITH(decoded("\x23xy\x03\x00\x00"s, 5), "before its start");
  CHECK_FAILS_WITH(decoded("\x23xy\x00\x00\x00"s, 5), "before its start");
}

TEST_CASE("LZ4S decodes whole, and stops early", "[lz4s]") {
  const Instructions instructions = GENERATE(Instructions::baseline, Instructions::widest);
  for (uint64_t seed = 0; seed < 400; ++seed) {
    Random random(seed);
    const Written stream = random_stream(random, between(random, 1, 1 << between(random, 3, 15)));
    const size_t wanted = between(random, 1, stream.bytes.size());
    const std::string start = decoded(stream.data, stream.bytes.size(), wanted, instructions);
    INFO("seed " << seed);
    REQUIRE((decoded(stream.data, stream.bytes.size(), instructions) == stream.bytes));
    REQUIRE((start.size() >= wanted && start.size() <= wanted + 1600 && stream.bytes.starts_with(start)));
  }
}

TEST_CASE("LZ4S decodes as a stream, cut anywhere", "[lz4s]") {
  Random random(1);
  const Written stream = random_stream(random, 2 * kMiB);
  std::string result;
  Lz4sStream decoder(stream.bytes.size(), [&](Bytes piece) { result += text_of(piece); });
  for (Bytes rest = bytes_of(stream.data); !rest.empty();) {
    const size_t size = between(random, 1, std::min<size_t>(rest.size(), 1 << between(random, 0, 13)));
    decoder.feed(rest.first(size));
    rest = rest.subspan(size);
  }
  decoder.finish();
  CHECK((result == stream.bytes));
}

TEST_CASE("damaged LZ4S gives a whole block or an error", "[lz4s]") {
  const Instructions instructions = GENERATE(Instructions::baseline, Instructions::widest);
  int errors = 0;
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    Random random(seed);
    Written stream = random_stream(random, 2000);
    for (int count = 0; count < 8; ++count)
      stream.data[random() % stream.data.size()] = static_cast<char>(random());
    size_t size = stream.bytes.size();
    errors += !error_of([&] { size = decoded(stream.data, size, instructions).size(); }).empty();
    REQUIRE(size == stream.bytes.size());
  }
  CHECK(errors > 500);
}

}  // namespace
}  // namespace bvpfs::test
