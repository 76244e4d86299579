#include "fs/inode_table.h"

namespace bvpfs {

InodeTable::InodeTable(ListingPtr root) : root_(std::move(root)) {}

InodeTable::Place InodeTable::place_of(Inode inode) {
  const Lock lock(mutex_);
  const auto [first, owner] = *std::prev(owners_.upper_bound(inode));
  return {owner / 2, owner % 2 == 1, inode - first};
}

ListingPtr InodeTable::kept_listing(Inode inode) {
  const Lock lock(mutex_);
  const auto known = known_.find(inode);
  return known == known_.end() ? nullptr : known->second.listing;
}

// A lazy folder has given out numbers only for a listing that it has made, so this does not wait.
ListingPtr InodeTable::listing_of(const Place& place) {
  if (place.is_provisional) return std::get<Folder>(node(place.parent)).lazy->error_listing();
  const ListingPtr kept = kept_listing(place.parent);
  return kept ? kept : listing_of(place.parent, std::get<Folder>(node(place.parent)));
}

ListingPtr InodeTable::listing_of(Inode inode, const Folder& folder) {
  if (ListingPtr kept = kept_listing(inode)) return kept;
  const ListingPtr listing = folder.lazy ? folder.lazy->listing() : folder.list();
  const Lock lock(mutex_);
  if (const auto known = known_.find(inode); known != known_.end() && listing)
    known->second.listing = listing;
  return listing;
}

Node InodeTable::node(Inode inode) {
  if (inode == kRoot) return Folder{[this] { return root_; }};
  const Place place = place_of(inode);
  return listing_of(place)->node(place.index);
}

Inode InodeTable::parent(Inode inode) {
  return inode == kRoot ? kRoot : place_of(inode).parent;
}

std::string InodeTable::path(Inode inode) {
  if (inode == kRoot) return "";
  const Place place = place_of(inode);
  return (place.parent == kRoot ? "" : path(place.parent) + "/") + listing_of(place)->name(place.index);
}

const AccessGate* InodeTable::gate(Inode inode) {
  for (; inode != kRoot; inode = parent(inode)) {
    const Node found = node(inode);
    if (const auto* folder = std::get_if<Folder>(&found); folder && folder->lazy) return folder->lazy->gate();
  }
  return nullptr;
}

FolderContents InodeTable::contents(Inode inode, const Folder& folder) {
  FolderContents result{listing_of(inode, folder)};
  result.is_provisional = !result.listing;
  if (result.is_provisional) result.listing = folder.lazy->error_listing();

  const uint64_t owner = 2 * inode + result.is_provisional;
  const Lock lock(mutex_);
  const auto [run, is_new] = firsts_.try_emplace(owner, next_);
  if (is_new) {
    owners_[next_] = owner;
    next_ += result.listing->size();
  }
  result.first = run->second;
  return result;
}

void InodeTable::count_lookup(Inode folder) {
  const Lock lock(mutex_);
  ++known_[folder].lookups;
}

void InodeTable::forget(Inode inode, uint64_t lookups) {
  const Lock lock(mutex_);
  const auto known = known_.find(inode);
  if (known == known_.end()) return;
  known->second.lookups -= std::min(known->second.lookups, lookups);
  if (known->second.lookups == 0) known_.erase(known);
}

}  // namespace bvpfs
