#include <nlohmann/json.hpp>

#include "core/base/json_text.h"
#include "core/views/view.h"

namespace bvpfs {
namespace {

using Json = nlohmann::ordered_json;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

// One line a key, so that a vector reads as one.
std::string text_of(const Json& object) {
  std::string text;
  for (const auto& item : object.items()) {
    const int indent = item.key() == "absent_views" ? 2 : -1;
    text += (text.empty() ? "{\n  \"" : ",\n  \"") + item.key() + "\": ";
    for (const char letter : json_text(item.value(), indent)) {
      text += letter;
      if (letter == '\n') text += "  ";
    }
  }
  return text + "\n}\n";
}

}  // namespace

std::string volume_json(const VolumeInfo& info) {
  const Geometry& geometry = info.geometry;
  Json json;
  json["name"] = info.name;
  json["description"] = info.description;
  json["dimensions"] = info.dimensions;
  json["frames"] = info.frames;
  json["frame_seconds"] = or_null(info.frame_seconds);
  json["type"] = to_string(info.format);
  if (!info.format.type) {
    json["microblock_dimensions"] = info.format.element_voxels;
    json["microblock_bytes"] = info.format.element_bytes;
  }
  json["byte_order"] = "little";
  json["bytes"] = info.bytes();
  json["space"] = "LPS";
  json["unit"] = "mm";
  json["spacing"] = geometry.spacing_known ? Json(geometry.spacing) : Json();
  json["origin"] = geometry.origin;
  json["direction"] = geometry.direction;
  json["scale"] =
      info.scale ? Json{{"slope", info.scale->slope}, {"intercept", info.scale->intercept}} : Json();
  json["value_range"] = or_null(info.value_range);
  json["holds_labels"] = info.holds_labels;

  json["views"] = Json::array();
  json["absent_views"] = Json::object();
  for (const ViewFormat& view : view_formats()) {
    const std::string name(view.file_name);
    if (const std::string obstacle = view.obstacle(info); obstacle.empty()) {
      json["views"].push_back(name);
    } else {
      json["absent_views"][name] = obstacle;
    }
  }
  return text_of(json);
}

}  // namespace bvpfs
