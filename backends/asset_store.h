// The one Store. A member lies in the asset's archive, or is a file of its own; either may be local or
// remote.
#pragma once

#include <unordered_map>

#include "backends/archive/archive.h"
#include "backends/file/local_folder.h"
#include "backends/fingerprint.h"
#include "backends/http/remote_folder.h"
#include "core/base/mutex.h"

namespace bvpfs {

class AssetStore : public Store {
 public:
  // A folder has no archive, and its manifest is the first of its local or remote files.
  struct Parts {
    std::string name;
    std::shared_ptr<VersionCheck> versions;
    Fingerprint fingerprint;
    std::shared_ptr<Object> archive_file;
    std::shared_ptr<Resource> remote_archive;  // of archive_file, if that is remote
    Archive archive;
    std::optional<LocalFolder> local_files;      // absent for a remote asset
    std::unique_ptr<RemoteFolder> remote_files;  // for a local asset, made when it first names a URL
    std::function<std::unique_ptr<RemoteFolder>()> make_remote_files;
  };

  AssetStore(Parts parts, MemoryPool& memory);

  std::string name() const override { return parts_.name; }
  MemberId manifest() const override { return parts_.archive.manifest(); }
  MemberId find(std::string_view url) override;
  void finish_finding() override;
  MemberInfo info(MemberId id) const override;

  SharedBytes read(const MemberRead& what) override;
  void read_into(MemberId id, uint64_t offset, MutableBytes out) override;
  void stream(MemberId id, const std::function<void(Bytes)>& sink) override;

  void fetch(std::vector<Fetch> batch, Urgency urgency) override;
  void promote(const std::vector<MemberRead>& reads) override;
  void invalidate(MemberId id) override;

  void finish_opening(bool has_checksums) override;
  Error explain(const Error& error) override;
  void check_unchanged() override;
  bool is_answering() const override;
  std::optional<size_t> find_missing(const std::vector<MemberRead>& reads) override;
  void check_server(MemberId id) override;
  std::vector<LocalPath> local_files() const override;

  // Null if it names no URL.
  const Owner* remote_owner() const { return parts_.remote_files ? &parts_.remote_files->owner() : nullptr; }

 private:
  // A member that is a file of its own.
  struct Loose {
    uint32_t file : 31;
    uint32_t is_remote : 1;
  };
  struct Located {
    std::shared_ptr<Object> object;
    Member member;
  };

  Loose find_loose(std::string_view url);
  uint32_t find_local_file(std::string_view url);
  bool in_archive(MemberId id) const { return id < parts_.archive.size(); }
  Loose loose(MemberId id) const { return loose_[id - parts_.archive.size()]; }
  Located locate(MemberId id, uint64_t head_bytes) const;

  std::optional<uint64_t> known_header_length(const Member& member);
  uint64_t learn_header_length(const Member& member, Bytes header);
  uint64_t data_start(const Located& place);

  void check_manifest(const ByteRange& span, Bytes bytes);
  void compare_if_drifted();
  Error changed() const;

  FileRead file_read(const MemberRead& what) const;
  FileRead header_read(const Member& member) const;
  void add_reads(Fetch& fetch, std::vector<FileRead>& file_reads);
  void add_reads_for_zip_part(Fetch& fetch, FileRead part, std::vector<FileRead>& file_reads);

  Parts parts_;
  MemoryPool& memory_;
  std::vector<Loose> loose_;
  std::optional<uint64_t> manifest_checksum_;

  Mutex mutex_;
  std::optional<Error> stale_ GUARDED_BY(mutex_);
  std::unordered_map<uint64_t, uint64_t> header_lengths_
      GUARDED_BY(mutex_);  // by offset, of ZIP members that are read in parts
};

}  // namespace bvpfs
