// TIFF stacks: one file of pages, or a folder with a file a slice. TIFF itself knows only pages; what they
// make up is in the description that ImageJ, OME or tifffile leaves in the first.
#include <dirent.h>

#include <cmath>

#include "core/base/log.h"
#include "core/imports/importers.h"
#include "core/imports/text_header.h"
#include "core/imports/tiff_file.h"
#include "core/volume/world.h"

namespace bvpfs {
namespace {

using Axes = std::vector<StoredAxis>;  // those of the pages, fastest first

Axes read_imagej(const TiffFile& file, VolumeInfo& info) {
  Fields fields;
  const std::string description = file.description();
  for (const std::string_view line : split(description, "\n")) {
    if (const size_t equals = line.find('='); equals != std::string_view::npos)
      fields.add(line.substr(0, equals), line.substr(equals + 1));
  }
  const std::string unit = fields.text("unit");
  const auto resolution = file.resolution().value_or(std::array<double, 2>{1, 1});
  const Real3 spacing{1 / resolution[0], 1 / resolution[1],
                      std::abs(fields.number<double>("spacing").value_or(1))};
  const bool in_pixels = unit.empty() || unit.starts_with("pixel");
  for (int axis = 0; axis < 3; ++axis) {
    const char name = "xyz"[axis];
    info.geometry.spacing[axis] =
        spacing[axis] * (in_pixels ? 1 : millimetres_in(fields.text(fmt::format("{}unit,unit", name))));
    info.geometry.origin[axis] =
        0 - fields.number<double>(fmt::format("{}origin", name)).value_or(0) * info.geometry.spacing[axis];
  }
  info.geometry.spacing_known = !in_pixels || spacing != Real3{1, 1, 1};
  const std::string time_unit = fields.text("tunit");
  info.frame_seconds = fields.number<double>("finterval").value_or(0) *
                       seconds_in(time_unit.empty() ? "s" : time_unit).value_or(0);

  if (const std::optional<int> function = fields.number<int>("cf")) {
    if (function != 0)
      fail(Cause::invalid, "its values are calibrated by a curve, and only a straight line can be kept");
    info.scale = {fields.number<double>("c1").value_or(1), fields.number<double>("c0").value_or(0)};
  }
  const auto count = [&](std::string_view key) { return fields.number<uint32_t>(key).value_or(1); };
  Axes axes{{Axis::component, count("channels")}, {Axis::z, count("slices")}, {Axis::time, count("frames")}};
  if (fields.text("channels,slices,frames").empty()) axes[1].size = count("images");
  return axes;
}

Axes read_ome(const TiffFile& file, VolumeInfo& info) {
  const std::string xml = file.description();
  const size_t start = xml.find("Pixels ");
  if (start == std::string::npos) fail(Cause::invalid, "its OME metadata is in another file");
  const std::vector<std::string_view> parts =
      split(std::string_view(xml).substr(start + 7, xml.find('>', start) - start - 7), "\"'");
  Fields fields;
  for (size_t index = 0; index + 1 < parts.size(); index += 2)
    fields.add(split(parts[index], "=")[0], parts[index + 1]);

  for (int axis = 0; axis < 3; ++axis) {
    const std::string key = fmt::format("PhysicalSize{}", "XYZ"[axis]);
    const std::string unit = fields.text(key + "Unit");
    const std::optional<double> size = fields.number<double>(key);
    if (size) info.geometry.spacing_known = true;
    if (info.geometry.spacing_known)
      info.geometry.spacing[axis] = size.value_or(1) * millimetres_in(unit.empty() ? "micron" : unit);
  }
  const std::string time_unit = fields.text("TimeIncrementUnit");
  info.frame_seconds = fields.number<double>("TimeIncrement").value_or(0) *
                       seconds_in(time_unit.empty() ? "s" : time_unit).value_or(0);

  Axes axes;
  for (const char letter : fields.text("DimensionOrder")) {
    const uint64_t size = fields.number<uint32_t>(fmt::format("Size{}", letter)).value_or(1);
    if (letter == 'C') axes.push_back({Axis::component, size / file.page().type.components});
    if (letter == 'Z' || letter == 'T') axes.push_back({letter == 'Z' ? Axis::z : Axis::time, size});
  }
  return axes;
}

// tifffile writes {"shape": [...]}, and may add "axes": "TZYX".
Axes read_shape(const TiffFile& file, uint64_t pages) {
  const std::string json = file.description();
  const std::vector<std::string_view> parts = split(json, "[]");
  if (!json.starts_with(R"({"shape")") || parts.size() < 3) return {{Axis::z, pages}};
  std::vector<uint64_t> shape;
  for (const std::string_view size : split(parts[1], ","))
    shape.push_back(to_number<uint32_t>(size).value_or(0));
  const TiffPage page = file.page();
  // Take off the end what a page holds.
  const uint64_t samples = page.bytes() / size_of(page.type.scalar);
  for (uint64_t held = 1, taken = 0; !shape.empty() && (taken < 2 || held < samples); ++taken) {
    held *= shape.back();
    shape.pop_back();
  }

  const std::string_view kAxesKey = R"("axes": ")";
  const size_t key = json.find(kAxesKey);
  const std::string letters =
      key == std::string::npos ? "" : json.substr(key + kAxesKey.size(), shape.size());
  Axes axes;
  for (size_t index = shape.size(); index-- > 0;) {
    const bool has_z =
        std::any_of(axes.begin(), axes.end(), [](const auto& axis) { return axis.axis == Axis::z; });
    const char letter = index < letters.size() ? letters[index] : '?';
    const bool is_time = letter == 'T' || (letter != 'Z' && has_z);
    axes.push_back({letter == 'C' ? Axis::component : is_time ? Axis::time : Axis::z, shape[index]});
  }
  // Each page of a stack that was written a slice at a time is described alone.
  return axes.empty() ? Axes{{Axis::z, pages}} : axes;
}

void read_resolution(const TiffFile& file, const std::string& path, Geometry& geometry) {
  const auto resolution = file.resolution();
  const auto unit = file.unit_millimetres();
  if (!resolution || !unit) return;
  // Writers that know no size leave one of these, in dots an inch.
  const double across = (*resolution)[0];
  if (*unit == 25.4 && (across == 1 || across == 72 || across == 96)) return;
  geometry = {{*unit / across, *unit / (*resolution)[1], 1}, true};
  log(Severity::warning,
      path + ": it states no distance between slices; that is 1 mm unless --spacing is given");
}

Axes read_description(const TiffFile& file, const std::string& path, uint64_t pages, VolumeInfo& info) {
  const std::string description = file.description();
  if (description.starts_with("ImageJ=")) return read_imagej(file, info);
  if (description.find("<OME") != std::string::npos) return read_ome(file, info);
  read_resolution(file, path, info.geometry);
  return read_shape(file, pages);
}

void set_page_axes(StoredVolume& volume, const TiffPage& page, Axes axes) {
  axes.insert(axes.begin(),
              {{Axis::component, page.type.components}, {Axis::x, page.width}, {Axis::y, page.height}});
  set_axes(volume, page.type.scalar, axes);
}

void check_alike(const TiffPage& page, const TiffPage& first) {
  if (page == first) return;
  fail(Cause::invalid, "a slice is {}x{} {}, but the first is {}x{} {}", page.width, page.height,
       to_string(page.type), first.width, first.height, to_string(first.type));
}

// The last number in a file's name.
std::optional<int64_t> number_in(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  name = name.substr(0, name.find_last_of(kDigits) + 1);
  return to_number<int64_t>(name.substr(name.find_last_not_of(kDigits) + 1));
}

// In the order of their numbers, which must show that none is missing.
std::vector<std::string> slice_names(const std::string& folder) {
  const auto close = [](DIR* opened) { closedir(opened); };
  const std::unique_ptr<DIR, decltype(close)> listing(opendir(folder.c_str()), close);
  if (!listing) fail_errno("cannot list it");
  std::vector<std::pair<std::optional<int64_t>, std::string>> slices;
  while (const dirent* entry = readdir(listing.get())) {
    const std::string name = lower_case(entry->d_name);
    if (name[0] != '.' && (name.ends_with(".tif") || name.ends_with(".tiff")))
      slices.emplace_back(number_in(name), entry->d_name);
  }
  if (slices.empty()) fail(Cause::invalid, "this folder has no .tif slices");
  std::sort(slices.begin(), slices.end());

  std::vector<std::string> names{slices[0].second};
  for (size_t index = 1; index < slices.size(); ++index) {
    if (!slices[0].first)
      fail(Cause::invalid, "{} has no number to give its place among the slices", names[0]);
    const int64_t step = *slices[index].first - *slices[index - 1].first;
    if (step == 0 || step != *slices[1].first - *slices[0].first) {
      fail(Cause::invalid,
           "the slices are not evenly numbered: {} follows {}; one is missing or does not belong",
           slices[index].second, names.back());
    }
    names.push_back(slices[index].second);
  }
  return names;
}

}  // namespace

