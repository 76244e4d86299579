#include "fs/file_reads.h"

#include <unistd.h>

#include <algorithm>

namespace bvpfs {

struct FileReads::Read {
  std::unique_ptr<ReadReply> reply;  // first, since the mount may end as soon as it goes
  std::shared_ptr<OpenFile> file;
  ByteRange range;
  bool is_direct;
  Buffer buffer;
  Loan loan;

  const void* asset() const { return &file->node.volume->graph(); }
};

void FileReads::read(std::shared_ptr<OpenFile> file, const ByteRange& range, bool is_direct,
                     std::unique_ptr<ReadReply> reply) {
  const auto read = std::make_shared<Read>(Read{std::move(reply), std::move(file), range, is_direct});
  if (queue_.admit(read->asset(), [&] { return [this, read] { start(read); }; })) start(read);
}

void FileReads::start(const std::shared_ptr<Read>& read) {
  constexpr uint64_t kSmallBudget = 64 * kMiB;
  const auto [offset, size] = read->range;
  const bool goes_beside =
      memory_.limit() < kSmallBudget && beside_budget_.used() + size <= beside_budget_.limit();
  if (const auto error = failure_of(
          [&, bytes = size] { read->buffer = (goes_beside ? beside_budget_ : memory_).allocate(bytes); })) {
    return finish(read, error);
  }
  const Bytes text = read->file->text.bytes;
  const Bytes header = text.subspan(std::min(offset, text.size()));
  std::copy(header.begin(), header.end(), read->buffer.data());
  const FileNode& node = read->file->node;
  reader_.read(
      *node.volume, node.voxels.offset + offset + header.size() - text.size(),
      read->buffer.bytes().subspan(header.size()),
      [this, read](const std::exception_ptr& error) { finish(read, error); }, &read->loan);
}

void FileReads::finish(const std::shared_ptr<Read>& read, const std::exception_ptr& error) {
  const Inode inode = read->file->inode;
  const bool is_outage = error && cause_of(error) == Cause::unavailable;
  if (!error) {
    read->reply->send(read->loan.parts(read->buffer.bytes()));
  } else if (is_outage && waits_out_outages_ && read->reply->is_wanted()) {
    log_.report_wait(inodes_.path(inode), error);
    read->loan = {};
    read->buffer = {};
    return queue_.restart([this, read] { start(read); });
  } else {
    read->reply->send_error(errno_for(error), [&] {
      log_.report(inodes_.path(inode), error);
      if (is_outage) report_.count_read_error();
      if (!is_seen_by_reader(*read)) return;
      read->file->error = errno_for(error);
      report_.add_failed_file(inodes_.path(inode), inodes_.gate(inode));
    });
  }
  queue_.finish(read->asset());
}

// The kernel passes on no failure of its readahead. If a reader wants one of those pages, it asks again for
// that alone.
bool FileReads::is_seen_by_reader(const Read& read) {
  if (read.is_direct || read.range.size <= static_cast<uint64_t>(sysconf(_SC_PAGESIZE))) return true;
  const std::lock_guard lock(mutex_);
  const bool is_repeat = std::ranges::any_of(recent_failures_, [&](const auto& failure) {
    return failure.first == read.file->inode &&
           read.range.offset - failure.second.offset < failure.second.size;
  });
  recent_failures_.emplace_front(read.file->inode, read.range);
  recent_failures_.resize(std::min<size_t>(recent_failures_.size(), 256));
  return is_repeat;
}

}  // namespace bvpfs
