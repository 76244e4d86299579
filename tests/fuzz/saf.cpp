#include "tests/fuzz/archive_harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bvpfs;
  const std::string_view start = text_of({data, size}).substr(0, kSignatureBytes);
  fuzz::exercise_archive({data, size}, [&](Object& object) { return list_saf(object, start); });
  return 0;
}
