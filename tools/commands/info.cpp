#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/text.h"
#include "core/views/view.h"
#include "tools/cli/session.h"

namespace bvpfs {
namespace {

std::string as_json(const Asset& asset) {
  nlohmann::ordered_json report{{"source", asset.store->name()}, {"asset", nlohmann::ordered_json::object()}};
  for (const auto& [key, text] : asset.notes) report["asset"][key] = text;
  for (const Modality& modality : asset.modalities) {
    nlohmann::ordered_json entry{{"name", modality.info().name}, {"folder", modality.folder_name}};
    if (!modality.semantic_type.empty()) entry["semantic_type"] = modality.semantic_type;
    for (const Volume& level : modality.levels)
      entry["levels"].push_back(nlohmann::ordered_json::parse(volume_json(level.info())));
    report["modalities"].push_back(std::move(entry));
  }
  return json_text(report, 2) + "\n";
}

std::string describe(const Modality& modality) {
  const VolumeInfo& info = modality.info();
  std::string text = fmt::format("{}: {}", modality.folder_name, to_string(info.format));
  if (info.frames > 1) text += fmt::format(", {} frames", info.frames);
  if (info.holds_labels) text += fmt::format(", labels ({} named)", info.labels.size());
  if (info.scale)
    text += fmt::format(", real value = stored * {} + {}", info.scale->slope, info.scale->intercept);
  text += info.description.empty() ? "\n" : fmt::format("\n  {}\n", on_one_line(info.description));

  for (size_t index = 0; index < modality.levels.size(); ++index) {
    const VolumeInfo& level = modality.levels[index].info();
    const Real3& mm = level.geometry.spacing;
    text += fmt::format(
        "  level{:<3}{:<18}{:>10}  spacing {}\n", index, to_string(level.dimensions),
        format_size(level.bytes()),
        level.geometry.spacing_known ? fmt::format("{:g}, {:g}, {:g} mm", mm[0], mm[1], mm[2]) : "unknown");
  }
  std::string absent;
  text += "  files:";
  for (const ViewFormat& view : view_formats()) {
    const std::string obstacle = view.obstacle(info);
    if (obstacle.empty()) text += fmt::format(" {}", view.file_name);
    if (!obstacle.empty()) absent += fmt::format("  no {}: {}\n", view.file_name, on_one_line(obstacle));
  }
  return text + "\n" + absent;
}

void run(const Arguments& arguments) {
  Session session(session_options_from(arguments));
  const Asset& asset = session.open(arguments.operands[0]);
  if (arguments.has("json")) return print(as_json(asset));
  std::string text = on_one_line(asset.store->name()) + "\n";
  for (const auto& [key, note] : asset.notes) text += fmt::format("  {}: {}\n", key, on_one_line(note));
  for (const Modality& modality : asset.modalities) text += "\n" + describe(modality);
  print(text);
}

}  // namespace

Command info_command() {
  return {"info",
          "SOURCE",
          1,
          1,
          "Describe an asset's modalities and levels.",
          "Checks the whole manifest, and reads no voxels.",
          Options{{"json", "", "Print JSON."}} + source_options(),
          {{"See what an asset holds", "bvpfs info head.bvp"}},
          run};
}

}  // namespace bvpfs
