#include "core/sources/bvp/manifest_check.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/sources/bvp/asset.h"

namespace bvpfs {
namespace {

// Enough for Asset::open(), which reads no block data.
class ManifestOnlyStore final : public Store {
 public:
  ManifestOnlyStore(Bytes manifest, std::string_view name,
                    const std::function<void(std::string_view)>& on_url)
      : manifest_(manifest), name_(name), on_url_(on_url) {}

  std::string name() const override { return name_; }
  MemberId manifest() const override { return 0; }
  MemberId find(std::string_view url) override {
    if (on_url_) on_url_(url);
    return ++members_;
  }
  void finish_finding() override {}
  MemberInfo info(MemberId) const override { return {}; }

  SharedBytes read(const MemberRead& what) override {
    if (what.member != manifest()) fail_no_data();
    if (manifest_.size() > what.max_bytes)
      fail(Cause::invalid, "{}: the manifest is over the limit of {}", name_, format_size(what.max_bytes));
    return {manifest_};
  }
  void read_into(MemberId, uint64_t, MutableBytes) override { fail_no_data(); }
  void stream(MemberId, const std::function<void(Bytes)>&) override { fail_no_data(); }
  void fetch(std::vector<Fetch>, Urgency) override { fail_no_data(); }
  void promote(const std::vector<MemberRead>&) override {}
  void invalidate(MemberId) override {}

 private:
  [[noreturn]] void fail_no_data() const {
    fail(Cause::not_found, "{}: only the manifest is at hand", name_);
  }

  const Bytes manifest_;
  const std::string name_;
  const std::function<void(std::string_view)>& on_url_;
  MemberId members_ = 0;
};

}  // namespace

void check_manifest(Bytes manifest, std::string_view name,
                    const std::function<void(std::string_view)>& on_url) {
  Asset::open(std::make_shared<ManifestOnlyStore>(manifest, name, on_url));
}

}  // namespace bvpfs
