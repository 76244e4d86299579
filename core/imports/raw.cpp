// Voxels with no header, described by options or by a name such as lobster_301x324x56_5x5x7_uint8.raw.
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/imports/encodings.h"
#include "core/imports/importers.h"

namespace bvpfs {
namespace {

// `options`, with what they leave open taken from the file's name.
ImportOptions completed(ImportOptions options, const std::string& path) {
  std::string name = lower_case(path.substr(path.rfind('/') + 1));
  for (size_t at = 0; at + 1 < name.size(); ++at) {
    const bool decimal_point =
        at > 0 && to_number<int>(name.substr(at - 1, 1)) && to_number<int>(name.substr(at + 1, 1));
    if (name[at] == '.' && !decimal_point) name[at] = '_';
  }
  ImportOptions named;
  for (const std::string_view word : split(name, "_- ")) {
    if (!named.type) named.type = parse_voxel_type(word);
    if (!named.dimensions) {
      named.dimensions = to_triple<uint64_t>(word, "x");
    } else if (!named.spacing) {
      named.spacing = to_triple<double>(word, "x");
    }
  }
  if (!options.dimensions) options.dimensions = named.dimensions;
  if (!options.type) options.type = named.type;
  if (!options.spacing) options.spacing = named.spacing;
  return options;
}

// Requires dimensions and a type.
VolumeInfo info_of(const ImportOptions& options) {
  VolumeInfo info;
  info.dimensions = *options.dimensions;
  info.frames = options.frames.value_or(1);
  info.format = Format::mono(*options.type);
  if (options.spacing) info.geometry = {*options.spacing, true};
  return info;
}

}  // namespace

bool fits_raw(const std::string& path, const ImportOptions& options, uint64_t file_bytes) {
  const ImportOptions all = completed(options, path);
  return all.dimensions && all.type && file_bytes >= all.offset &&
         info_of(all).bytes() == file_bytes - all.offset;
}

StoredVolume import_raw(File file, const ImportOptions& options) {
  const std::string path = file.name();
  const struct stat status = file.status();
  const ImportOptions all = completed(options, path);
  if (!all.dimensions) {
    fail(Cause::usage, "{}; for raw voxels give --dims XxYxZ and --type",
         S_ISREG(status.st_mode) ? "not a NRRD, MetaImage, NIfTI, MINC, MRC, NumPy or TIFF file"
                                 : "a pipe is read as raw voxels, and other formats need a file");
  }
  if (!all.type) fail(Cause::usage, "give the type of the raw voxels with --type, such as --type uint16");

  StoredVolume volume{.info = info_of(all), .big_endian = all.big_endian, .ends_with_data = true};
  const uint64_t bytes = checked_bytes(volume.info);
  if (lower_case(path).ends_with(".gz") && !fits_raw(path, options, status.st_size)) {
    volume.data = inflated(file_source(std::move(file)));
    volume.data->skip(all.offset);
    return volume;
  }
  volume.data = file_source(std::move(file), all.offset);
  if (S_ISREG(status.st_mode) && volume.data->max_left() != bytes) {
    fail(Cause::invalid, "has {} bytes{}, but {}{} {} takes {}; check --dims, --type and --offset",
         volume.data->max_left(), all.offset > 0 ? " after the offset" : "",
         all.frames > 1 ? fmt::format("{} frames of ", *all.frames) : "", to_string(*all.dimensions),
         to_string(*all.type), bytes);
  }
  return volume;
}

}  // namespace bvpfs
