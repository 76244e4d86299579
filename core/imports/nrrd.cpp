// NRRD. libteem parses and checks the fields; it would load the data whole, so that is streamed here.
#include <teem/nrrd.h>

#include <cmath>

#include "core/base/log.h"
#include "core/base/mutex.h"
#include "core/imports/encodings.h"
#include "core/imports/importers.h"
#include "core/imports/labels.h"
#include "core/imports/text_header.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

struct Header {
  std::unique_ptr<Nrrd, decltype(&nrrdNuke)> nrrd{nrrdNew(), nrrdNuke};
  std::unique_ptr<NrrdIoState, decltype(&nrrdIoStateNix)> io{nrrdIoStateNew(), nrrdIoStateNix};
  Fields keys;  // the "key:=value" lines
  std::string files;
};

// libteem reports a line for each function that failed, "[nrrd] function: cause", with the deepest last.
[[noreturn]] void fail_teem() {
  const std::unique_ptr<char, decltype(&free)> report(biffGetDone(NRRD), free);
  const std::vector<std::string_view> lines = split(trimmed(report.get()), "\n");
  const std::string_view cause = lines.back();
  fail(Cause::invalid, "the NRRD header is wrong: {:.200}", trimmed(cause.substr(cause.find(':') + 1)));
}

Header read_header(HeaderLines& lines) {
  Header header;
  std::string fields;
  const bool detached = lower_case(lines.path()).ends_with(".nhdr");
  // Key/value pairs and file names are kept from libteem, which would open the files.
  while (const std::optional<std::string> line = lines.next()) {
    // A blank line ends the header only where data follows it.
    if (line->empty() && !detached && header.files.empty() && !fields.empty()) break;
    if (line->empty() || line->starts_with('#')) continue;
    const size_t colon = line->find(':');
    const std::string key = lower_case(trimmed(line->substr(0, colon)));
    const std::string value(colon == std::string::npos ? "" : trimmed(line->substr(colon + 1)));
    const bool is_field = airEnumVal(nrrdField, key.c_str()) != nrrdField_unknown && !value.starts_with('=');
    if (const size_t pair = line->find(":="); !is_field && pair != std::string::npos) {
      header.keys.add(line->substr(0, pair), line->substr(pair + 2));
    } else if (key == "data file" || key == "datafile") {
      header.files = value;
      if (lower_case(split(value, " \t")[0]) == "list") break;
    } else {
      fields += (is_field ? key + ": " + value : *line) + "\n";
    }
  }

  if (detached && header.files.empty()) fail(Cause::invalid, "the header has no 'data file' line");

  static Mutex mutex;  // libteem keeps its errors in a global
  const Lock lock(mutex);
  nrrdStateVerboseIO = 0;
  header.io->skipData = AIR_TRUE;
  if (nrrdStringRead(header.nrrd.get(), fields.c_str(), header.io.get()) != 0) fail_teem();
  return header;
}

Scalar scalar_of_nrrd(const Nrrd& nrrd) {
  if (nrrd.type == nrrdTypeBlock) fail(Cause::invalid, "'type: block' does not say what a voxel is");
  const char kind = !nrrdTypeIsIntegral[nrrd.type] ? 'f' : nrrdTypeIsUnsigned[nrrd.type] ? 'u' : 'i';
  return *scalar_of(kind, nrrdTypeSize[nrrd.type]);
}

bool has_direction(const Nrrd& nrrd, const NrrdAxisInfo& axis) {
  return nrrd.spaceDim > 0 && !std::isnan(axis.spaceDirection[0]);
}

