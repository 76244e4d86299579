#include "tools/daemon/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/file.h"

namespace bvpfs {
namespace {

// The kernel that we run on may be newer than the headers that we are built with.
constexpr uint64_t kTruncate = 1 << 14;  // from version 3, in Linux 6.2
constexpr uint64_t kSignals = 1 << 1;    // from version 6, in Linux 6.12
struct Ruleset {
  uint64_t files = 0;
  uint64_t network = 0;
  uint64_t scopes = 0;
};

constexpr uint64_t kOnFiles = LANDLOCK_ACCESS_FS_WRITE_FILE | kTruncate;
constexpr uint64_t kInFolders = kOnFiles | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR |
                                LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR;
constexpr uint64_t kNowhere = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR |
                              LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_MAKE_SOCK |
                              LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM;

}  // namespace

void write_only_to(const std::vector<std::string>& places) {
  const long version = syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 1) return;
  const Ruleset handled{.files = (kInFolders | kNowhere) & ~(version < 3 ? kTruncate : 0),
                        .scopes = version < 6 ? 0 : kSignals};
  const File rules(static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)),
                   "Landlock");
  if (rules.descriptor() < 0) fail_errno("Landlock");

  for (const std::string& path : places) {
    const File place(open(path.c_str(), O_PATH | O_CLOEXEC), path);
    if (place.descriptor() < 0) continue;
    const landlock_path_beneath_attr rule{
        .allowed_access = handled.files & (S_ISDIR(place.status().st_mode) ? kInFolders : kOnFiles),
        .parent_fd = place.descriptor()};
    // A pipe takes no rule, and needs none.
    if (syscall(SYS_landlock_add_rule, rules.descriptor(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0 &&
        errno != EBADFD) {
      fail_errno("Landlock: " + path);
    }
  }
  if (syscall(SYS_landlock_restrict_self, rules.descriptor(), 0) != 0) fail_errno("Landlock");
}

}  // namespace bvpfs
