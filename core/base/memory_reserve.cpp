#include "core/base/memory_reserve.h"

#include <sys/mman.h>

#include <atomic>
#include <chrono>
#include <new>
#include <thread>

#include "core/base/bytes.h"

namespace bvpfs {
namespace {

// Never touched, so it costs only what the limits that make allocations fail count: address space and commit.
constexpr size_t kReserveBytes = 16 * kMiB;

std::atomic<void*> reserve = nullptr;

// Returning makes `new` try again.
void on_refused_allocation() {
  if (detail::allocation_may_fail) throw std::bad_alloc();
  if (void* const held = reserve.exchange(nullptr)) {
    munmap(held, kReserveBytes);
  } else {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

bool hold_memory_reserve() {
  if (reserve.load(std::memory_order_relaxed)) return true;
  std::set_new_handler(on_refused_allocation);
  void* const mapped =
      mmap(nullptr, kReserveBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return false;
  if (void* none = nullptr; !reserve.compare_exchange_strong(none, mapped)) munmap(mapped, kReserveBytes);
  return true;
}

}  // namespace bvpfs
