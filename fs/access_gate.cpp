#include "fs/access_gate.h"

#include <acl/libacl.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "core/base/file.h"
#include "core/sources/probe.h"

namespace bvpfs {
namespace {

// Who may read one file, or pass through one folder: its POSIX ACL, of which a plain mode is a special case.
class Permission {
 public:
  Permission(const File& file, const struct stat& status) : owner_(status.st_uid) {
    acl_t found = acl_get_file(fmt::format("/proc/self/fd/{}", file.descriptor()).c_str(), ACL_TYPE_ACCESS);
    if (!found && errno == ENOTSUP) found = acl_from_mode(status.st_mode);
    if (!found) fail_errno(file.name());
    const std::unique_ptr<std::remove_pointer_t<acl_t>, decltype(&acl_free)> acl(found, acl_free);
    acl_entry_t entry = nullptr;
    for (int which = ACL_FIRST_ENTRY; acl_get_entry(found, which, &entry) == 1; which = ACL_NEXT_ENTRY) {
      Entry& added = entries_.emplace_back(Entry{.id = status.st_gid});
      acl_permset_t permissions = nullptr;
      acl_get_tag_type(entry, &added.tag);
      acl_get_permset(entry, &permissions);
      added.allows = acl_get_perm(permissions, S_ISDIR(status.st_mode) ? ACL_EXECUTE : ACL_READ) == 1;
      if (added.tag != ACL_USER && added.tag != ACL_GROUP) continue;
      const std::unique_ptr<void, decltype(&acl_free)> id(acl_get_qualifier(entry), acl_free);
      if (!id) fail_errno(file.name());
      added.id = *static_cast<id_t*>(id.get());
    }
  }

  // The first class that the user is in decides, as acl(5) has it.
  bool allows(uid_t user, const std::vector<gid_t>& groups) const {
    const auto verdict = [&](auto applies) {
      std::optional<bool> result;
      for (const Entry& entry : entries_) {
        if (applies(entry)) result = result.value_or(false) || entry.allows;
      }
      return result;
    };
    const auto of_tag = [&](acl_tag_t tag) { return verdict([&](auto& entry) { return entry.tag == tag; }); };
    if (user == owner_) return of_tag(ACL_USER_OBJ).value_or(false);
    auto named = verdict([&](const Entry& entry) { return entry.tag == ACL_USER && entry.id == user; });
    if (!named) {
      named = verdict([&](const Entry& entry) {
        return (entry.tag == ACL_GROUP || entry.tag == ACL_GROUP_OBJ) &&
               std::ranges::count(groups, entry.id) > 0;
      });
    }
    return named ? *named && of_tag(ACL_MASK).value_or(true) : of_tag(ACL_OTHER).value_or(false);
  }

 private:
  struct Entry {
    acl_tag_t tag = 0;
    id_t id = 0;
    bool allows = false;
  };

  uid_t owner_;
  std::vector<Entry> entries_;
};

// All that stands between the root folder and a file.
struct Route {
  std::vector<Permission> permissions;
  struct stat end {};

  // Absent if the path leads nowhere, or through a link. Each step holds on to the last, so none can be
  // swapped.
  static std::optional<Route> to(const std::filesystem::path& real_path) try {
    Route route;
    File place;
    for (const std::filesystem::path& part : real_path) {
      place = File(openat(place.descriptor(), part.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC), real_path);
      route.end = place.status();
      if (S_ISLNK(route.end.st_mode)) return std::nullopt;
      route.permissions.emplace_back(place, route.end);
    }
    return route;
  } catch (const Error&) {
    return std::nullopt;
  }

  bool allows(uid_t user, const std::vector<gid_t>& groups) const {
    return std::ranges::all_of(permissions,
                               [&](const Permission& step) { return step.allows(user, groups); });
  }
};

std::optional<Route> route_to(const LocalPath& file) {
  std::optional<Route> route = Route::to(file.path);
  return route && file.version.is_same_file(route->end) ? route : std::nullopt;
}

}  // namespace

struct AccessGate::Bound {
  LocalPath file;
  Route route;  // as last seen, which still counts if the file is moved or deleted
};

AccessGate::AccessGate(std::string source) : source_(std::move(source)) {}

AccessGate::~AccessGate() = default;

void AccessGate::bind(const std::vector<LocalPath>& files) {
  std::vector<Bound> bound;
  for (const LocalPath& file : files) {
    std::optional<Route> route = route_to(file);
    if (!route) fail(Cause::stale, "{}: changed while it was being opened", source_);
    bound.push_back({file, std::move(*route)});
  }
  const Lock lock(mutex_);
  bound_ = std::move(bound);
}

bool AccessGate::admits(const Caller& caller) const {
  if (caller.uid == 0 || caller.uid == geteuid()) return true;
  const std::vector<gid_t> groups = caller.groups();
  const Lock lock(mutex_);
  if (bound_.empty()) {
    std::error_code error;
    std::filesystem::path path = source_;
    if (std::filesystem::exists(path / kManifestName, error)) path /= kManifestName;
    path = std::filesystem::canonical(path, error);
    const std::optional<Route> route = error ? std::nullopt : Route::to(path);
    return route && route->allows(caller.uid, groups);
  }
  return std::ranges::all_of(bound_, [&](Bound& each) {
    if (std::optional<Route> now = route_to(each.file)) each.route = std::move(*now);
    return each.route.allows(caller.uid, groups);
  });
}

}  // namespace bvpfs
