// XXH3-64, with the widest instructions that the machine has.
#pragma once

#include <memory>

#include "core/base/bytes.h"

struct XXH3_state_s;

namespace bvpfs {

uint64_t checksum(Bytes data);

// The same sum, of data that comes in pieces.
class RunningChecksum {
 public:
  RunningChecksum();

  void add(Bytes data);
  uint64_t value() const;

 private:
  std::shared_ptr<XXH3_state_s> state_;
};

}  // namespace bvpfs
