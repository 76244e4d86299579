#include "fs/file_reads.h"

#include <algorithm>

namespace bvpfs {

struct FileReads::Read {
  std::unique_ptr<ReadReply> reply;  // first, since the mount may end as soon as it goes
  std::shared_ptr<OpenFile> file;
  ByteRange range;
  bool is_seen_by_reader;
  Buffer buffer;
  GatherList gather;

  const void* volume() const { return file->node.volume; }
};

void FileReads::read(std::shared_ptr<OpenFile> file, const ByteRange& range, bool is_seen_by_reader,
                     std::unique_ptr<ReadReply> reply) {
  const auto read = std::make_shared<Read>(Read{std::move(reply), std::move(file), range, is_seen_by_reader});
  if (queue_.admit(read->volume(), [&] { return later(read); })) start(read);
}

ReadQueue::Start FileReads::later(const std::shared_ptr<Read>& read) {
  return [this, read] { read->reply->is_wanted() ? start(read) : queue_.finish(read->volume()); };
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
      [this, read](const std::exception_ptr& error) { finish(read, error); }, &read->gather);
}

void FileReads::finish(const std::shared_ptr<Read>& read, const std::exception_ptr& error) {
  const Inode inode = read->file->inode;
  const bool is_outage = error && cause_of(error) == Cause::unavailable;
  if (!error) {
    std::atomic<uint64_t>& interrupted_at = read->file->interrupted_at;
    if (interrupted_at - read->range.offset < read->range.size && read->reply->is_wanted())
      interrupted_at = OpenFile::kNowhere;
    read->reply->send(read->gather.parts(read->buffer.bytes()));
  } else if (is_outage && waits_out_outages_ && read->reply->is_wanted()) {
    log_.report_wait(inodes_.path(inode), error);
    read->gather = {};
    read->buffer = {};
    return queue_.restart(later(read));
  } else {
    read->reply->send_error(errno_for(error), [&] {
      log_.report(inodes_.path(inode), error);
      if (is_outage) report_.count_read_error();
      if (!read->is_seen_by_reader) return;
      read->file->error = errno_for(error);
      report_.add_failed_file(inodes_.path(inode), inodes_.gate(inode));
    });
  }
  queue_.finish(read->volume());
}

int FileReads::close(const OpenFile& file) {
  if (file.error != 0 || file.interrupted_at == OpenFile::kNowhere) return file.error;
  const std::string path = inodes_.path(file.inode);
  log_.report(path,
              std::make_exception_ptr(Error(Cause::io, "a signal ended a read, which was not repeated")));
  report_.add_failed_file(path, inodes_.gate(file.inode));
  return EIO;
}

}  // namespace bvpfs
