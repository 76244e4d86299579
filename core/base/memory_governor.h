// Keeps the memory budget within what the system, or the container, can spare.
#pragma once

#include <string>
#include <thread>

#include "core/base/memory_pool.h"

namespace bvpfs {

struct SystemMemory {
  uint64_t total = 0;
  uint64_t available = 0;  // without swapping; page cache that can be dropped counts as available
};

// The tightest of the machine's memory, the limits of this process's cgroups (v1 and v2) and their ancestors,
// and its address-space limit. `root` stands in front of /proc and /sys.
SystemMemory system_memory(const std::string& root = "");

// The budget when the user names none.
uint64_t default_budget(const SystemMemory& memory);

// What a pool that may use `configured` and holds `held` should be limited to now.
uint64_t affordable_budget(uint64_t configured, uint64_t held, const SystemMemory& memory);

// Lowers a pool's limit while memory is short, and restores it afterwards.
class MemoryGovernor {
 public:
  explicit MemoryGovernor(MemoryPool& pool);

 private:
  std::jthread thread_;
};

}  // namespace bvpfs
