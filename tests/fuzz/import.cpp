// Any file is imported or refused, and what is imported can be shown in every view that claims so.
#include "core/formats/import.h"

#include <sys/mman.h>

#include <cstdlib>

#include "core/error.h"
#include "core/file.h"
#include "core/formats/importers.h"
#include "core/formats/view.h"
#include "core/text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bvpfs;
  // libhdf5 has its own fuzzers, and a header that names other files would make this one read outside its
  // input.
  const std::string text = lower_case(text_of({data, size}));
  if (is_minc2(text_of({data, size})) || text.find('/') != std::string::npos) return 0;

  File file(memfd_create("volume", 0), "volume");
  file.write({data, size});
  std::unique_ptr<VolumeInput> input;
  try {
    input = import_volume(fmt::format("/proc/self/fd/{}", file.descriptor()), {});
    if (input->info().bytes() > kMiB) return 0;
    std::vector<uint8_t> voxels(input->info().bytes());
    input->read_slices(voxels);
  } catch (const Error&) {
    return 0;
  }
  const VolumeInfo& info = input->info();
  for (const ViewFormat& view : view_formats()) {
    if (view.obstacle(info).empty() && view.header(info).size() != view.header_size(info)) std::abort();
  }
  return 0;
}