// What each axis of the file is. An axis outside space holds components if it comes first, and else frames.
std::vector<StoredAxis> axes_of(const Nrrd& nrrd) {
  const std::span<const NrrdAxisInfo> all(nrrd.axis, nrrd.dim);
  const bool oriented =
      std::any_of(all.begin(), all.end(), [&](const auto& axis) { return has_direction(nrrd, axis); });
  std::vector<StoredAxis> axes;
  size_t in_space = 0;
  for (const NrrdAxisInfo& axis : all) {
    bool spatial = axis.kind == nrrdKindUnknown || axis.kind == nrrdKindDomain || axis.kind == nrrdKindSpace;
    if (axis.kind == nrrdKindUnknown && axes.empty() && all.size() > 3) {
      // With no kinds, a short first axis without a spacing of its own is taken as components.
      spatial = !std::isnan(axis.spacing) || (std::isnan(all[1].spacing) && axis.size > 4 && all.size() == 4);
    }
    if (oriented) spatial = has_direction(nrrd, axis);

    const bool sequence =
        axis.kind == nrrdKindUnknown || axis.kind == nrrdKindList || nrrdKindIsDomain(axis.kind);
    Axis role = axis.kind == nrrdKindTime || (sequence && !axes.empty()) ? Axis::time : Axis::component;
    if (spatial && axis.kind != nrrdKindTime && in_space < 3) role = space_axis(in_space++);
    axes.push_back({role, axis.size});
  }
  return axes;
}

std::string_view or_empty(const char* text) {
  return text ? text : "";
}

// In LPS millimetres.
Real3 world_vector(const Nrrd& nrrd, const double* numbers) {
  const bool ras =
      nrrd.space == nrrdSpaceRightAnteriorSuperior || nrrd.space == nrrdSpaceRightAnteriorSuperiorTime;
  const bool las =
      nrrd.space == nrrdSpaceLeftAnteriorSuperior || nrrd.space == nrrdSpaceLeftAnteriorSuperiorTime;
  const Real3 signs{ras ? -1.0 : 1.0, ras || las ? -1.0 : 1.0, 1};
  Real3 vector{};
  for (size_t world = 0; world < std::min(nrrd.spaceDim, 3U); ++world) {
    vector[world] = numbers[world] * signs[world] * millimetres_in(or_empty(nrrd.spaceUnits[world])) + 0.0;
  }
  return vector;
}

// An axis with no direction may still have a spacing, or a first and a last position.
void read_plain_axis(const NrrdAxisInfo& axis, int index, Geometry& geometry) {
  const double half = axis.center == nrrdCenterNode ? 0 : 0.5;
  const double spacing = std::isnan(axis.spacing)
                             ? (axis.max - axis.min) / (static_cast<double>(axis.size) - 1 + 2 * half)
                             : axis.spacing;
  if (!std::isfinite(spacing)) return;
  const double millimetres = millimetres_in(or_empty(axis.units));
  Real3 step{};
  step[index] = spacing * millimetres;
  set_step(geometry, index, step);
  if (!std::isnan(axis.min)) geometry.origin[index] = (axis.min + half * spacing) * millimetres;
}

void read_geometry(const Nrrd& nrrd, const std::vector<StoredAxis>& axes, VolumeInfo& info) {
  if (nrrd.spaceDim > 4) fail(Cause::invalid, "its world has {} dimensions", nrrd.spaceDim);
  for (size_t stored = 0; stored < axes.size(); ++stored) {
    const NrrdAxisInfo& axis = nrrd.axis[stored];
    const bool directed = has_direction(nrrd, axis);
    const double in_time = directed && nrrd.spaceDim == 4 ? axis.spaceDirection[3] : 0;
    if (axes[stored].axis == Axis::time) {
      if (directed && world_vector(nrrd, axis.spaceDirection) != Real3{})
        fail(Cause::invalid, "its frames move through space");
      const std::string_view unit = or_empty(directed ? nrrd.spaceUnits[3] : axis.units);
      const std::optional<double> seconds = seconds_in(unit.empty() ? "s" : unit);
      if (seconds) info.frame_seconds = (directed ? in_time : axis.spacing) * *seconds;
    } else if (axes[stored].axis != Axis::component) {
      if (in_time != 0) fail(Cause::invalid, "'space directions' mixes space and time");
      const int index = static_cast<int>(axes[stored].axis) - static_cast<int>(Axis::x);
      if (directed) set_step(info.geometry, index, world_vector(nrrd, axis.spaceDirection));
      if (!directed) read_plain_axis(axis, index, info.geometry);
    }
  }
  if (nrrd.spaceDim > 0 && !std::isnan(nrrd.spaceOrigin[0]))
    info.geometry.origin = world_vector(nrrd, nrrd.spaceOrigin);
  // A single slice may lie anywhere in the world.
  if (std::none_of(axes.begin(), axes.end(), [](const StoredAxis& axis) { return axis.axis == Axis::z; })) {
    set_normal(info.geometry);
  }
}

