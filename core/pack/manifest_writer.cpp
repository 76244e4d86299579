#include "core/pack/manifest_writer.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "core/base/json_text.h"
#include "core/sources/bvp/metadata_checksum.h"

namespace bvpfs {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const Format& format) {
  Json json{{"family", format.family},
            {"microblockSize", format.element_bytes},
            {"microblockDimensions", format.element_voxels}};
  if (format.type) {
    json["count"] = format.type->components;
    json["size"] = size_of(format.type->scalar);
    json["type"] = std::string(1, kind_of(format.type->scalar));
  }
  return json;
}

Json describe(const std::vector<Label>& labels) {
  Json list = Json::array();
  for (const Label& label : labels) {
    list.push_back({{"value", label.value}, {"name", label.name}});
    if (label.colour) list.back()["color"] = *label.colour;
  }
  return list;
}

// Blocks are printed directly, as a JSON tree of them would take many times the memory.
class ManifestWriter {
 public:
  explicit ManifestWriter(const std::vector<Format>& formats) : formats_(formats) {}

  void add_leaf(const Leaf& leaf) {
    const Codec& codec = codec_for(leaf.encoding);
    const BlockId id = open_block(leaf.size, leaf.format);
    print(R"("data":"{}","encoding":"{}","BVPFS_xxh3":"{:016x}",)", member_name(id), codec.manifest_name,
          leaf.checksum);
    used_.insert("BVPFS_checksum");
    if (!codec.extension.empty()) required_.insert(codec.extension);
    if (leaf.base != kNone) {
      print(R"("BVPFS_base":{},)", leaf.base);
      required_.insert("BVPFS_differential");
    }
    print(R"("placements":[]}})");
  }

  void add_modality(const PackedModality& modality) {
    modalities_.push_back(describe_modality(modality, block_count_));
    for (uint64_t frame = 0; frame < modality.info.frames; ++frame) {
      for (size_t level = 0; level < modality.levels.size(); ++level) add_root(modality, frame, level);
    }
  }

  std::string finish(const AssetNotes& notes) && {
    Json asset{{"version", "1.0"}, {"generator", "bvpfs"}};
    for (const auto& [key, text] : notes) asset.emplace(key, text);
    used_.insert(required_.begin(), required_.end());
    asset["extensionsUsed"] = used_;
    if (!required_.empty()) asset["extensionsRequired"] = required_;

    Json head{{"asset", asset}, {"formats", Json::array()}, {"modalities", modalities_}};
    for (const Format& format : formats_) head["formats"].push_back(describe(format));
    std::string text = json_text(head);
    text.back() = ',';
    // On a line of its own, which is easy to delete.
    text.insert(1, fmt::format("\n{},\n", kManifestChecksum.blank_entry()));
    text.append(R"("blocks":[)").append(blocks_.data(), blocks_.size()).append("]}\n");
    kManifestChecksum.fill_in(text);
    return text;
  }

 private:
  template <class... Args>
  void print(fmt::format_string<Args...> text, Args&&... args) {
    fmt::format_to(fmt::appender(blocks_), text, std::forward<Args>(args)...);
  }

  BlockId open_block(const Vec3& size, uint32_t format) {
    print(R"({}{{"dimensions":[{}],"format":{},)", block_count_ == 0 ? "\n" : ",\n",
          fmt::join(in_voxels(size, formats_[format]), ","), format);
    return block_count_++;
  }

  void add_root(const PackedModality& modality, uint64_t frame, size_t level) {
    const PackedLevel& packed = modality.levels[level];
    const Vec3& size = packed.plan.size;
    const BlockId id = open_block(size, modality.format);
    if (level + 1 < modality.levels.size()) {
      const auto factor = [&](int axis) { return size[axis] > 1 ? 2 : 1; };
      print(R"("BVPFS_coarser":{},"BVPFS_factor":[{},{},{}],)", id + 1, factor(0), factor(1), factor(2));
      used_.insert("BVPFS_multiresolution");
    }
    if (level == 0 && frame + 1 < modality.info.frames)
      print(R"("BVPFS_next":{},)", id + modality.levels.size());

    print(R"("placements":[)");
    const uint64_t cells = product(packed.plan.grid());
    for (uint64_t cell = 0; cell < cells; ++cell) {
      const Vec3 position = in_voxels(packed.plan.cell(cell).low, modality.info.format);
      print(R"({}{{"position":[{},{},{}],"block":{}}})", cell == 0 ? "" : ",", position[0], position[1],
            position[2], packed.leaves[frame * cells + cell]);
    }
    print("]}}");
  }

  Json describe_modality(const PackedModality& modality, BlockId root) {
    const VolumeInfo& info = modality.info;
    const Geometry& geometry = info.geometry;
    Json json{{"block", root}};
    const auto extend = [&](std::string_view extension, const char* key, Json value) {
      used_.insert(extension);
      json[key] = std::move(value);
    };

    if (!info.name.empty()) json["name"] = info.name;
    if (!info.description.empty()) json["description"] = info.description;
    if (!modality.semantic_type.empty()) json["semanticType"] = modality.semantic_type;
    json["volumeSize"] = {1, 1, 1};  // without voxelSize, this means unknown
    if (geometry.spacing_known) {
      for (size_t axis = 0; axis < 3; ++axis) {
        json["volumeSize"][axis] = geometry.spacing[axis] * static_cast<double>(info.dimensions[axis]);
      }
      json["voxelSize"] = geometry.spacing;
    }
    if (geometry.origin != Geometry().origin || geometry.direction != Geometry().direction) {
      extend("BVPFS_geometry", "BVPFS_origin", geometry.origin);
      extend("BVPFS_geometry", "BVPFS_direction", geometry.direction);
    }
    if (info.frames > 1) used_.insert("BVPFS_animation");
    if (info.frame_seconds) extend("BVPFS_animation", "BVPFS_frameSeconds", *info.frame_seconds);
    if (info.scale) {
      extend("BVPFS_values", "BVPFS_scale",
             {{"slope", info.scale->slope}, {"intercept", info.scale->intercept}});
    }
    if (info.value_range) extend("BVPFS_values", "BVPFS_range", *info.value_range);
    if (info.holds_labels) extend("BVPFS_labels", "BVPFS_labels", describe(info.labels));
    return json;
  }

  const std::vector<Format>& formats_;
  Json modalities_ = Json::array();
  fmt::memory_buffer blocks_;
  BlockId block_count_ = 0;
  std::set<std::string_view> used_;
  std::set<std::string_view> required_;
};

}  // namespace

std::string write_manifest(const AssetNotes& notes, const std::vector<Format>& formats,
                           const std::vector<PackedModality>& modalities, const LeafTable& leaves) {
  ManifestWriter writer(formats);
  for (BlockId id = 0; id < leaves.size(); ++id) writer.add_leaf(leaves.leaf(id));
  for (const PackedModality& modality : modalities) writer.add_modality(modality);
  return std::move(writer).finish(notes);
}

}  // namespace bvpfs
