// Inode numbers, and the nodes that they stand for.
//
// A folder that is first looked into takes a run of numbers, one for each of its entries. Only that run is
// remembered, and a node is made again from its number whenever it is needed. So a path keeps its number for
// as long as the mount lasts, no two share one, and they stay as small as they can.
#pragma once

#include <unordered_map>

#include "core/base/mutex.h"
#include "fs/tree.h"

namespace bvpfs {

using Inode = uint64_t;

// What a folder holds just now.
struct FolderContents {
  ListingPtr listing;
  Inode first = 0;              // entry i has the number first + i
  bool is_provisional = false;  // it shows a failure that may pass, so nobody should remember it
};

// Thread-safe. Numbers that are passed in must have come from it.
class InodeTable {
 public:
  static constexpr Inode kRoot = 1;

  explicit InodeTable(ListingPtr root);

  Node node(Inode inode);
  Inode parent(Inode inode);
  std::string path(Inode inode);  // within the mount, with no leading slash
  // The gate of the asset that it is in, if there is one.
  const AccessGate* gate(Inode inode);
  // Takes as long as the delay() of a lazy folder.
  FolderContents contents(Inode inode, const Folder& folder);

  // A folder's listing is kept from the kernel's first lookup of it until it has forgotten them all.
  void count_lookup(Inode folder);
  void forget(Inode inode, uint64_t lookups);

 private:
  struct Place {
    Inode parent;
    bool is_provisional;
    size_t index;
  };
  struct Known {
    uint64_t lookups = 0;
    ListingPtr listing;
  };

  Place place_of(Inode inode);
  ListingPtr listing_of(const Place& place);
  ListingPtr listing_of(Inode inode, const Folder& folder);
  ListingPtr kept_listing(Inode inode);

  const ListingPtr root_;
  Mutex mutex_;
  Inode next_ GUARDED_BY(mutex_) = kRoot + 1;
  // A run's owner is twice its folder's number, and one more for the folder's provisional listing.
  std::map<Inode, uint64_t> owners_ GUARDED_BY(mutex_);  // by the first number of the run
  std::unordered_map<uint64_t, Inode> firsts_ GUARDED_BY(mutex_);
  std::unordered_map<Inode, Known> known_ GUARDED_BY(mutex_);
};

}  // namespace bvpfs
