#include "core/base/trace.h"

#include "core/base/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const bvpfs::Trace trace = bvpfs::parse_trace(bvpfs::text_of({data, size}));
    for (const bvpfs::TracedRead& read : trace.reads) {
      if (read.file >= trace.files.size()) __builtin_trap();
    }
  } catch (const bvpfs::Error&) {
    // A refusal is the right answer to most inputs.
  }
  return 0;
}
