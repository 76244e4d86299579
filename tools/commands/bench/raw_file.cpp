// Telling a raw file from a SOURCE, and learning its shape.
#include <fcntl.h>

#include <filesystem>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/imports/import.h"
#include "core/sources/probe.h"
#include "tools/commands/bench/target.h"

namespace bvpfs::bench {
namespace {

namespace fs = std::filesystem;

std::optional<std::string> statistics_above(const fs::path& file) {
  for (fs::path folder = fs::canonical(file); folder.has_relative_path();) {
    folder = folder.parent_path();
    std::error_code absent;
    if (fs::exists(folder / ".bvpfs/stats.json", absent)) return folder / ".bvpfs/stats.json";
  }
  return std::nullopt;
}

Shape shape_in(const std::string& path, const ImportOptions& options) {
  InputFiles inputs;
  const VolumeInfo info = import_volume(path, options, inputs)->info();
  const Vec3 frame = info.elements();
  return {{frame[0], frame[1], frame[2] * info.frames}, info.format.element_bytes};
}

fs::path data_file_of(const fs::path& header) {
  const std::string text = read_file(header, 64 * kMiB);
  for (const std::string_view line : lines_of(text)) {
    const std::string field = lower_case(line.substr(0, line.find(':') + 1));
    if (field == "data file:" || field == "datafile:")
      return header.parent_path() / trimmed(line.substr(field.size()));
  }
  fail(Cause::invalid, "{}: the header names no data file", header.string());
}

// The user's word goes first, then a header beside the file, then the file's name.
Shape shape_of(const fs::path& file, const Arguments& arguments) {
  const ImportOptions options{.dimensions = arguments.value("dims", parse_extents),
                              .type = arguments.value("type", parse_type)};
  if (options.dimensions && options.type) return {*options.dimensions, options.type->bytes()};
  const fs::path header = fs::path(file).replace_extension(".nhdr");
  if (!options.dimensions && fs::exists(header)) return shape_in(header, {});
  return shape_in(file, options);
}

}  // namespace

std::optional<RawFile> find_raw_file(const std::string& operand, const Arguments& arguments,
                                     bool needs_shape) {
  std::error_code absent;  // a URL, or something for a Session to report
  const std::string extension = lower_case(fs::path(operand).extension().string());
  if (!fs::is_regular_file(operand, absent) || extension == ".json") return std::nullopt;

  RawFile raw{extension == ".nhdr" ? data_file_of(operand).string() : operand};
  const auto bytes = static_cast<uint64_t>(File::open(raw.path, O_RDONLY).status().st_size);
  raw.statistics_path = statistics_above(raw.path);
  // A look at the first bytes would warm the caches behind a mount, and show in its trace.
  if (!raw.statistics_path && extension != ".raw" && is_archive(probe_path(operand))) return std::nullopt;
  if (bytes == 0) fail(Cause::invalid, "{} is empty", raw.path);

  raw.shape = {{bytes, 1, 1}, 1};
  if (extension == ".nhdr") {
    raw.shape = shape_in(operand, {});
  } else if (needs_shape || arguments.has("dims")) {
    raw.shape = shape_of(operand, arguments);
  }

  uint64_t left = bytes;  // by division, since the product of typed numbers may overflow
  for (const uint64_t factor :
       {raw.shape.size[0], raw.shape.size[1], raw.shape.size[2], raw.shape.voxel_bytes}) {
    left = factor != 0 && left % factor == 0 ? left / factor : 0;
  }
  if (left != 1) {
    fail(Cause::invalid, "{} has {} bytes, which is not {} voxels of {} bytes with no header or compression",
         raw.path, bytes, to_string(raw.shape.size), raw.shape.voxel_bytes);
  }
  return raw;
}

}  // namespace bvpfs::bench
