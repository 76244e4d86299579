// Open files, and what becomes of their reads.
#pragma once

#include "core/base/trace.h"
#include "fs/failure_log.h"
#include "fs/inode_table.h"
#include "fs/read_queue.h"
#include "fs/stats_report.h"

namespace bvpfs {

struct OpenFile {
  static constexpr uint64_t kNowhere = ~uint64_t{0};

  const Inode inode;
  const FileNode node;
  const SharedBytes text;
  const std::string traced_path;                    // empty unless its reads are traced
  std::atomic<int> error = 0;                       // of a read that its reader saw fail, for close()
  std::atomic<uint64_t> interrupted_at = kNowhere;  // by a signal, and not read since

  // How much of `wanted` lies before the end of the file.
  uint64_t readable(const ByteRange& wanted) const {
    const uint64_t end = text.bytes.size() + node.voxels.size;
    return wanted.offset < end ? std::min(wanted.size, end - wanted.offset) : 0;
  }
};

// Whoever waits for one read.
class ReadReply {
 public:
  virtual ~ReadReply() = default;

  virtual bool is_wanted() const = 0;
  // One of these is called, once.
  virtual void send(std::span<const Bytes> parts) = 0;
  // Calls `before` first, unless the reader has gone.
  virtual void send_error(int code, const std::function<void()>& before) = 0;
};

// Thread-safe.
class FileReads {
 public:
  FileReads(Reader& reader, MemoryPool& memory, InodeTable& inodes, StatsReport& report, FailureLog& log,
            bool waits_out_outages)
      : reader_(reader),
        memory_(memory),
        inodes_(inodes),
        report_(report),
        log_(log),
        waits_out_outages_(waits_out_outages) {}

  // `range` is readable, and reaches into the voxels. A short reply would mean the end of the file, so each
  // is whole or an error.
  void read(std::shared_ptr<OpenFile> file, const ByteRange& range, bool is_seen_by_reader,
            std::unique_ptr<ReadReply> reply);
  // The errno for close(), or 0.
  int close(const OpenFile& file);

 private:
  struct Read;

  void start(const std::shared_ptr<Read>& read);
  void finish(const std::shared_ptr<Read>& read, const std::exception_ptr& error);
  ReadQueue::Start later(const std::shared_ptr<Read>& read);

  Reader& reader_;
  MemoryPool& memory_;
  InodeTable& inodes_;
  StatsReport& report_;
  FailureLog& log_;
  const bool waits_out_outages_;
  // In a small budget, the replies that a scan has in flight would push out the chunks that it is using.
  MemoryPool beside_budget_{4 * kMiB};

  ReadQueue queue_;
};

}  // namespace bvpfs
