// Five bytes choose a codec and a layout. The rest is decoded as it is, and then taken for a round trip.
#include <cstdlib>
#include <vector>

#include "core/base/error.h"
#include "core/codecs/codec.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bvpfs;
  constexpr size_t kHeader = 5;
  if (size <= kHeader) return 0;
  const Codec& codec = codec_for(static_cast<Encoding>(data[0] % 4));
  const BlockLayout layout{{data[1] % 64U + 1, data[2] % 16U + 1, data[3] % 8U + 1}, data[4] % 8U + 1};
  const Bytes rest(data + kHeader, size - kHeader);

  std::vector<uint8_t> decoded(layout.bytes());
  try {
    codec.decode(rest, layout, decoded, decoded.size());
  } catch (const Error&) {
  }

  std::vector<uint8_t> block(layout.bytes());
  for (size_t at = 0; at < block.size(); ++at) block[at] = rest[at % rest.size()];
  std::vector<uint8_t> encoded(max_encoded_bytes(block.size()));
  encoded.resize(codec.encode(block, layout, data[0] & 4 ? Effort::fast : Effort::normal, encoded));
  codec.decode(encoded, layout, decoded, decoded.size());
  if (decoded != block) std::abort();
  return 0;
}
