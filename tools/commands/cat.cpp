#include <fcntl.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/select/convert.h"
#include "tools/cli/session.h"

namespace bvpfs {
namespace {

void run(const Arguments& arguments) {
  const std::optional<VoxelType> target = arguments.value("as", parse_type);
  Session session(session_options_from(arguments));
  const Selection selection = select(session.open(arguments.operands[0]), arguments);
  const Format& format = selection.volume->info().format;
  if (target && !format.type) {
    fail(Cause::invalid, "--as cannot convert {} voxels{}", to_string(format),
         format.family == "mono" ? "; --type says what they are" : "");
  }
  if (target && target->components != 1 && target->components != format.type->components) {
    fail(Cause::invalid, "--as {} does not have the components of {}", to_string(*target), to_string(format));
  }
  if (isatty(STDOUT_FILENO))
    fail(Cause::usage, "cat writes binary voxels; redirect them to a file or a pipe");
  fcntl(STDOUT_FILENO, F_SETPIPE_SZ, static_cast<int>(kMiB));  // if it is a pipe: fewer turns with its reader

  std::vector<uint8_t> converted;
  const auto write = [&](std::span<const Bytes> parts) {
    if (!target || target->scalar == format.type->scalar) return standard_output().write(parts);
    size_t used = 0;
    for (const Bytes part : parts) {
      const size_t size = part.size() / size_of(format.type->scalar) * size_of(target->scalar);
      converted.resize(std::max(converted.size(), used + size));
      convert_values(format.type->scalar, target->scalar, part, MutableBytes(converted).subspan(used, size));
      used += size;
    }
    standard_output().write(Bytes(converted).first(used));
  };
  for (const Box& box : selection.boxes) session.reader().stream_parts(*selection.volume, box, write);
}

}  // namespace

Command cat_command() {
  return {
      "cat",
      "SOURCE",
      1,
      1,
      "Write a volume, or a part of one, to standard output.",
      "The voxels come as in volume.raw: little-endian, x fastest, components interleaved, with no header.",
      selection_options() +
          Options{{"as", "TYPE", "Convert the stored values; one that does not fit is an error."}} +
          source_options(),
      {{"One slice, as floats", "bvpfs cat head.bvp --region :,:,40:41 --as float32 > slice.raw"},
       {"A coarse level of one modality", "bvpfs cat head.bvp --modality ct --level 2 > small.raw"}},
      run};
}

}  // namespace bvpfs
