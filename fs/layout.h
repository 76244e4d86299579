// Which files a mount shows, and under what names.
#pragma once

#include "core/bvp/asset.h"
#include "fs/stats_report.h"
#include "fs/tree.h"

namespace bvpfs {

// An asset that is opened when its folder is first used.
struct LazyAsset {
  std::string name;                    // untrusted text
  std::function<const Asset&()> open;  // may wait for the network, and is tried again if it throws
};

// The assets and `report` must outlive the tree.
std::unique_ptr<Folder> tree_of(const Asset& asset, StatsReport& report);
std::unique_ptr<Folder> tree_of(std::vector<LazyAsset> assets, StatsReport& report);

}  // namespace bvpfs
