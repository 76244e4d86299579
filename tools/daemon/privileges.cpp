#include "tools/daemon/privileges.h"

#include <grp.h>
#include <pwd.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <memory>

#include "core/base/error.h"
#include "core/base/text.h"
#include "tools/daemon/landlock.h"

namespace bvpfs {
namespace {

void drop_capabilities(bool reads_local_files) {
  using Capabilities = std::unique_ptr<std::remove_pointer_t<cap_t>, decltype(&cap_free)>;
  const auto has = [](cap_value_t capability) {
    cap_flag_value_t value = CAP_CLEAR;
    cap_get_flag(Capabilities(cap_get_proc(), cap_free).get(), capability, CAP_PERMITTED, &value);
    return value == CAP_SET;
  };
  // Containers often have only the wider of the two.
  const char* reading = has(CAP_DAC_READ_SEARCH) ? "cap_dac_read_search=ep"
                        : has(CAP_DAC_OVERRIDE)  ? "cap_dac_override=ep"
                                                 : "=";
  const Capabilities kept(cap_from_text(reads_local_files ? reading : "="), cap_free);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || cap_set_proc(kept.get()) != 0)
    fail_errno("dropping privileges");
}

void make_private_folder(const std::filesystem::path& path) {
  std::filesystem::path so_far;
  for (const std::filesystem::path& part : path) mkdir((so_far /= part).c_str(), 0700);
}

}  // namespace

uid_t user_id(const std::string& user) {
  if (const std::optional<uid_t> number = to_number<uid_t>(user)) return *number;
  const passwd* entry = getpwnam(user.c_str());
  if (!entry) fail(Cause::usage, "there is no user '{}'", user);
  return entry->pw_uid;
}

gid_t group_id(const std::string& name) {
  if (const std::optional<gid_t> number = to_number<gid_t>(name)) return *number;
  const group* entry = getgrnam(name.c_str());
  if (!entry) fail(Cause::usage, "there is no group '{}'", name);
  return entry->gr_gid;
}

void become(const std::string& user) {
  const passwd* entry = getpwuid(user_id(user));
  if (!entry) fail(Cause::usage, "there is no user '{}'", user);
  if (entry->pw_uid == geteuid()) return;
  if (geteuid() != 0) fail(Cause::denied, "only root may use run-as");
  const passwd account = *entry;
  const std::string name = account.pw_name;
  setenv("HOME", account.pw_dir, 1);
  unsetenv("XDG_CACHE_HOME");
  if (initgroups(name.c_str(), account.pw_gid) != 0 || setgid(account.pw_gid) != 0 ||
      setuid(account.pw_uid) != 0) {
    fail_errno("becoming " + user);
  }
}

void ensure_home() {
  if (std::getenv("HOME")) return;
  if (const passwd* account = getpwuid(getuid())) setenv("HOME", account->pw_dir, 1);
}

void confine(const Confinement& confinement) {
  // Landlock can only allow what exists. Whoever goes on to use these reports any failure.
  if (confinement.is_folder_named) make_private_folder(confinement.own_folder);
  mknod(confinement.own_file.c_str(), S_IFREG | 0666, 0);
  drop_capabilities(confinement.reads_local_files);
  make_private_folder(confinement.own_folder);

  const char* temporary = std::getenv("TMPDIR");
  write_only_to({confinement.own_folder, confinement.own_file,
                 temporary && *temporary ? temporary : "/var/tmp", "/dev/null"});
}

}  // namespace bvpfs