// The segments of 3D Slicer, if they lie in one layer.
std::vector<Label> segments_of(const Fields& keys) {
  std::map<int64_t, Label> by_value;
  for (size_t index = 0;; ++index) {
    const std::string prefix = fmt::format("Segment{}_", index);
    const std::optional<int64_t> value = keys.number<int64_t>(prefix + "LabelValue");
    if (!value) break;
    if (keys.number<int64_t>(prefix + "Layer").value_or(0) != 0) return {};
    std::string name = keys.text(prefix + "Name");
    name.resize(std::strlen(airUnescape(name.data())));
    Label& label = by_value[*value] = {*value, name};
    if (const auto shares = keys.numbers<double>(prefix + "Color", 3)) {
      label.colour = colour_of({(*shares)[0], (*shares)[1], (*shares)[2]}, 1);
    }
  }
  return sorted_labels(std::move(by_value));
}

OpenData data_opener(const NrrdIoState& io, Scalar scalar) {
  const NrrdEncoding* const encoding = io.encoding;
  const int64_t skipped = io.byteSkip;
  if (encoding == nrrdEncodingZRL || (encoding != nrrdEncodingRaw && skipped < 0)) {
    fail(Cause::invalid, "this use of the encoding {} is not supported; convert it with 'unu save -e gzip'",
         encoding->name);
  }
  return [=, skipped_lines = io.lineSkip](const std::string& path, uint64_t start, uint64_t bytes) {
    HeaderLines lines(path, start);
    for (unsigned line = 0; line < skipped_lines; ++line) {
      if (!lines.next()) fail_truncated();
    }
    if (encoding->isCompression) {
      Source data =
          (encoding == nrrdEncodingGzip ? inflated : bunzipped)(file_source(path, lines.position()));
      data->skip(skipped);
      return data;
    }
    Source data = source_after(path, lines.position(), skipped, bytes);
    if (encoding == nrrdEncodingAscii) return parsed_numbers(std::move(data), scalar, bytes);
    return encoding == nrrdEncodingHex ? parsed_hex(std::move(data), bytes) : std::move(data);
  };
}

}  // namespace

bool is_nrrd(std::string_view start) {
  if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
  return trimmed(start).starts_with("NRRD00");
}

StoredVolume import_nrrd(const std::string& path, InputFiles& inputs) {
  HeaderLines lines(path);
  const Header header = read_header(lines);
  const Nrrd& nrrd = *header.nrrd;

  StoredVolume volume;
  VolumeInfo& info = volume.info;
  const std::vector<StoredAxis> axes = axes_of(nrrd);
  set_axes(volume, scalar_of_nrrd(nrrd), axes);
  read_geometry(nrrd, axes, info);
  info.description = or_empty(nrrd.content);
  info.scale = {header.keys.number<double>("scl_slope").value_or(1),
                header.keys.number<double>("scl_inter").value_or(0)};
  if (info.format.type->components == 1) info.labels = segments_of(header.keys);
  info.holds_labels = !info.labels.empty();
  if (nrrd.spaceDim > 0 && !std::isnan(nrrd.measurementFrame[0][0])) {
    log(Severity::warning, path + ": the measurement frame is not kept; components are stored as they are");
  }

  volume.big_endian = header.io->endian == airEndianBig && header.io->encoding->endianMatters;
  volume.data = data_files(lines, header.files, info.bytes(),
                           data_opener(*header.io, info.format.type->scalar), inputs);
  return volume;
}

}  // namespace bvpfs
