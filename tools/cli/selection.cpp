#include "core/base/error.h"
#include "core/base/text.h"
#include "tools/cli/session.h"

namespace bvpfs {
namespace {

// In elements. A missing end of a range is that end of the volume.
Box parse_region(const std::string& text, const VolumeInfo& info) {
  const std::vector<std::string_view> ranges = split(text, ",");
  Box box;
  for (size_t axis = 0; axis < 3; ++axis) {
    const std::vector<std::string_view> ends = split(ranges.size() == 3 ? ranges[axis] : "", ":");
    const std::optional<uint64_t> low = ends[0].empty() ? 0 : to_number<uint64_t>(ends[0]);
    const std::optional<uint64_t> high =
        ends.back().empty() ? info.dimensions[axis] : to_number<uint64_t>(ends.back());
    if (ends.size() != 2 || !low || !high)
      fail(Cause::usage, "--region is X0:X1,Y0:Y1,Z0:Z1, not '{}'", text);
    if (*high > info.dimensions[axis] || *low >= info.dimensions[axis]) {
      fail(Cause::invalid, "--region {} is outside the volume, which is {}", text,
           to_string(info.dimensions));
    }
    if (*low >= *high) fail(Cause::usage, "--region {} is empty: each range stops before its end", text);
    const uint64_t step = info.format.element_voxels[axis];
    if (*low % step != 0 || *high % step != 0) {
      fail(Cause::invalid, "--region {} is not in whole microblocks of {}", text,
           to_string(info.format.element_voxels));
    }
    box.low[axis] = *low / step;
    box.high[axis] = *high / step;
  }
  return box;
}

}  // namespace

Options selection_options() {
  return {{"modality", "NAME|INDEX", "Which modality (default: the first)."},
          {"level", "N", "Which resolution; 0, the default, is the finest."},
          {"frame", "N", "Which frame of an animation, from 0 (default: all)."},
          {"region", "X0:X1,Y0:Y1,Z0:Z1",
           "Which voxels of the level; each range stops before its end (default: all)."}};
}

Selection select(const Asset& asset, const Arguments& arguments) {
  const Modality& modality =
      arguments.has("modality") ? asset.modality(*arguments.text("modality")) : asset.modalities[0];
  const uint64_t level = arguments.integer("level").value_or(0);
  if (level >= modality.levels.size()) {
    fail(Cause::not_found, "there is no level {}: the coarsest of '{}' is {}", level, modality.folder_name,
         modality.levels.size() - 1);
  }
  Selection selection{&modality.levels[level]};
  const VolumeInfo& info = selection.volume->info();
  const std::optional<uint64_t> frame = arguments.integer("frame");
  if (frame >= info.frames) {
    fail(Cause::not_found, "there is no frame {}: the last of '{}' is {}", *frame, modality.folder_name,
         info.frames - 1);
  }
  if (!frame && !arguments.has("region")) return {selection.volume, {{{}, selection.volume->size()}}};

  const Box region = parse_region(arguments.text("region").value_or(":,:,:"), info);
  for (uint64_t index = frame.value_or(0); index < (frame ? *frame + 1 : info.frames); ++index) {
    selection.boxes.push_back(Box::at(region.low + Vec3{0, 0, index * info.elements()[2]}, region.size()));
  }
  return selection;
}

}  // namespace bvpfs
