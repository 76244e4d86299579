// A label table is refused, or survives being written as labels.tsv and read again.
#include "core/imports/labels.h"

#include <cstdlib>

#include "core/base/error.h"
#include "core/views/view.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bvpfs;
  std::vector<Label> labels;
  try {
    labels = parse_labels(text_of({data, size}));
  } catch (const Error&) {
    return 0;
  }
  if (parse_labels(labels_tsv(labels)) != labels) std::abort();
  return 0;
}
