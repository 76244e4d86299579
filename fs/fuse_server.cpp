#include "fs/fuse_server.h"

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>
#include <unistd.h>

#include <climits>

#include "core/base/error.h"
#include "core/base/mutex.h"
#include "core/engine/availability.h"
#include "fs/file_reads.h"
#include "fs/pending_requests.h"
#include "fs/request_loop.h"

namespace bvpfs {
namespace {

constexpr double kForever = 365 * 86400.0;
static_assert(InodeTable::kRoot == FUSE_ROOT_ID);

using SessionPtr = std::unique_ptr<fuse_session, decltype(&fuse_session_destroy)>;

SessionPtr new_session(const std::string& options, const fuse_lowlevel_ops& operations, void* user_data) {
  const char* words[] = {"bvpfs", "-o", options.c_str()};
  fuse_args arguments = FUSE_ARGS_INIT(3, const_cast<char**>(words));
  SessionPtr session(fuse_session_new(&arguments, &operations, sizeof operations, user_data),
                     fuse_session_destroy);
  fuse_opt_free_args(&arguments);
  if (!session) fail(Cause::io, "libfuse refused the options {}", options);
  return session;
}

Caller caller_of(fuse_req_t request) {
  const fuse_ctx& context = *fuse_req_ctx(request);
  return {context.uid, context.gid, context.pid};
}

class KernelReadReply final : public ReadReply {
 public:
  KernelReadReply(PendingRequests& pending, fuse_req_t request, std::function<void()> on_interrupt)
      : request_(pending, request, caller_of(request), std::move(on_interrupt)) {}

  bool is_wanted() const override { return !request_.is_claimed(); }
  void send(std::span<const Bytes> parts) override {
    const std::vector<iovec> vectors = as_iovecs(parts);
    if (fuse_req_t to = request_.claim())
      fuse_reply_iov(to, vectors.data(), static_cast<int>(vectors.size()));
  }
  void send_error(int code, const std::function<void()>& before) override {
    fuse_req_t to = request_.claim();
    if (!to) return;
    before();
    fuse_reply_err(to, code);
  }

 private:
  PendingRequests::Request request_;
};

// What open files and folders are known by. A lazy unmount leaves some open. Thread-safe.
template <class Opened>
class Handles {
 public:
  uint64_t add(std::shared_ptr<Opened> opened) {
    const Lock lock(mutex_);
    return reinterpret_cast<uint64_t>(&all_.emplace(opened.get(), opened).first->second);
  }
  static const std::shared_ptr<Opened>& get(uint64_t handle) {
    return *reinterpret_cast<const std::shared_ptr<Opened>*>(handle);  // NOLINT
  }
  void remove(uint64_t handle) {
    const std::shared_ptr<Opened> last = get(handle);  // freed after the lock
    const Lock lock(mutex_);
    all_.erase(last.get());
  }

 private:
  Mutex mutex_;
  std::unordered_map<const Opened*, std::shared_ptr<Opened>> all_ GUARDED_BY(mutex_);
};

struct OpenFolder {
  FolderContents contents;
  bool is_cacheable;
};

class Server {
 public:
  Server(ListingPtr root, Reader& reader, MemoryPool& memory, StatsReport& report,
         const ServeOptions& options)
      : options_(options),
        inodes_(std::move(root)),
        reads_(reader, memory, inodes_, report, failures_, options.waits_out_outages) {}

  static fuse_lowlevel_ops operations();

  // Returns once every request is answered.
  void stop() {
    failures_.close();
    options_.on_stopping();
    pending_.reset();
  }

 private:
  using Reply = std::function<void(fuse_req_t)>;

  static Server& of(fuse_req_t request) { return *static_cast<Server*>(fuse_req_userdata(request)); }
  static Reply refusal(int code) {
    return [code](fuse_req_t to) { fuse_reply_err(to, code); };
  }

  fuse_entry_param entry(Inode inode, const Node& node, bool is_cacheable) const;
  Reply failure(Inode inode);
  void answer(fuse_req_t request, Inode inode, Delay delay, std::function<Reply()> prepare);
  void enter(fuse_req_t request, Inode inode, std::function<Reply(OpenFolder)> prepare);

  void lookup(fuse_req_t request, Inode parent, const char* name);
  void open_folder(fuse_req_t request, Inode inode, const fuse_file_info& info);
  void read_folder(fuse_req_t request, Inode inode, size_t size, off_t offset, const OpenFolder& folder,
                   bool with_attributes);
  void open_file(fuse_req_t request, Inode inode, const fuse_file_info& info);
  void read_file(fuse_req_t request, const fuse_file_info& info, ByteRange wanted);

