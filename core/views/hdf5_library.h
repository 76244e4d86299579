// Safe use of libhdf5, which need not be thread-safe and by default writes its errors to standard error.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <utility>

namespace bvpfs {

// Hold this around every call of the library. It is no Mutex, since an Hdf5Id may end with or without it
// held.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_hdf5();

// Throws the library's last error.
[[noreturn]] void fail_hdf5();

// Returns what a call returned, unless it failed.
template <class Result>
Result checked(Result result) {
  if (result < 0) fail_hdf5();
  return result;
}

// Owns an identifier of any kind.
class Hdf5Id {
 public:
  explicit Hdf5Id(hid_t id) : id_(checked(id)) {}
  Hdf5Id(Hdf5Id&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  ~Hdf5Id();

  operator hid_t() const { return id_; }
  // Closes it now, and throws if that fails.
  void close() { checked(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID))); }

 private:
  hid_t id_;
};

}  // namespace bvpfs
