// The -o form of options, in which mount(8) and fstab give them.
#pragma once

#include "tools/command.h"

namespace bvpfs {

// Turns each item of each -o list into the option of `known` with that name, where '_' and '-' are alike.
// Drops the items that are meant for mount(8) or systemd.
Arguments with_option_lists_expanded(Arguments arguments, const Options& known);

// Turns the arguments that mount(8) gives to mount.bvpfs into ours.
std::vector<std::string> from_mount_helper_call(const std::vector<std::string>& words);

}  // namespace bvpfs
