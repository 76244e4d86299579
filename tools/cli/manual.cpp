#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>

#include "tools/cli/help.h"

namespace bvpfs {
namespace {

constexpr std::string_view kLastSections = R"(.SH FSTAB
.B mount \-t bvpfs
and lines of
.BR fstab (5)
take every option of
.B bvpfs mount
without its leading dashes, with \- and _ alike:
.PP
.EX
/srv/volumes  /mnt/volumes  bvpfs  allow_other,nofail  0 0
.EE
.SH FILES
.TP
.IR /etc/bvpfs/ NAME .conf ", " \(ti/.config/bvpfs/ NAME .conf
The mount that the system's or the user's unit
.BI bvpfs@ NAME
makes. Each line is
.IB name " = " value\fR,
where the name is
.BR source ,
.B mountpoint
or an option of
.BR "bvpfs mount" .
.SH EXIT STATUS
0 for success, 1 for failure, 2 for wrong usage.
.SH SEE ALSO
.BR fusermount3 (1),
.BR mount (8),
.BR systemd.automount (5),
and the pages in
.IR share/doc/bvpfs .
)";

// As text that can be copied from the page, and that no request can hide in.
std::string roff(std::string_view text) {
  std::string result(text);
  constexpr std::pair<const char*, const char*> kEscapes[] = {{"\\", "\\e"},   {"-", "\\-"},   {"'", "\\(aq"},
                                                              {"\"", "\\(dq"}, {"~", "\\(ti"}, {"^", "\\(ha"},
                                                              {"`", "\\(ga"}};
  for (const auto& [plain, escaped] : kEscapes) boost::replace_all(result, plain, escaped);
  return result.starts_with('.') ? "\\&" + result : result;
}

std::string section_of(const Command& command) {
  std::string text =
      fmt::format(".SS bvpfs {} {}\n{}\n", command.name, roff(command.operands), roff(command.summary));
  if (!command.description.empty()) text += ".PP\n" + roff(command.description) + "\n";
  for (const Option& option : command.options) {
    text += fmt::format(".TP\n{}\\fB\\-\\-{}\\fR \\fI{}\\fR\n{}\n",
                        option.letter ? fmt::format("\\fB\\-{}\\fR, ", option.letter) : "", roff(option.name),
                        roff(option.value), roff(option.help));
  }
  for (const Example& example : command.examples) {
    text +=
        fmt::format(".PP\n{}:\n.RS 4\n\\fB{}\\fR\n.RE\n", roff(example.purpose), roff(example.command_line));
  }
  return text;
}

}  // namespace

std::string manual_page() {
  std::string text = fmt::format(R"(.TH BVPFS 1 "" "bvpfs {}" "User Commands"
.nh
.ad l
.SH NAME
bvpfs, mount.bvpfs \- show Blocky Volume Packages as raw files
.SH SYNOPSIS
.B bvpfs
.IR COMMAND " [" ARGUMENT "]... [" OPTION ]...
.SH DESCRIPTION
{}
.PP
{}
.SH COMMANDS
)",
                                 BVPFS_VERSION, roff(kPurpose), roff(kConventions));
  for (const Command& command : visible_commands()) text += section_of(command);
  return text += kLastSections;
}

}  // namespace bvpfs
