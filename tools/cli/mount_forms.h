// The other forms of a mount's options: the -o lists of mount(8) and fstab, and config files.
#pragma once

#include "tools/cli/command.h"

namespace bvpfs {

// Replaces each -o list and each config file, in place, by the options of `known` that it names, where '_'
// and '-' are alike. Drops the items that are meant for mount(8) or systemd.
Arguments expanded(const Arguments& typed, const Options& known);

// What `typed` means in a file in `folder`: "~/" is the home folder, and a URL stays as it is.
std::string path_in(const std::string& folder, std::string_view typed);

// Turns the arguments that mount(8) gives to mount.bvpfs into ours.
std::vector<std::string> from_mount_helper_call(const std::vector<std::string>& words);

}  // namespace bvpfs
