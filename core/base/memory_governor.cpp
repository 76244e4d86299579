#include "core/base/memory_governor.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

constexpr uint64_t kSmallestBudget = 4 * kMiB;

std::string contents_if_any(const std::string& path) {
  try {
    return access(path.c_str(), R_OK) == 0 ? read_file(path, kMiB) : "";
  } catch (const Error&) {
    return "";
  }
}

// The number after `key` in lines such as "MemTotal:  16384 kB".
std::optional<uint64_t> value_of(std::string_view text, std::string_view key) {
  for (const std::string_view line : lines_of(text)) {
    if (line.starts_with(key)) return to_number<uint64_t>(split(trimmed(line.substr(key.size())), " ")[0]);
  }
  return std::nullopt;
}

struct CgroupFiles {
  const char* mount;
  const char* limits[2];  // or null
  const char* usage;
  const char* cache_keys[2];
};
// A group may use any amount over version 1's soft limit, which only says whom to reclaim from first. Over
// version 2's memory.high it is throttled.
constexpr CgroupFiles kVersion1{"/sys/fs/cgroup/memory",
                                {"memory.limit_in_bytes"},
                                "memory.usage_in_bytes",
                                {"total_inactive_file ", "total_active_file "}};
constexpr CgroupFiles kVersion2{
    "/sys/fs/cgroup", {"memory.max", "memory.high"}, "memory.current", {"inactive_file ", "active_file "}};

// In a container the group's own path may not exist, and its limit is at the mount's top.
void apply_cgroup(const std::string& root, const CgroupFiles& files, std::string_view group,
                  SystemMemory& memory) {
  const uint64_t machine = memory.total;
  for (bool has_parent = true; has_parent; group = group.substr(0, group.rfind('/'))) {
    has_parent = group.find('/') != std::string_view::npos;
    const auto file = [&](const char* name) {
      return contents_if_any(fmt::format("{}{}{}/{}", root, files.mount, group, name));
    };
    uint64_t limit = machine;
    for (const char* name : files.limits) {
      if (name) limit = std::min(limit, value_of(file(name), "").value_or(machine));
    }
    if (limit >= machine) continue;

    uint64_t used = value_of(file(files.usage), "").value_or(0);
    const std::string details = file("memory.stat");
    for (const char* key : files.cache_keys) used -= std::min(used, value_of(details, key).value_or(0));
    memory.total = std::min(memory.total, limit);
    memory.available = std::min(memory.available, limit - std::min(limit, used));
  }
}

}  // namespace

SystemMemory system_memory(const std::string& root) {
  const std::string meminfo = read_file(root + "/proc/meminfo", kMiB);
  SystemMemory memory{value_of(meminfo, "MemTotal:").value_or(0) * kKiB,
                      value_of(meminfo, "MemAvailable:").value_or(0) * kKiB};

  const std::string groups = contents_if_any(root + "/proc/self/cgroup");
  for (const std::string_view line : lines_of(groups)) {
    const std::vector<std::string_view> fields = split(line, ":");
    if (fields.size() < 3) continue;
    const std::string_view group = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (fields[1].empty()) apply_cgroup(root, kVersion2, group, memory);
    if (fields[1].find("memory") != std::string_view::npos) apply_cgroup(root, kVersion1, group, memory);
  }

  // Stacks, libraries and malloc's arenas take address space too.
  rlimit addresses{};
  if (getrlimit(RLIMIT_AS, &addresses) == 0)
    memory.total = std::min<uint64_t>(memory.total, addresses.rlim_cur / 2);
  memory.available = std::min(memory.available, memory.total);
  return memory;
}

// The kernel keeps what we serve as well, and the program that reads it needs memory of its own.
uint64_t default_budget(const SystemMemory& memory) {
  return std::max(memory.available / 4, kSmallestBudget);
}

uint64_t affordable_budget(uint64_t configured, uint64_t held, const SystemMemory& memory) {
  const uint64_t reserve = std::min(memory.total / 8, 2 * kGiB);
  const uint64_t within_reach = held + memory.available;
  return std::min(configured, std::max(within_reach - std::min(within_reach, reserve), kSmallestBudget));
}

MemoryGovernor::MemoryGovernor(MemoryPool& pool)
    : thread_([&pool, configured = pool.limit()](const std::stop_token& stop) {
        const NoFailAllocations no_fail;
        std::mutex mutex;
        std::condition_variable_any never;
        std::unique_lock lock(mutex);
        while (!never.wait_for(lock, stop, std::chrono::milliseconds(500),
                               [&] { return stop.stop_requested(); })) {
          try {
            pool.set_limit(affordable_budget(configured, pool.used(), system_memory()));
          } catch (const Error&) {
            // Out of descriptors, most likely. The limit stays until the next look.
          }
        }
      }) {}

}  // namespace bvpfs
