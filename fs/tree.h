// The files and folders of a mount. It knows nothing of FUSE.
//
// A node is a small value that its folder's listing makes on request, so a folder of any size costs nothing
// for each entry. All of it is thread-safe.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <variant>

#include "core/base/mutex.h"
#include "core/engine/reader.h"
#include "fs/access_gate.h"

namespace bvpfs {

// What a request may have to wait for, and so which threads may serve it.
enum class Delay { none, disk, network };

// The start of a file, which the files of all frames share.
class Text {
 public:
  enum class Kind {
    constant,  // made at the first open, and kept
    stored,    // constant too, but large or remote: kept only while it is open
    live,      // different at each open; its size is given as 0, as in /proc
  };
  using Make = std::function<SharedBytes(const Caller&)>;

  Text(Kind its_kind, uint64_t its_size, Make make, Delay its_delay = Delay::none)
      : kind(its_kind), size(its_size), delay(its_delay), make_(std::move(make)) {}

  // As one open file sees it.
  SharedBytes open(const Caller& caller) const;

  const Kind kind;
  const uint64_t size;
  const Delay delay;  // of open()

 private:
  const Make make_;
  mutable Mutex mutex_;
  mutable Bytes bytes_ GUARDED_BY(mutex_);
  mutable std::weak_ptr<const void> owner_ GUARDED_BY(mutex_);
  mutable std::shared_ptr<const void> kept_ GUARDED_BY(mutex_);
};

SharedBytes shared_text(std::string text);

// Some text, and then perhaps a range of a volume's raw file.
struct FileNode {
  std::shared_ptr<const Text> text;
  const Volume* volume = nullptr;
  ByteRange voxels;

  uint64_t size() const { return text->size + voxels.size; }
};

class Listing;
using ListingPtr = std::shared_ptr<const Listing>;
class LazyFolder;

// Has one of the two.
struct Folder {
  std::function<ListingPtr()> list;  // quick, and gives the same names each time
  const LazyFolder* lazy = nullptr;
};

using Node = std::variant<FileNode, Folder>;

class Listing {
 public:
  virtual ~Listing() = default;

  virtual size_t size() const = 0;
  virtual std::string name(size_t index) const = 0;
  virtual Node node(size_t index) const = 0;
  virtual std::optional<size_t> find(std::string_view name) const = 0;
};

// A listing that holds its entries. Add them all before sharing it.
class NamedListing : public Listing {
 public:
  void add(std::string name, Node node);

  size_t size() const override { return entries_.size(); }
  std::string name(size_t index) const override { return entries_[index].first; }
  Node node(size_t index) const override { return entries_[index].second; }
  std::optional<size_t> find(std::string_view name) const override;

 private:
  std::vector<std::pair<std::string, Node>> entries_;
  std::map<std::string, size_t, std::less<>> by_name_;
};

// A folder whose listing is slow to make and may fail. It then holds only error.txt, and tries again when it
// is used some seconds later.
class LazyFolder {
 public:
  // `gate` may be null.
  LazyFolder(std::function<ListingPtr()> make, Delay delay, std::shared_ptr<const AccessGate> gate);

  Delay delay() const { return is_made_ ? Delay::none : delay_; }
  const AccessGate* gate() const { return gate_.get(); }
  // Null if it has failed.
  ListingPtr listing() const;
  const ListingPtr& error_listing() const { return error_listing_; }

 private:
  const std::function<ListingPtr()> make_;
  const Delay delay_;
  const std::shared_ptr<const AccessGate> gate_;
  ListingPtr error_listing_;

  mutable Mutex make_mutex_;
  mutable std::atomic<bool> is_made_ = false;
  mutable ListingPtr made_;  // written under the lock, and constant once is_made_
  mutable std::chrono::steady_clock::time_point retry_at_ GUARDED_BY(make_mutex_);

  mutable Mutex error_mutex_;
  mutable std::string error_ GUARDED_BY(error_mutex_);
};

}  // namespace bvpfs
