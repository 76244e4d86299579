// What happens when the system refuses memory.
//
// Buffers for data may fail, and the read then gets an error. The small allocations that keep track of a read
// may not: half of such a change cannot be undone, and would leave a reader with no answer. So, like the
// kernel's __GFP_NOFAIL, they draw on a reserve and then wait, and no new read starts until it is back.
#pragma once

#include <utility>

namespace bvpfs {

namespace detail {
inline thread_local bool allocation_may_fail = true;
}

// For as long as it lives, says whether `new` on this thread may throw. Outside any scope it may.
template <bool kMayFail>
class AllocationScope {
 public:
  AllocationScope() : outer_(std::exchange(detail::allocation_may_fail, kMayFail)) {}
  AllocationScope(const AllocationScope&) = delete;
  ~AllocationScope() { detail::allocation_may_fail = outer_; }

 private:
  const bool outer_;
};

using NoFailAllocations = AllocationScope<false>;
using FallibleAllocations = AllocationScope<true>;

// Sets the reserve aside if it is not, and returns whether it now is. Cheap when it is. Thread-safe.
bool hold_memory_reserve();

}  // namespace bvpfs
