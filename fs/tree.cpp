#include "fs/tree.h"

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"

namespace bvpfs {

SharedBytes shared_text(std::string text) {
  const auto owner = std::make_shared<const std::string>(std::move(text));
  return {bytes_of(*owner), owner};
}

SharedBytes Text::open(const Caller& caller) const {
  if (kind == Kind::live) return make_(caller);
  Lock lock(mutex_);
  if (std::shared_ptr<const void> owner = owner_.lock()) return {bytes_, std::move(owner)};
  SharedBytes text;
  if (delay == Delay::network) {
    lock.unlock();  // or each open would wait out the timeouts of those before it
    text = make_(caller);
    lock.lock();
  } else {
    text = make_(caller);
  }
  if (text.bytes.size() != size)
    fail(Cause::io, "its text has {} bytes, not the {} that were announced", text.bytes.size(), size);
  bytes_ = text.bytes;
  owner_ = text.owner;
  if (kind == Kind::constant) kept_ = text.owner;
  return text;
}

void NamedListing::add(std::string name, Node node) {
  by_name_.emplace(name, entries_.size());
  entries_.emplace_back(std::move(name), std::move(node));
}

std::optional<size_t> NamedListing::find(std::string_view name) const {
  const auto entry = by_name_.find(name);
  return entry == by_name_.end() ? std::nullopt : std::optional(entry->second);
}

LazyFolder::LazyFolder(std::function<ListingPtr()> make, Delay delay, std::shared_ptr<const AccessGate> gate)
    : make_(std::move(make)), delay_(delay), gate_(std::move(gate)) {
  const auto listing = std::make_shared<NamedListing>();
  listing->add("error.txt", FileNode{std::make_shared<Text>(Text::Kind::live, 0, [this](const Caller&) {
                 const Lock lock(error_mutex_);
                 return shared_text(on_one_line(error_) + "\n");
               })});
  error_listing_ = listing;
}

ListingPtr LazyFolder::listing() const {
  if (is_made_) return made_;
  const Lock lock(make_mutex_);
  if (is_made_ || std::chrono::steady_clock::now() < retry_at_) return made_;
  try {
    const FallibleAllocations may_fail;
    made_ = make_();
    is_made_ = true;
  } catch (const std::exception& error) {
    const Lock error_lock(error_mutex_);
    if (std::exchange(error_, error.what()) != error.what()) log(Severity::error, error_);
    retry_at_ = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  }
  return made_;
}

}  // namespace bvpfs
