#include "fs/layout.h"

#include <deque>

#include "core/base/error.h"
#include "core/base/folder_names.h"
#include "core/base/text.h"

#include "core/views/view.h"

namespace bvpfs {
namespace {

FileNode text_file(Text::Kind kind, uint64_t size, Text::Make make, Delay delay = Delay::none) {
  return {std::make_shared<Text>(kind, size, std::move(make), delay)};
}

// `info` describes the first bytes of `volume`: all of it, or one frame.
std::shared_ptr<NamedListing> views_of(const Volume& volume, const std::shared_ptr<const VolumeInfo>& info) {
  const auto listing = std::make_shared<NamedListing>();
  for (const ViewFormat& view : view_formats()) {
    if (!view.obstacle(*info).empty()) continue;
    FileNode file = text_file(Text::Kind::constant, view.header_size(*info),
                              [&view, info](const Caller&) { return shared_text(view.header(*info)); });
    file.volume = &volume;
    file.voxels = {0, view.voxels_follow ? info->bytes() : 0};
    listing->add(std::string(view.file_name), std::move(file));
  }
  return listing;
}

// The files of the first frame, with the voxels of another.
class FrameListing final : public Listing {
 public:
  FrameListing(ListingPtr first, uint64_t frame) : first_(std::move(first)), frame_(frame) {}

  size_t size() const override { return first_->size(); }
  std::string name(size_t index) const override { return first_->name(index); }
  std::optional<size_t> find(std::string_view name) const override { return first_->find(name); }
  Node node(size_t index) const override {
    FileNode file = std::get<FileNode>(first_->node(index));
    file.voxels.offset = frame_ * file.voxels.size;
    return file;
  }

 private:
  const ListingPtr first_;
  const uint64_t frame_;
};

class FramesListing final : public Listing {
 public:
  explicit FramesListing(const Volume& volume)
      : frames_(volume.info().frames), digits_(std::max<size_t>(4, std::to_string(frames_ - 1).size())) {
    const auto info = std::make_shared<VolumeInfo>(volume.info());
    info->frames = 1;
    info->frame_seconds.reset();
    first_ = views_of(volume, info);
  }

  size_t size() const override { return frames_; }
  std::string name(size_t index) const override { return fmt::format("{:0{}}", index, digits_); }
  std::optional<size_t> find(std::string_view wanted) const override {
    const std::optional<size_t> index = to_number<size_t>(wanted);
    return index && *index < frames_ && name(*index) == wanted ? index : std::nullopt;
  }
  Node node(size_t index) const override {
    return Folder{[first = first_, index] { return std::make_shared<FrameListing>(first, index); }};
  }

 private:
  const uint64_t frames_;
  const size_t digits_;
  ListingPtr first_;
};

ListingPtr level_listing(const Volume& volume) {
  const auto listing = views_of(volume, std::make_shared<VolumeInfo>(volume.info()));
  if (volume.info().frames > 1)
    listing->add("frames", Folder{[&volume] { return std::make_shared<FramesListing>(volume); }});
  return listing;
}

ListingPtr modality_listing(const Modality& modality) {
  const auto listing = std::make_shared<NamedListing>();
  if (!modality.info().labels.empty()) {
    const SharedBytes table = shared_text(labels_tsv(modality.info().labels));
    listing->add("labels.tsv", text_file(Text::Kind::constant, table.bytes.size(),
                                         [table](const Caller&) { return table; }));
  }
  for (size_t level = 0; level < modality.levels.size(); ++level) {
    listing->add(fmt::format("level{}", level),
                 Folder{[&volume = modality.levels[level]] { return level_listing(volume); }});
  }
  return listing;
}

void add_stats(NamedListing& listing, const StatsReport& report) {
  listing.add(".bvpfs", Folder{[&report] {
                const auto files = std::make_shared<NamedListing>();
                files->add("stats.json", text_file(Text::Kind::live, 0, [&report](const Caller& caller) {
                             return shared_text(report.json(caller));
                           }));
                return files;
              }});
}

ListingPtr asset_listing(const Asset& asset, StatsReport& report, const std::string& path_prefix,
                         const AccessGate* gate) {
  const auto listing = std::make_shared<NamedListing>();
  Store& store = *asset.store;
  const auto read_manifest = [&store, bytes = asset.manifest_bytes](const Caller&) {
    const FallibleAllocations may_fail;
    return store.read({store.manifest(), std::nullopt, bytes});
  };
  listing->add("manifest.json",
               text_file(Text::Kind::stored, asset.manifest_bytes, read_manifest,
                         store.info(store.manifest()).remote ? Delay::network : Delay::disk));
  add_stats(*listing, report);
  for (const Modality& modality : asset.modalities) {
    listing->add(modality.folder_name, Folder{[&modality] { return modality_listing(modality); }});
    for (size_t level = 0; level < modality.levels.size(); ++level) {
      report.add_volume(fmt::format("{}{}/level{}", path_prefix, modality.folder_name, level),
                        modality.levels[level], gate);
    }
  }
  return listing;
}

struct CollectionListing final : NamedListing {
  std::deque<LazyFolder> folders;
};

}  // namespace

ListingPtr tree_of(const Asset& asset, StatsReport& report) {
  return asset_listing(asset, report, "", nullptr);
}

ListingPtr tree_of(const std::vector<LazyAsset>& assets, StatsReport& report) {
  const auto listing = std::make_shared<CollectionListing>();
  add_stats(*listing, report);
  FolderNames names{};
  for (const LazyAsset& lazy : assets) {
    const std::string name = names.add(lazy.name, "asset");
    const auto make = [open = lazy.open, gate = lazy.gate.get(), &report, name] {
      const Asset& asset = open();
      if (gate) gate->bind(asset.store->local_files());
      return asset_listing(asset, report, name + "/", gate);
    };
    listing->add(name, Folder{.lazy = &listing->folders.emplace_back(make, lazy.delay, lazy.gate)});
  }
  return listing;
}

}  // namespace bvpfs
