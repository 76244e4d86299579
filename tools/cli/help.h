// What is made from the tables of commands: --help, the manual page and the completion scripts.
#pragma once

#include "tools/cli/command.h"

namespace bvpfs {

constexpr std::string_view kPurpose =
    "Shows Blocky Volume Packages (BVP), local or at a URL, as raw files with headers.";
constexpr std::string_view kConventions =
    "SOURCE is a SAF or ZIP archive, a folder with a manifest.json, or that file; as a path, or an http, "
    "https or s3 URL. A SIZE is typed as 512M, 2GiB, 1.5g or 25%. 'bvpfs COMMAND --help' lists a "
    "command's options, and 'bvpfs --version' prints the version.";

std::string program_help();
std::string command_help(const Command& command);

std::string manual_page();
std::string bash_completion();
std::string zsh_completion();

}  // namespace bvpfs
