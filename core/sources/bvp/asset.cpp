#include "core/sources/bvp/asset.h"

#include <malloc.h>

#include <unordered_set>

#include "core/base/error.h"
#include "core/base/folder_names.h"
#include "core/base/text.h"
#include "core/sources/bvp/graph_builder.h"
#include "core/sources/bvp/limits.h"

namespace bvpfs {
namespace {

struct Level {
  BlockId root;  // of all frames
  Vec3 dimensions;
  Vec3 factor;
};

struct Pyramid {
  std::vector<Level> levels;
  uint64_t frames;
};

BlockId checked(BlockId id, const BlockTable& table) {
  if (id >= table.blocks.size()) {
    fail(Cause::invalid, "block index {} is out of range: there are {}", id, table.blocks.size());
  }
  return id;
}

std::vector<BlockId> frames_from(BlockId first, const BlockTable& table) {
  std::vector<BlockId> frames{checked(first, table)};
  std::unordered_set<BlockId> seen{first};
  for (auto next = table.next_frame.find(first); next != table.next_frame.end();
       next = table.next_frame.find(next->second)) {
    if (!seen.insert(next->second).second)
      fail(Cause::invalid, "its frames form a cycle at block {}", next->second);
    if (frames.size() == kMaxFrames) fail(Cause::invalid, "more than the limit of {} frames", kMaxFrames);
    frames.push_back(checked(next->second, table));
  }
  return frames;
}

// An animation is read as one volume with its frames stacked along z, which is how volume.raw lays them out.
BlockId stack(const std::vector<BlockId>& frames, const Vec3& dimensions, BlockTable& table) {
  std::vector<Placement> placements;
  Vec3 stacked{dimensions[0], dimensions[1], 0};
  for (const BlockId frame : frames) {
    if (table.blocks[frame].size != dimensions) {
      fail(Cause::invalid, "block {} must be {} to be one of its frames or levels", frame,
           to_string(dimensions));
    }
    placements.push_back({{0, 0, stacked[2]}, frame});
    if (__builtin_add_overflow(stacked[2], dimensions[2], &stacked[2]))
      fail(Cause::invalid, "its frames are too large");
  }
  return frames.size() == 1 ? frames[0] : table.add({.size = stacked}, kNone, std::move(placements));
}

Pyramid find_levels(BlockId root, BlockTable& table) {
  std::vector<BlockId> frames = frames_from(root, table);
  Pyramid pyramid{{}, frames.size()};
  Level level{root, table.blocks[root].size, {1, 1, 1}};
  while (true) {
    level.root = stack(frames, level.dimensions, table);
    pyramid.levels.push_back(level);
    const auto first = table.coarser.find(frames[0]);
    if (first == table.coarser.end()) return pyramid;
    if (pyramid.levels.size() == kMaxLevels) {
      fail(Cause::invalid, "its levels form a cycle, or pass the limit of {}", kMaxLevels);
    }
    const Vec3 factor = first->second.factor;
    for (BlockId& frame : frames) {
      const auto link = table.coarser.find(frame);
      if (link == table.coarser.end() || link->second.factor != factor) {
        fail(Cause::invalid, "block {} does not have the levels of the first frame", frame);
      }
      frame = checked(link->second.block, table);
    }
    for (int axis = 0; axis < 3; ++axis) {
      if (factor[axis] == 0 ||
          __builtin_mul_overflow(level.factor[axis], factor[axis], &level.factor[axis])) {
        fail(Cause::invalid, "BVPFS_factor {} is out of range", to_string(factor));
      }
      level.dimensions[axis] = divide_up(level.dimensions[axis], factor[axis]);
    }
  }
}

// Completes the description of a modality's full resolution.
void describe(ManifestModality& modality, const Pyramid& pyramid, const Format& format) {
  VolumeInfo& info = modality.info;
  info.dimensions = pyramid.levels[0].dimensions;
  info.frames = pyramid.frames;
  info.format = format;
  if (!modality.volume_size) return;
  info.geometry.spacing_known = true;
  for (int axis = 0; axis < 3; ++axis) {
    info.geometry.spacing[axis] = (*modality.volume_size)[axis] / static_cast<double>(info.dimensions[axis]);
  }
}

// Names win over indexes, since a modality may be called "1".
template <class NameAt>
size_t choose(std::string_view wanted, const std::vector<Modality>& modalities, NameAt name_at) {
  std::string choices;
  for (size_t index = 0; index < modalities.size(); ++index) {
    if (modalities[index].folder_name == wanted) return index;
    if (index < 20) choices += (index > 0 ? ", " : "") + modalities[index].folder_name;
  }
  for (size_t index = 0; index < modalities.size(); ++index) {
    if (name_at(index) == wanted) return index;
  }
  if (const auto index = to_number<size_t>(wanted); index && *index < modalities.size()) return *index;
  fail(Cause::not_found, "there is no modality '{}'; choose from {}", wanted, choices);
}

void apply(const TypeOverride& given, const std::vector<Modality>& named,
           std::vector<ManifestModality>& modalities) {
  const auto fits = [&](const Format& format) {
    return format.family == "mono" && format.element_bytes == given.type.bytes();
  };
  const auto retype = [&](VolumeInfo& info) {
    if (info.format.type != given.type) info.value_range.reset();
    info.format.type = given.type;
  };
  if (!given.modality.empty()) {
    VolumeInfo& info =
        modalities[choose(given.modality, named, [&](size_t at) { return modalities[at].info.name; })].info;
    if (!fits(info.format)) {
      fail(Cause::invalid, "--type {} does not fit '{}', which is {}", to_string(given.type), given.modality,
           to_string(info.format));
    }
    return retype(info);
  }
  bool is_used = false;
  for (ManifestModality& modality : modalities) {
    const Format& format = modality.info.format;
    if (!fits(format) || (format.type && format.type != given.type && modalities.size() > 1)) continue;
    retype(modality.info);
    is_used = true;
  }
  if (is_used) return;
  for (const ManifestModality& modality : modalities) {
    const Format& format = modality.info.format;
    if (format.family != "mono" || (format.type && modalities.size() > 1)) continue;
    fail(Cause::invalid, "--type {} has {} bytes, but these voxels have {}", to_string(given.type),
         given.type.bytes(), format.element_bytes);
  }
}

uint64_t description_bytes(const VolumeInfo& info) {
  uint64_t bytes = info.name.size() + info.description.size();
  for (const Label& label : info.labels) bytes += sizeof label + label.name.size();
  return bytes;
}

std::vector<Pyramid> find_pyramids(Manifest& manifest) {
  const uint64_t max_roots = manifest.table.blocks.size() + kMaxRootsBeyondBlocks;
  uint64_t roots = 0;
  uint64_t described = 0;
  std::vector<Pyramid> pyramids;
  for (const ManifestModality& modality : manifest.modalities) {
    at_place(fmt::format("modalities[{}]", pyramids.size()), [&] {
      const Pyramid& pyramid = pyramids.emplace_back(find_levels(modality.root, manifest.table));
      roots += pyramid.levels.size() * pyramid.frames;
      described += pyramid.levels.size() * description_bytes(modality.info);
    });
    if (roots > max_roots)
      fail(Cause::invalid, "frames and levels are reused past the limit of {} times", kMaxRootsBeyondBlocks);
    if (described > kMaxDescriptionBytes) {
      fail(Cause::invalid, "descriptions and labels, counted for each level, pass the limit of {}",
           format_size(kMaxDescriptionBytes));
    }
  }
  return pyramids;
}

void build(Asset& asset, Manifest manifest, const std::vector<TypeOverride>& types) {
  std::vector<ManifestModality>& sources = manifest.modalities;
  const std::vector<Pyramid> pyramids = find_pyramids(manifest);
  FolderNames names{"manifest.json"};
  for (size_t index = 0; index < sources.size(); ++index) {
    asset.modalities.push_back({names.add(sources[index].info.name, fmt::format("modality{}", index)),
                                sources[index].semantic_type});
  }

  GraphBuilder builder(std::move(manifest.table), std::move(manifest.formats));
  for (size_t index = 0; index < sources.size(); ++index) {
    const Format* format = nullptr;
    for (const Level& level : pyramids[index].levels) format = &builder.add_root(level.root, format);
    describe(sources[index], pyramids[index], *format);
  }
  asset.source = std::make_shared<BvpSource>(asset.store, std::move(builder).finish());

  for (const TypeOverride& given : types) apply(given, asset.modalities, sources);
  for (size_t index = 0; index < sources.size(); ++index) {
    for (const Level& level : pyramids[index].levels) {
      VolumeInfo info = sources[index].info;
      info.dimensions = level.dimensions;
      info.geometry = info.geometry.coarsened(level.factor);
      asset.modalities[index].levels.emplace_back(std::move(info), asset.source, level.root);
    }
  }
  asset.notes = std::move(manifest.notes);
}

}  // namespace

Asset Asset::open(std::shared_ptr<Store> store, const std::vector<TypeOverride>& types) {
  Asset asset{std::move(store)};
  SharedBytes json = asset.store->read({asset.store->manifest(), std::nullopt, kMaxManifestBytes});
  asset.manifest_bytes = json.bytes.size();
  at_place(asset.store->name(), [&] {
    Manifest manifest = at_place("manifest", [&] { return parse_manifest(json.bytes, *asset.store); });
    json = {};
    asset.store->finish_finding();
    build(asset, std::move(manifest), types);
  });
  if (asset.manifest_bytes > 8 * kMiB) malloc_trim(0);  // what parsing needed would stay resident
  return asset;
}

const Modality& Asset::modality(std::string_view name_or_index) const {
  return modalities[choose(name_or_index, modalities, [&](size_t at) { return modalities[at].info().name; })];
}

}  // namespace bvpfs
