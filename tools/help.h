// The text of --help.
#pragma once

#include "tools/command.h"

namespace bvpfs {

std::string program_help();
std::string command_help(const Command& command);

}  // namespace bvpfs
