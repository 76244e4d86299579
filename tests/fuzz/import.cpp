// Any file is imported or refused, and what is imported can be shown in every view that claims so.
#include "core/imports/import.h"

#include <sys/mman.h>

#include <cstdlib>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/text.h"
#include "core/imports/importers.h"
#include "core/views/view.h"

namespace {

// Even a plain name is too much: beside the input lie this process's other descriptors.
bool may_name_files(std::string_view text) {
  constexpr std::string_view kAttached = "datafile = local\n";
  for (size_t at = text.find("datafile"); at != text.npos; at = text.find("datafile", at + 1)) {
    if (!text.substr(at).starts_with(kAttached)) return true;
  }
  return text.find("data file") != text.npos;
}

}  // namespace

// libteem loses a few bytes when it refuses a header, which ends the command anyway.
extern "C" const char* __lsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
  return "leak:airArrayNew";
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bvpfs;
  // libhdf5 has its own fuzzers, and a header that names other files would make this one read outside its
  // input.
  if (is_minc2(text_of({data, size})) || may_name_files(lower_case(text_of({data, size})))) return 0;

  File file(memfd_create("volume", 0), "volume");
  file.write({data, size});
  InputFiles inputs;
  std::unique_ptr<VolumeInput> input;
  try {
    input = import_volume(fmt::format("/proc/self/fd/{}", file.descriptor()), {}, inputs);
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
