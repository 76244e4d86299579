#include "core/base/checksum.h"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // redirects the calls below to variants chosen at run time
#endif

namespace bvpfs {

uint64_t checksum(Bytes data) {
  return XXH3_64bits(data.data(), data.size());
}

RunningChecksum::RunningChecksum() : state_(XXH3_createState(), XXH3_freeState) {
  XXH3_64bits_reset(state_.get());
}

void RunningChecksum::add(Bytes data) {
  XXH3_64bits_update(state_.get(), data.data(), data.size());
}

uint64_t RunningChecksum::value() const {
  return XXH3_64bits_digest(state_.get());
}

}  // namespace bvpfs
