// NumPy: .npy files. An array is indexed [frame, z, y, x, component].
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/imports/encodings.h"
#include "core/imports/importers.h"
#include "core/views/file_layouts.h"

namespace bvpfs {
namespace {

// The value of `key` in a Python dictionary, without its quotes or brackets.
std::string_view entry(std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  const std::string_view rest = colon == std::string_view::npos ? "" : trimmed(dictionary.substr(colon + 1));
  if (rest.empty()) fail(Cause::invalid, "the NumPy header has no '{}'", key);
  if (rest[0] == '[') fail(Cause::invalid, "an array of records is not a volume");
  const size_t opener = std::string_view("'\"(").find(rest[0]);
  if (opener == std::string_view::npos) return split(rest, ",}")[0];
  return rest.substr(1, rest.find("'\")"[opener], 1) - 1);
}

// The axes in the order of the array's indices.
std::vector<StoredAxis> axes_of(std::string_view shape, const ImportOptions& options) {
  std::vector<uint64_t> sizes;
  for (const std::string_view part : split(shape, ",L")) {  // Python 2 wrote "3L"
    if (!part.empty()) sizes.push_back(to_number<uint64_t>(part).value_or(0));
  }
  if (sizes.size() < 2 || sizes.size() > 5)
    fail(Cause::invalid, "the shape ({:.80}) is not that of a volume", shape);

  bool has_components = sizes.size() == 5;
  if (sizes.size() == 4) {
    has_components = options.type ? options.type->components > 1 : !options.frames && sizes.back() <= 4;
    if (has_components ? options.type && options.type->components != sizes.back()
                       : options.frames && options.frames != sizes.front()) {
      fail(Cause::usage,
           "the shape ({}) does not have the frames first or the components last that were given", shape);
    }
  }
  std::vector<StoredAxis> axes;
  for (size_t index = 0; index < sizes.size(); ++index) {
    axes.push_back({kRawOrder[sizes.size() - index - (has_components ? 1 : 0)], sizes[index]});
  }
  return axes;
}

}  // namespace

bool is_numpy(std::string_view start) {
  return start.starts_with(kNumpyMagic);
}

StoredVolume import_numpy(const std::string& path, const ImportOptions& options) {
  StoredVolume volume{.data = unpacked_source(path)};
  uint8_t start[12] = {};
  volume.data->read_exactly({start, 10});
  if (start[6] > 1) volume.data->read_exactly({start + 10, 2});  // later versions have a longer length
  const auto length = load<uint32_t>(start + 8);
  if (start[6] > 3 || length > kMiB)
    fail(Cause::invalid, "the NumPy header is damaged or of an unknown version");
  const std::string dictionary = volume.data->read_text(length);
  if (dictionary.size() < length) fail_truncated();

  const std::string_view type = entry(dictionary, "descr");
  const std::string_view code = type.substr(type.empty() ? 0 : 1);
  std::optional<Scalar> scalar;
  if (!code.empty()) scalar = scalar_of(code[0], to_number<uint64_t>(code.substr(1)).value_or(0));
  if (code == "b1") scalar = Scalar::uint8;
  if (code == "f2") scalar = Scalar::float32;
  if (!scalar) fail(Cause::invalid, "values of the NumPy type '{:.40}' cannot be kept", type);

  std::vector<StoredAxis> axes = axes_of(entry(dictionary, "shape"), options);
  if (entry(dictionary, "fortran_order") != "True") std::reverse(axes.begin(), axes.end());
  set_axes(volume, *scalar, axes);
  if (code == "f2") {
    volume.data = widened_halves(std::move(volume.data), type[0] == '>', volume.info.bytes());
  } else {
    volume.big_endian = type[0] == '>';
  }
  return volume;
}

}  // namespace bvpfs
