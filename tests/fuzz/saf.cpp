#include "tests/fuzz/archive_harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  bvpfs::fuzz::exercise_archive({data, size}, bvpfs::list_saf);
  return 0;
}