  const ServeOptions& options_;
  const time_t mounted_at_ = time(nullptr);
  const uint64_t page_bytes_ = sysconf(_SC_PAGESIZE);
  InodeTable inodes_;
  Availability availability_;
  FailureLog failures_;
  Handles<OpenFile> files_;
  Handles<OpenFolder> folders_;
  FileReads reads_;
  std::optional<PendingRequests> pending_{
      PendingRequests::Actions{fuse_req_interrupted, [](fuse_req_t to) { fuse_reply_err(to, EINTR); }}};
};

// For the exception that is being handled.
Server::Reply Server::failure(Inode inode) {
  failures_.report(inodes_.path(inode), std::current_exception());
  return refusal(errno_for(std::current_exception()));
}

// Runs `prepare` on a thread that may wait that long, and then the reply that it returns.
void Server::answer(fuse_req_t request, Inode inode, Delay delay, std::function<Reply()> prepare) {
  auto run = [this, inode, work = std::move(prepare)]() -> Reply {
    try {
      return work();
    } catch (...) {
      return failure(inode);
    }
  };
  if (delay == Delay::none) return run()(request);
  const auto pending = std::make_shared<PendingRequests::Request>(*pending_, request, caller_of(request));
  const auto wait = delay == Delay::disk ? Executor::Wait::disk : Executor::Wait::network;
  Executor::instance().post_waiting(wait, [run, pending] {
    if (pending->is_claimed()) return;
    const Reply reply = run();
    if (fuse_req_t to = pending->claim()) reply(to);
  });
}

// The kernel remembers nothing behind a gate, so every path through one comes here with its caller.
void Server::enter(fuse_req_t request, Inode inode, std::function<Reply(OpenFolder)> prepare) {
  const Folder folder = std::get<Folder>(inodes_.node(inode));
  answer(request, inode, folder.lazy ? folder.lazy->delay() : Delay::none,
         [this, inode, folder, caller = caller_of(request), work = std::move(prepare)] {
           const FolderContents contents = inodes_.contents(inode, folder);
           const AccessGate* gate = folder.lazy ? folder.lazy->gate() : nullptr;
           if (gate && !gate->admits(caller)) return refusal(EACCES);
           return work({contents, !gate && !contents.is_provisional});
         });
}

fuse_entry_param Server::entry(Inode inode, const Node& node, bool is_cacheable) const {
  fuse_entry_param result{};
  result.attr_timeout = kForever;
  result.entry_timeout = is_cacheable ? kForever : 0;
  const auto* file = std::get_if<FileNode>(&node);
  struct stat& status = result.attr;
  status.st_ino = result.ino = inode;
  status.st_mode = (file ? S_IFREG | 0444 : S_IFDIR | 0555) & ~options_.umask;
  status.st_nlink = 1;  // for a folder, this says that its subfolders are not counted
  status.st_uid = options_.uid;
  status.st_gid = options_.gid;
  status.st_size = file ? static_cast<off_t>(file->size()) : 0;
  status.st_blocks = static_cast<blkcnt_t>(divide_up(status.st_size, 512));
  status.st_atime = status.st_mtime = status.st_ctime = mounted_at_;
  return result;
}

void Server::lookup(fuse_req_t request, Inode parent, const char* name) {
  enter(request, parent, [this, wanted = std::string(name)](const OpenFolder& folder) -> Reply {
    const Listing& listing = *folder.contents.listing;
    const std::optional<size_t> index = listing.find(wanted);
    // The number 0 tells the kernel to remember that there is none.
    const fuse_entry_param found =
        index ? entry(folder.contents.first + *index, listing.node(*index), folder.is_cacheable)
              : entry(0, Folder(), folder.is_cacheable);
    return [this, found](fuse_req_t to) {
      if (found.ino != 0 && S_ISDIR(found.attr.st_mode)) inodes_.count_lookup(found.ino);
      if (fuse_reply_entry(to, &found) != 0) inodes_.forget(found.ino, 1);
    };
  });
}

void Server::open_folder(fuse_req_t request, Inode inode, const fuse_file_info& info) {
  enter(request, inode, [this, info](const OpenFolder& folder) -> Reply {
    return [this, info, folder](fuse_req_t to) {
      fuse_file_info opened = info;
      opened.fh = folders_.add(std::make_shared<OpenFolder>(folder));
      opened.keep_cache = opened.cache_readdir = folder.is_cacheable;
      if (fuse_reply_open(to, &opened) != 0) folders_.remove(opened.fh);
    };
  });
}

void Server::read_folder(fuse_req_t request, Inode inode, size_t size, off_t offset, const OpenFolder& folder,
                         bool with_attributes) {
  const Listing& listing = *folder.contents.listing;
  std::vector<char> reply(size);
  size_t used = 0;
  for (auto index = static_cast<size_t>(offset); index < listing.size() + 2; ++index) {
    const bool is_dots = index < 2;
    const std::string name = is_dots ? std::string(index + 1, '.') : listing.name(index - 2);
    const fuse_entry_param found =
        is_dots ? entry(index == 0 ? inode : inodes_.parent(inode), Folder(), true)
                : entry(folder.contents.first + index - 2, listing.node(index - 2), folder.is_cacheable);
    const auto next = static_cast<off_t>(index + 1);
    char* const at = reply.data() + used;
    const size_t needed = with_attributes
                              ? fuse_add_direntry_plus(request, at, size - used, name.c_str(), &found, next)
                              : fuse_add_direntry(request, at, size - used, name.c_str(), &found.attr, next);
    if (needed > size - used) break;
    used += needed;
    if (with_attributes && !is_dots && S_ISDIR(found.attr.st_mode)) inodes_.count_lookup(found.ino);
  }
  fuse_reply_buf(request, reply.data(), used);
}

void Server::open_file(fuse_req_t request, Inode inode, const fuse_file_info& info) {
  // The kernel refuses writing by itself, unless someone remounts us read-write.
  if ((info.flags & O_ACCMODE) != O_RDONLY) return void(fuse_reply_err(request, EROFS));
  const FileNode file = std::get<FileNode>(inodes_.node(inode));
  bool is_in_doubt = false;
  try {
    is_in_doubt = file.voxels.size > 0 && !Availability::check(*file.volume) && !options_.opens_partial;
  } catch (...) {
    return failure(inode)(request);
  }
  const auto prepare = [this, inode, file, info, is_in_doubt, caller = caller_of(request)]() -> Reply {
    if (is_in_doubt) availability_.confirm(*file.volume, file.voxels);
    const bool is_live = file.text->kind == Text::Kind::live;
    const auto opened = std::shared_ptr<OpenFile>(new OpenFile{
        inode, file, file.text->open(caller), options_.trace && !is_live ? inodes_.path(inode) : ""});
    return [this, opened, info, is_live](fuse_req_t to) {
      fuse_file_info result = info;
      result.fh = files_.add(opened);
      result.direct_io = options_.is_direct || is_live;
      result.keep_cache = !result.direct_io;
      result.noflush = opened->node.voxels.size == 0;  // text cannot fail
      if (fuse_reply_open(to, &result) != 0) files_.remove(result.fh);
    };
  };
  answer(request, inode, is_in_doubt ? Delay::network : file.text->delay, prepare);
}

void Server::read_file(fuse_req_t request, const fuse_file_info& info, ByteRange wanted) {
  const std::shared_ptr<OpenFile> file = files_.get(info.fh);
  if (!file->traced_path.empty()) options_.trace->record(file->traced_path, wanted.offset, wanted.size);
  wanted.size = file->readable(wanted);
  const std::string_view text = text_of(file->text.bytes);
  if (wanted.size == 0 || wanted.offset + wanted.size <= text.size())
    return void(fuse_reply_buf(request, text.data() + std::min(wanted.offset, text.size()), wanted.size));
  // The kernel passes on no failure of its readahead. If a reader wants one of those pages, it asks again for
  // that alone.
  const bool is_seen_by_reader = options_.is_direct || (info.flags & O_DIRECT) || wanted.size <= page_bytes_;
  std::function<void()> on_interrupt;
  if (is_seen_by_reader)
    on_interrupt = [opened = file.get(), at = wanted.offset] { opened->interrupted_at = at; };
  reads_.read(file, wanted, is_seen_by_reader,
              std::make_unique<KernelReadReply>(*pending_, request, std::move(on_interrupt)));
}

fuse_lowlevel_ops Server::operations() {
  fuse_lowlevel_ops ops{};
  ops.init = [](void* server, fuse_conn_info* connection) {
    // A reply is one writev(), with a header, and each lent run may have a gap in front of it.
    connection->max_write = std::min<unsigned>(connection->max_write, kMiB);
    static_assert(kMiB / GatherList::kShortestRun * 2 + 2 <= IOV_MAX);
    connection->max_background = connection->congestion_threshold = UINT16_MAX;  // see ReadQueue
    // Nothing changes under the kernel's cache, and requests are too small to be worth a pipe.
    connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_SPLICE_READ);
    const ServeOptions& options = static_cast<Server*>(server)->options_;
    // The kernel reads past the end of each run, which over a network is paid for. Our own prefetch knows
    // better.
    const auto readahead = std::max<unsigned>(32 * kKiB, 2 * sysconf(_SC_PAGESIZE));  // it counts whole pages
    if (options.is_remote) connection->max_readahead = std::min(connection->max_readahead, readahead);
    options.on_ready();
  };
  ops.lookup = [](fuse_req_t request, fuse_ino_t parent, const char* name) {
    of(request).lookup(request, parent, name);
  };
  ops.forget = [](fuse_req_t request, fuse_ino_t inode, uint64_t lookups) {
    of(request).inodes_.forget(inode, lookups);
    fuse_reply_none(request);
  };
  ops.getattr = [](fuse_req_t request, fuse_ino_t inode, fuse_file_info*) {
    const fuse_entry_param found = of(request).entry(inode, of(request).inodes_.node(inode), true);
    fuse_reply_attr(request, &found.attr, kForever);
  };
  ops.opendir = [](fuse_req_t request, fuse_ino_t inode, fuse_file_info* info) {
    of(request).open_folder(request, inode, *info);
  };
  ops.readdir = [](fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, fuse_file_info* info) {
    of(request).read_folder(request, inode, size, offset, *Handles<OpenFolder>::get(info->fh), false);
  };
  ops.readdirplus = [](fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                       fuse_file_info* info) {
    of(request).read_folder(request, inode, size, offset, *Handles<OpenFolder>::get(info->fh), true);
  };
  ops.releasedir = [](fuse_req_t request, fuse_ino_t, fuse_file_info* info) {
    of(request).folders_.remove(info->fh);
    fuse_reply_err(request, 0);
  };
  ops.open = [](fuse_req_t request, fuse_ino_t inode, fuse_file_info* info) {
    of(request).open_file(request, inode, *info);
  };
  ops.read = [](fuse_req_t request, fuse_ino_t, size_t size, off_t offset, fuse_file_info* info) {
    of(request).read_file(request, *info, {static_cast<uint64_t>(offset), size});
  };
  ops.flush = [](fuse_req_t request, fuse_ino_t, fuse_file_info* info) {
    fuse_reply_err(request, of(request).reads_.close(*Handles<OpenFile>::get(info->fh)));
  };
  ops.release = [](fuse_req_t request, fuse_ino_t, fuse_file_info* info) {
    of(request).files_.remove(info->fh);
    fuse_reply_err(request, 0);
  };
  return ops;
}

}  // namespace

