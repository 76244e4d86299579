// The one Store. A member lies in the asset's archive, or is a file of its own.
#pragma once

#include <unordered_map>

#include "backends/archive.h"
#include "backends/local_folder.h"

namespace bvpfs {

class AssetStore : public Store {
 public:
  struct Parts {
    std::string name;
    std::shared_ptr<Object> archive_file;  // null for a folder
    Archive archive;
    std::optional<LocalFolder> local_files;  // a folder's first file is its manifest
  };

  AssetStore(Parts parts, MemoryPool& memory);

  std::string name() const override { return parts_.name; }
  MemberId manifest() const override { return parts_.archive.manifest(); }
  MemberId find(std::string_view url) override;
  void finish_finding() override;
  MemberInfo info(MemberId id) const override;

  SharedBytes read(const MemberRead& what) override;
  void read_rows(MemberId id, uint64_t offset, uint64_t row_bytes, uint64_t pitch,
                 MutableBytes rows) override;
  void stream(MemberId id, const std::function<void(Bytes)>& sink) override;

  void fetch(std::vector<Fetch> batch, Urgency urgency) override;
  void hurry(const std::vector<MemberRead>&) override {}
  void abandon() override {}

 private:
  struct Located {
    std::shared_ptr<Object> object;
    Member member;
  };

  MemberId find_local_file(std::string_view url);
  Located locate(MemberId id) const;
  uint64_t data_start(const Located& place);

  Parts parts_;
  MemoryPool& memory_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, uint64_t> header_lengths_;  // by offset, of ZIP members that are read in parts
};

}  // namespace bvpfs
