#include "tools/privileges.h"

#include <grp.h>
#include <pwd.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <memory>

#include "core/error.h"
#include "core/text.h"

namespace bvpfs {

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
  const passwd account = *entry;
  const std::string name = account.pw_name;
  setenv("HOME", account.pw_dir, 1);
  unsetenv("XDG_CACHE_HOME");
  if (initgroups(name.c_str(), account.pw_gid) != 0 || setgid(account.pw_gid) != 0 ||
      setuid(account.pw_uid) != 0) {
    fail_errno("becoming " + user);
  }
}

void drop_capabilities(bool reads_local_files) {
  using Capabilities = std::unique_ptr<std::remove_pointer_t<cap_t>, decltype(&cap_free)>;
  cap_flag_value_t may_read_all = CAP_CLEAR;
  cap_get_flag(Capabilities(cap_get_proc(), cap_free).get(), CAP_DAC_READ_SEARCH, CAP_PERMITTED,
               &may_read_all);
  cap_flag_value_t may_override = CAP_CLEAR;
  cap_get_flag(Capabilities(cap_get_proc(), cap_free).get(), CAP_DAC_OVERRIDE, CAP_PERMITTED, &may_override);
  // Containers often have only the wider of the two.
  const char* reading = may_read_all ? "cap_dac_read_search=ep" : may_override ? "cap_dac_override=ep" : "=";
  const Capabilities kept(cap_from_text(reads_local_files ? reading : "="), cap_free);
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || cap_set_proc(kept.get()) != 0)
    fail_errno("dropping privileges");
}

}  // namespace bvpfs
