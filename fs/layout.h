// Which files a mount shows, and under what names.
#pragma once

#include "core/sources/bvp/asset.h"
#include "fs/stats_report.h"
#include "fs/tree.h"

namespace bvpfs {

// An asset that is opened when its folder is first used.
struct LazyAsset {
  std::string name;                    // untrusted text
  std::function<const Asset&()> open;  // is tried again if it throws
  Delay delay = Delay::disk;           // of that
  std::shared_ptr<AccessGate> gate;    // null if it is open to all who can use the mount
};

// The assets and `report` must outlive the tree.
ListingPtr tree_of(const Asset& asset, StatsReport& report);
ListingPtr tree_of(const std::vector<LazyAsset>& assets, StatsReport& report);

}  // namespace bvpfs
