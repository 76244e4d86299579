// The files and folders of a mount. It knows nothing of FUSE. Nodes are made on first use and live as long as
// their root, so their addresses can serve as inode numbers. Thread-safe.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "core/read/reader.h"

namespace bvpfs {

class Folder;

class Node {
 public:
  virtual ~Node() = default;

  const std::string& name() const { return name_; }
  std::string path() const;  // within the mount, with no leading slash
  const Folder* parent() const { return parent_; }

 private:
  friend class Folder;
  std::string name_;
  const Folder* parent_ = nullptr;
};

// Some text, and then perhaps a range of a volume's raw file.
class FileNode final : public Node {
 public:
  enum class Text {
    constant,  // made at the first open, and kept
    stored,    // constant too, but large or remote: read again at each open, which may wait for the network
    live,      // different at each open; its size is given as 0, as in /proc
  };
  struct Contents {
    Text kind = Text::constant;
    uint64_t text_bytes = 0;
    std::function<SharedBytes()> make_text;
    const Volume* volume = nullptr;
    ByteRange voxels;
  };

  explicit FileNode(Contents contents) : contents_(std::move(contents)) {}

  Text kind() const { return contents_.kind; }
  uint64_t size() const { return contents_.text_bytes + contents_.voxels.size; }

  // The text, as one open file sees it.
  SharedBytes open() const;
  // How much of `wanted` lies before the end of the file.
  uint64_t readable(const SharedBytes& text, ByteRange wanted) const;
  // Requires that all of `out` is readable.
  void read(const SharedBytes& text, Reader& reader, uint64_t offset, MutableBytes out, Loan& loan,
            Reader::Done done) const;

 private:
  const Contents contents_;
  mutable std::mutex mutex_;
  mutable std::optional<SharedBytes> kept_text_;
};

SharedBytes shared_text(std::string text);

class Folder final : public Node {
 public:
  class Listing {
   public:
    void add(std::string name, std::unique_ptr<Node> node);
    const Node* find(std::string_view name) const;
    const std::vector<std::unique_ptr<Node>>& nodes() const { return nodes_; }
    // It shows a failure that may pass, so nobody should remember it.
    bool is_provisional() const { return is_provisional_; }

   private:
    friend class Folder;
    const Folder* folder_ = nullptr;
    bool is_provisional_ = false;
    std::vector<std::unique_ptr<Node>> nodes_;
    std::unordered_map<std::string_view, const Node*> by_name_;
  };
  using Fill = std::function<void(Listing&)>;

  // If `fill` throws, the folder holds only error.txt, and tries again when it is used some seconds later.
  explicit Folder(Fill fill, bool fill_may_wait = false)
      : fill_(std::move(fill)), fill_may_wait_(fill_may_wait) {}

  // Whether listing() might wait for the network.
  bool may_wait() const { return fill_may_wait_ && !is_filled_; }
  const Listing& listing() const;

 private:
  std::unique_ptr<Listing> new_listing() const;
  static void adopt(Node& node, const Folder* parent, std::string name);

  const Fill fill_;
  const bool fill_may_wait_;

  mutable std::mutex fill_mutex_;
  mutable std::atomic<bool> is_filled_ = false;
  mutable std::unique_ptr<Listing> filled_;
  mutable std::unique_ptr<Listing> failed_;
  mutable std::chrono::steady_clock::time_point retry_at_;
  mutable std::mutex error_mutex_;
  mutable std::string error_;
};

}  // namespace bvpfs