bool is_tiff(std::string_view start) {
  using namespace std::string_view_literals;
  const std::string_view magic = start.substr(0, 4);
  return magic == "II*\0"sv || magic == "MM\0*"sv || magic == "II+\0"sv || magic == "MM\0+"sv;
}

StoredVolume import_tiff(const std::string& path) {
  const auto file = std::make_shared<TiffFile>(path);
  const TiffPage page = file->page();
  uint64_t pages = 1;
  for (TiffFile counter(path); counter.next_page(); ++pages) check_alike(counter.page(), page);

  StoredVolume volume;
  set_page_axes(volume, page, read_description(*file, path, pages, volume.info));
  const uint64_t described = volume.info.bytes() / page.bytes();
  // Past 4 GiB, ImageJ lists only the first page, and puts the others right after it.
  if (pages == 1 && described > 1 && file->plain_offset() &&
      file->description().find("<OME") == std::string::npos) {
    volume.data = file_source(path, *file->plain_offset());
    volume.big_endian = file->big_endian();
    return volume;
  }
  if (described != pages)
    fail(Cause::invalid, "it has {} pages, but its description is of {}", pages, described);
  volume.data = generated(volume.info.bytes(), [file](std::vector<uint8_t>& piece) {
    file->read_page(piece);
    file->next_page();
  });
  return volume;
}

StoredVolume import_tiff_folder(const std::string& path, InputFiles& inputs) {
  const std::vector<std::string> names = slice_names(path);
  for (const std::string& name : names) inputs.add(fmt::format("{}/{}", path, name));
  const auto with_slice = [path, names](size_t index, auto&& action) {
    at_place(names[index], [&] {
      TiffFile file(path + "/" + names.at(index));
      action(file);
    });
  };
  StoredVolume volume;
  TiffPage page;
  with_slice(0, [&](const TiffFile& file) {
    page = file.page();
    read_description(file, path, 1, volume.info);
  });
  set_page_axes(volume, page, {{Axis::z, names.size()}});
  volume.data = generated(volume.info.bytes(), [=, index = size_t{0}](std::vector<uint8_t>& piece) mutable {
    with_slice(index++, [&](TiffFile& file) {
      check_alike(file.page(), page);
      file.read_page(piece);
      if (file.next_page()) fail(Cause::invalid, "it has several pages, but a folder needs a file a slice");
    });
    if (index == names.size() && slice_names(path) != names) fail_input_changed("its list of slices");
  });
  return volume;
}

}  // namespace bvpfs
