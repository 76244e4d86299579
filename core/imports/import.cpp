#include "core/imports/import.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/imports/encodings.h"
#include "core/imports/importers.h"

namespace bvpfs {
namespace {

constexpr size_t kStartBytes = 4 * kKiB;

File standard_input() {
  return {dup(STDIN_FILENO), "standard input"};
}

StoredVolume import_any(File file, const ImportOptions& options, InputFiles& inputs) {
  const std::string path = file.name();
  const struct stat status = file.status();
  if (S_ISDIR(status.st_mode)) return import_tiff_folder(path, inputs);
  // Voxels can look like any header, so a description that fits the file wins.
  if (!S_ISREG(status.st_mode) || fits_raw(path, options, status.st_size)) {
    return import_raw(std::move(file), options);
  }

  const std::string start = unpacked_source(path)->read_text(kStartBytes);
  const std::string name = lower_case(path);
  if (is_nifti(start)) return import_nifti(path, inputs);
  if (is_minc1(start)) return import_minc1(path);
  if (is_numpy(start)) return import_numpy(path, options);
  if (is_mrc(start)) return import_mrc(path, options);
  if (is_gzip(file_source(path)->read_text(kStartBytes))) {
    if (is_nrrd(start) || is_minc2(start) || is_tiff(start) || is_metaimage(start)) {
      fail(Cause::invalid, "this format cannot be read through gzip; run gunzip on the file first");
    }
    return import_raw(std::move(file), options);
  }
  if (is_nrrd(start)) return import_nrrd(path, inputs);
  if (is_minc2(start)) return import_minc2(path);
  if (is_tiff(start)) return import_tiff(path);
  if (is_metaimage(start)) return import_metaimage(path, inputs);

  if (name.ends_with(".nhdr") || name.ends_with(".mhd")) {
    lines_of(start);  // names the cause if it is UTF-16
    fail(Cause::invalid, "not a header: NRRD starts with a line such as NRRD0004, and MetaImage has NDims");
  }
  // MRC files from before 2000 have no signature.
  if (name.ends_with(".mrc") || name.ends_with(".rec")) return import_mrc(path, options);
  if (name.ends_with(".img") && !options.dimensions)
    fail(Cause::usage, "give the .hdr file of a NIfTI pair, or --dims and --type for raw voxels");
  return import_raw(std::move(file), options);
}

}  // namespace

std::unique_ptr<VolumeInput> import_volume(const std::string& path, const ImportOptions& options,
                                           InputFiles& inputs) {
  const bool piped = path == "-";
  piped ? inputs.add_nameless(standard_input()) : inputs.add(path);
  File file = piped ? standard_input() : File::open(path, O_RDONLY);
  const std::string place = file.name();
  return at_place(place, [&] {
    StoredVolume volume =
        piped ? import_raw(std::move(file), options) : import_any(std::move(file), options, inputs);
    if (options.spacing) {
      volume.info.geometry.spacing = *options.spacing;
      volume.info.geometry.spacing_known = true;
    }
    return as_input(std::move(volume), place);
  });
}

}  // namespace bvpfs
