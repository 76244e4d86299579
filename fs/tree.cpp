#include "fs/tree.h"

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"

namespace bvpfs {

std::string Node::path() const {
  return parent_ && parent_->parent() ? parent_->path() + "/" + name_ : name_;
}

SharedBytes shared_text(std::string text) {
  const auto owner = std::make_shared<const std::string>(std::move(text));
  return {bytes_of(*owner), owner};
}

SharedBytes FileNode::open() const {
  const auto make_text = [this] {
    SharedBytes text = contents_.make_text();
    if (kind() != Text::live && text.bytes.size() != contents_.text_bytes) {
      fail(Cause::io, "its text has {} bytes, not the {} that were announced", text.bytes.size(),
           contents_.text_bytes);
    }
    return text;
  };
  if (kind() != Text::constant) return make_text();
  const std::lock_guard lock(mutex_);
  if (!kept_text_) kept_text_ = make_text();
  return *kept_text_;
}

uint64_t FileNode::readable(const SharedBytes& text, ByteRange wanted) const {
  const uint64_t end = text.bytes.size() + contents_.voxels.size;
  return wanted.offset < end ? std::min(wanted.size, end - wanted.offset) : 0;
}

void FileNode::read(const SharedBytes& text, Reader& reader, uint64_t offset, MutableBytes out, Loan& loan,
                    Reader::Done done) const {
  const uint64_t text_bytes = text.bytes.size();
  const uint64_t from_text = offset < text_bytes ? std::min(out.size(), text_bytes - offset) : 0;
  if (from_text > 0) std::memcpy(out.data(), text.bytes.data() + offset, from_text);
  if (from_text == out.size()) return done(nullptr);
  reader.read(*contents_.volume, contents_.voxels.offset + offset + from_text - text_bytes,
              out.subspan(from_text), std::move(done), &loan);
}

void Folder::adopt(Node& node, const Folder* parent, std::string name) {
  node.name_ = std::move(name);
  node.parent_ = parent;
}

void Folder::Listing::add(std::string name, std::unique_ptr<Node> node) {
  adopt(*node, folder_, std::move(name));
  by_name_.emplace(node->name(), node.get());
  nodes_.push_back(std::move(node));
}

const Node* Folder::Listing::find(std::string_view name) const {
  const auto entry = by_name_.find(name);
  return entry == by_name_.end() ? nullptr : entry->second;
}

std::unique_ptr<Folder::Listing> Folder::new_listing() const {
  auto listing = std::make_unique<Listing>();
  listing->folder_ = this;
  return listing;
}

const Folder::Listing& Folder::listing() const {
  if (is_filled_) return *filled_;
  const std::lock_guard lock(fill_mutex_);
  if (is_filled_) return *filled_;
  if (failed_ && std::chrono::steady_clock::now() < retry_at_) return *failed_;
  try {
    std::unique_ptr<Listing> listing = new_listing();
    fill_(*listing);
    filled_ = std::move(listing);
    is_filled_ = true;
    return *filled_;
  } catch (const std::exception& error) {
    const std::lock_guard error_lock(error_mutex_);
    if (std::exchange(error_, error.what()) != error.what()) log(Severity::error, error_);
  }
  retry_at_ = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  if (!failed_) {
    failed_ = new_listing();
    failed_->is_provisional_ = true;
    const auto error_text = [this] {
      const std::lock_guard error_lock(error_mutex_);
      return shared_text(on_one_line(error_) + "\n");
    };
    failed_->add("error.txt",
                 std::make_unique<FileNode>(FileNode::Contents{FileNode::Text::live, 0, error_text}));
  }
  return *failed_;
}

}  // namespace bvpfs
