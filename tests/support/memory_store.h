// A Store that tests can fill, count, hold back and make fail.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "core/base/error.h"
#include "core/base/executor.h"
#include "core/volume/store.h"

namespace bvpfs::test {

class MemoryStore final : public Store {
 public:
  static constexpr MemberId kAbsent = ~MemberId{0};  // is found missing only when it is read

  // Set these before the asset is opened.
  std::map<std::string, std::string, std::less<>> files;
  bool is_remote = false;

  std::atomic<bool> is_failing = false;
  std::atomic<bool> loses_cached_copies = false;
  std::atomic<uint64_t> reads = 0;
  std::atomic<uint64_t> bytes_read = 0;
  std::atomic<uint64_t> promoted = 0;
  std::mutex network;  // no fetch is delivered while a test holds it

  std::string name() const override { return "memory"; }
  MemberId manifest() const override { return 0; }
  MemberId find(std::string_view url) override {
    const auto file = files.find(url);
    if (file == files.end()) fail(Cause::not_found, "{} is missing", url);
    members_.push_back(&file->second);
    return members_.size();
  }
  void finish_finding() override {}
  MemberInfo info(MemberId member) const override {
    return {member == kAbsent ? std::nullopt : std::optional(contents(member).size()), is_remote, true,
            false};
  }

  SharedBytes read(const MemberRead& what) override {
    ++reads;
    if (is_failing) fail(Cause::io, "the store is down");
    if (what.member == kAbsent) fail(Cause::not_found, "there is no such file");
    const Bytes all = contents(what.member);
    bytes_read += what.range ? what.range->size : all.size();
    if (what.range ? what.range->offset + what.range->size > all.size() : all.size() > what.max_bytes) {
      fail(Cause::invalid, "the member has the wrong size");
    }
    return {what.range ? all.subspan(what.range->offset, what.range->size) : all};
  }
  void read_into(MemberId member, uint64_t offset, MutableBytes out) override {
    std::memcpy(out.data(), read({member, ByteRange{offset, out.size()}}).bytes.data(), out.size());
  }
  void stream(MemberId member, const std::function<void(Bytes)>& sink) override {
    const Bytes all = read({member, std::nullopt, ~uint64_t{0}}).bytes;
    for (size_t at = 0; at < all.size(); at += 70'001)
      sink(all.subspan(at, std::min<size_t>(70'001, all.size() - at)));
  }
  void fetch(std::vector<Fetch> batch, Urgency urgency) override {
    for (Fetch& each : batch) {
      threads_.post(urgency, [this, one = std::move(each)] {
        { const std::lock_guard held_back(network); }
        one.done([this, what = one.what, is_lost = loses_cached_copies && !one.skips_cache] {
          if (is_lost) throw CachedCopyLost();
          return read(what);
        });
      });
    }
  }
  void promote(const std::vector<MemberRead>& overdue) override { promoted += overdue.size(); }
  void invalidate(MemberId) override {}

 private:
  Bytes contents(MemberId member) const {
    return bytes_of(member == 0 ? files.at("manifest.json") : *members_[member - 1]);
  }

  std::vector<const std::string*> members_;
  Executor threads_{2};
};

}  // namespace bvpfs::test