struct KernelMount::Session {
  SessionPtr session;
};

KernelMount::KernelMount(const std::string& mountpoint, const KernelMountOptions& options) {
  char* escaped = nullptr;
  fuse_opt_add_opt_escaped(&escaped, ("fsname=" + options.source_name).c_str());
  const std::unique_ptr<char, decltype(&free)> fsname(escaped, free);
  const std::string all = fmt::format("ro,nosuid,nodev,noatime,default_permissions,subtype=bvpfs,{}{}",
                                      escaped, options.allow_other ? ",allow_other" : "");
  session_ = std::make_unique<Session>(Session{new_session(all, {}, nullptr)});
  if (fuse_session_mount(session_->session.get(), mountpoint.c_str()) != 0)
    fail(Cause::io, "could not mount on {}", mountpoint);
}

KernelMount::~KernelMount() {
  fuse_session_unmount(session_->session.get());
}

int KernelMount::descriptor() const {
  return fuse_session_fd(session_->session.get());
}

void serve(File connection, ListingPtr root, Reader& reader, MemoryPool& memory, StatsReport& report,
           const ServeOptions& options) {
  Server server(std::move(root), reader, memory, report, options);
  const SessionPtr session = new_session("ro", Server::operations(), &server);
  const int descriptor = dup(connection.descriptor());  // the session closes it
  if (fuse_session_mount(session.get(), fmt::format("/dev/fd/{}", descriptor).c_str()) != 0)
    fail(Cause::io, "libfuse refused the connection");

  run_request_loop(descriptor, [&]() -> Receiver {
    const auto buffer = std::shared_ptr<fuse_buf>(new fuse_buf{}, [](fuse_buf* used) {
      free(used->mem);
      delete used;
    });
    return {[&session, buffer] { return fuse_session_receive_buf(session.get(), buffer.get()); },
            [&session, buffer] { fuse_session_process_buf(session.get(), buffer.get()); },
            [&reader] { return reader.help(); }};
  });
  server.stop();
}

}  // namespace bvpfs
