#include "fs/layout.h"

#include "core/error.h"
#include "core/folder_names.h"
#include "core/formats/import.h"
#include "core/formats/view.h"

namespace bvpfs {
namespace {

using Listing = Folder::Listing;

void add_file(Listing& listing, std::string_view name, FileNode::Contents contents) {
  listing.add(std::string(name), std::make_unique<FileNode>(std::move(contents)));
}

void add_folder(Listing& listing, std::string name, Folder::Fill fill) {
  listing.add(std::move(name), std::make_unique<Folder>(std::move(fill)));
}

// `info` describes the bytes of `volume` from `offset`: all of it, or one frame.
void add_views(Listing& listing, const Volume& volume, const std::shared_ptr<const VolumeInfo>& info,
               uint64_t offset) {
  for (const ViewFormat& view : view_formats()) {
    if (!view.obstacle(*info).empty()) continue;
    add_file(listing, view.file_name,
             {.text_bytes = view.header_size(*info),
              .make_text = [&view, info] { return shared_text(view.header(*info)); },
              .volume = &volume,
              .voxels = {offset, view.voxels_follow ? info->bytes() : 0}});
  }
}

void add_frames(Listing& listing, const Volume& volume) {
  const auto frame_info = std::make_shared<VolumeInfo>(volume.info());
  frame_info->frames = 1;
  frame_info->frame_seconds.reset();
  const size_t digits = std::max<size_t>(4, std::to_string(volume.info().frames - 1).size());
  for (uint64_t frame = 0; frame < volume.info().frames; ++frame) {
    add_folder(listing, fmt::format("{:0{}}", frame, digits), [&volume, frame_info, frame](Listing& files) {
      add_views(files, volume, frame_info, frame * frame_info->bytes());
    });
  }
}

void add_modality(Listing& listing, const Modality& modality) {
  if (!modality.info().labels.empty()) {
    const SharedBytes table = shared_text(labels_tsv(modality.info().labels));
    add_file(listing, "labels.tsv",
             {.text_bytes = table.bytes.size(), .make_text = [table] { return table; }});
  }
  for (size_t level = 0; level < modality.levels.size(); ++level) {
    add_folder(listing, fmt::format("level{}", level), [&volume = modality.levels[level]](Listing& files) {
      add_views(files, volume, std::make_shared<VolumeInfo>(volume.info()), 0);
      if (volume.info().frames > 1)
        add_folder(files, "frames", [&volume](Listing& frames) { add_frames(frames, volume); });
    });
  }
}

void add_stats(Listing& listing, const StatsReport& report) {
  add_folder(listing, ".bvpfs", [&report](Listing& files) {
    add_file(files, "stats.json",
             {FileNode::Text::live, 0, [&report] { return shared_text(report.json()); }});
  });
}

void add_asset(Listing& listing, const Asset& asset, StatsReport& report, const std::string& path_prefix) {
  add_file(listing, "manifest.json",
           {FileNode::Text::stored, asset.manifest_bytes, [&asset] {
              return asset.store->read({asset.store->manifest(), std::nullopt, asset.manifest_bytes});
            }});
  add_stats(listing, report);
  for (const Modality& modality : asset.modalities) {
    add_folder(listing, modality.folder_name,
               [&modality](Listing& levels) { add_modality(levels, modality); });
    for (size_t level = 0; level < modality.levels.size(); ++level) {
      report.add_volume(fmt::format("{}{}/level{}", path_prefix, modality.folder_name, level),
                        modality.levels[level]);
    }
  }
}

}  // namespace

std::unique_ptr<Folder> tree_of(const Asset& asset, StatsReport& report) {
  return std::make_unique<Folder>([&](Listing& listing) { add_asset(listing, asset, report, ""); });
}

std::unique_ptr<Folder> tree_of(std::vector<LazyAsset> assets, StatsReport& report) {
  return std::make_unique<Folder>([all = std::move(assets), &report](Listing& listing) {
    add_stats(listing, report);
    FolderNames names{};
    for (const LazyAsset& asset : all) {
      const std::string name = names.add(asset.name, "asset");
      const auto fill = [&asset, &report, name](Listing& files) {
        add_asset(files, asset.open(), report, name + "/");
      };
      listing.add(name, std::make_unique<Folder>(fill, true));
    }
  });
}

}  // namespace bvpfs
