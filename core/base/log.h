// Messages for people: standard error, or syslog in a daemon. Thread-safe.
#pragma once

#include <string_view>

namespace bvpfs {

enum class Severity { error, warning, notice };

// Writes one line. Control characters are replaced, since messages quote untrusted text.
void log(Severity severity, std::string_view message);

// Sends all later messages to syslog.
void log_to_syslog();

}  // namespace bvpfs
