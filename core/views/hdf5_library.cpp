#include "core/views/hdf5_library.h"

#include "core/base/error.h"
#include "core/base/text.h"

namespace bvpfs {

std::unique_lock<std::recursive_mutex> lock_hdf5() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  // After a damaged file, the library's exit handler complains on standard error.
  [[maybe_unused]] static const herr_t once = H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // a setting of each thread
  return lock;
}

void fail_hdf5() {
  std::string cause = "unknown error";
  const auto keep_deepest = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_deepest, &cause);
  H5Eclear2(H5E_DEFAULT);
  fail(Cause::invalid, "HDF5: {}", on_one_line(cause));
}

Hdf5Id::~Hdf5Id() {
  if (id_ == H5I_INVALID_HID) return;
  const auto lock = lock_hdf5();
  H5Idec_ref(id_);
}

}  // namespace bvpfs
