#include "fs/fuse_server.h"

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>
#include <unistd.h>

#include <climits>
#include <condition_variable>
#include <thread>

#include "core/error.h"
#include "core/log.h"
#include "core/read/workers.h"
#include "fs/failure_log.h"
#include "fs/request_loop.h"

namespace bvpfs {
namespace {

constexpr double kForever = 365 * 86400.0;
constexpr unsigned kWaitingThreads = 16;
// Most programs do not expect EINTR from a file, and a mapped page that fails is fatal. So a signal ends only
// a request that is really stuck.
constexpr std::chrono::milliseconds kInterruptGrace{250};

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

struct OpenFile {
  const FileNode& node;
  SharedBytes text;
  std::string path;  // if tracing
};

class Server {
 public:
  Server(const Folder& root, Reader& reader, MemoryPool& memory, const ServeOptions& options)
      : root_(root), reader_(reader), memory_(memory), options_(options) {}

  static fuse_lowlevel_ops operations();

  // Returns once every request is answered.
  void stop() {
    failures_.close();
    options_.on_stopping();
    std::unique_lock lock(mutex_);
    all_answered_.wait(lock, [this] { return unanswered_ == 0; });
  }

 private:
  class Deferred;

  static Server& of(fuse_req_t request) { return *static_cast<Server*>(fuse_req_userdata(request)); }

  template <class Kind = Node>
  const Kind& node(fuse_ino_t inode) const {
    return static_cast<const Kind&>(inode == FUSE_ROOT_ID ? root_
                                                          : *reinterpret_cast<const Node*>(inode));  // NOLINT
  }

  fuse_entry_param entry(const Node* node, bool is_provisional) const;
  template <class Prepare>
  void answer(fuse_req_t request, const Node& node, bool may_wait, Prepare prepare);
  int errno_for(const Node& node, const std::exception_ptr& error);

  void lookup(fuse_req_t request, fuse_ino_t parent, const char* name);
  void open_folder(fuse_req_t request, fuse_ino_t inode, const fuse_file_info& info);
  void read_folder(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, uint64_t handle,
                   bool with_attributes);
  void open_file(fuse_req_t request, fuse_ino_t inode, const fuse_file_info& info);
  void read_file(fuse_req_t request, const OpenFile& file, ByteRange wanted);
  void close_file(const OpenFile* file);

  const Folder& root_;
  Reader& reader_;
  MemoryPool& memory_;
  MemoryPool beside_budget_{4 * kMiB};
  const ServeOptions& options_;
  const time_t mounted_at_ = time(nullptr);
  FailureLog failures_;

  std::mutex mutex_;
  std::condition_variable all_answered_;
  size_t unanswered_ = 0;
  std::unordered_map<const OpenFile*, std::unique_ptr<OpenFile>> open_files_;  // a lazy unmount leaves some

  Workers interrupter_{1};
  Workers waiting_threads_{kWaitingThreads};  // for what may wait on the network, other than reads
};

// A request that is answered later, from any thread, or with EINTR if its caller gives up first.
class Server::Deferred : public std::enable_shared_from_this<Deferred> {
 public:
  static std::shared_ptr<Deferred> of(fuse_req_t request) {
    auto deferred = std::make_shared<Deferred>(request);
    fuse_req_interrupt_func(request, on_interrupt, deferred.get());
    return deferred;
  }

  explicit Deferred(fuse_req_t request) : server_(Server::of(request)), request_(request) {
    const std::lock_guard lock(server_.mutex_);
    ++server_.unanswered_;
  }
  ~Deferred() {
    buffer = {};
    loan = {};
    const std::lock_guard lock(server_.mutex_);
    if (--server_.unanswered_ == 0) server_.all_answered_.notify_all();
  }

  // The request, for the first caller only, who must reply to it.
  fuse_req_t claim() {
    if (is_claimed_.exchange(true)) return nullptr;
    fuse_req_interrupt_func(request_, nullptr, nullptr);  // waits for a running on_interrupt()
    return request_;
  }

  // Of a read.
  Buffer buffer;
  Loan loan;

 private:
  // libfuse holds the request's lock here, so the reply has to come from another thread.
  static void on_interrupt(fuse_req_t, void* data) {
    auto* self = static_cast<Deferred*>(data);
    const auto deadline = std::chrono::steady_clock::now() + kInterruptGrace;
    self->server_.interrupter_.post(Urgency::demand, [weak = self->weak_from_this(), deadline] {
      if (!weak.expired()) std::this_thread::sleep_until(deadline);
      const std::shared_ptr<Deferred> deferred = weak.lock();
      if (fuse_req_t request = deferred ? deferred->claim() : nullptr) fuse_reply_err(request, EINTR);
    });
  }

  Server& server_;
  fuse_req_t request_;
  std::atomic<bool> is_claimed_ = false;
};

// The one place where errors become errno.
int Server::errno_for(const Node& node, const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& failure) {
    failures_.report(fmt::format("{}: {}", node.path(), failure.what()));
    const auto* known = dynamic_cast<const Error*>(&failure);
    return known && known->cause() == Cause::stale ? ESTALE : EIO;
  }
}

// prepare() returns the function that replies.
template <class Prepare>
void Server::answer(fuse_req_t request, const Node& node, bool may_wait, Prepare prepare) {
  const auto run = [this, &node, prepare](auto claim) {
    try {
      const auto reply = prepare();
      if (fuse_req_t claimed = claim()) reply(claimed);
    } catch (...) {
      const int code = errno_for(node, std::current_exception());
      if (fuse_req_t claimed = claim()) fuse_reply_err(claimed, code);
    }
  };
  if (!may_wait) return run([request] { return request; });
  waiting_threads_.post(Urgency::demand,
                        [run, deferred = Deferred::of(request)] { run([&] { return deferred->claim(); }); });
}

// With no node, this tells the kernel to remember that there is none.
fuse_entry_param Server::entry(const Node* node, bool is_provisional) const {
  fuse_entry_param result{};
  result.attr_timeout = kForever;
  result.entry_timeout = is_provisional ? 0 : kForever;
  if (!node) return result;

  const auto* file = dynamic_cast<const FileNode*>(node);
  struct stat& status = result.attr;
  status.st_ino = result.ino = node == &root_ ? FUSE_ROOT_ID : reinterpret_cast<fuse_ino_t>(node);
  status.st_mode = (file ? S_IFREG | 0444 : S_IFDIR | 0555) & ~options_.umask;
  status.st_nlink = 1;  // for a folder, this says that its subfolders are not counted
  status.st_uid = options_.uid;
  status.st_gid = options_.gid;
  status.st_size = file ? static_cast<off_t>(file->size()) : 0;
  status.st_blocks = static_cast<blkcnt_t>(divide_up(status.st_size, 512));
  status.st_atime = status.st_mtime = status.st_ctime = mounted_at_;
  return result;
}

void Server::lookup(fuse_req_t request, fuse_ino_t parent, const char* name) {
  const auto& folder = node<Folder>(parent);
  answer(request, folder, folder.may_wait(), [this, &folder, wanted = std::string(name)] {
    const Folder::Listing& listing = folder.listing();
    return [found = entry(listing.find(wanted), listing.is_provisional())](fuse_req_t to) {
      fuse_reply_entry(to, &found);
    };
  });
}

void Server::open_folder(fuse_req_t request, fuse_ino_t inode, const fuse_file_info& info) {
  const auto& folder = node<Folder>(inode);
  answer(request, folder, folder.may_wait(), [&folder, info] {
    const Folder::Listing& listing = folder.listing();
    fuse_file_info opened = info;
    opened.fh = reinterpret_cast<uint64_t>(&listing);
    opened.keep_cache = opened.cache_readdir = !listing.is_provisional();
    return [opened](fuse_req_t to) { fuse_reply_open(to, &opened); };
  });
}

void Server::read_folder(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, uint64_t handle,
                         bool with_attributes) {
  const Node& folder = node(inode);
  const auto& listing = *reinterpret_cast<const Folder::Listing*>(handle);  // NOLINT
  std::vector<char> reply(size);
  size_t used = 0;
  for (auto index = static_cast<size_t>(offset); index < listing.nodes().size() + 2; ++index) {
    const Node* child = index >= 2                      ? listing.nodes()[index - 2].get()
                        : index == 1 && folder.parent() ? folder.parent()
                                                        : &folder;
    const char* name = index >= 2 ? child->name().c_str() : index == 1 ? ".." : ".";
    const fuse_entry_param found = entry(child, listing.is_provisional());
    const auto next = static_cast<off_t>(index + 1);
    const size_t needed =
        with_attributes
            ? fuse_add_direntry_plus(request, reply.data() + used, size - used, name, &found, next)
            : fuse_add_direntry(request, reply.data() + used, size - used, name, &found.attr, next);
    if (needed > size - used) break;
    used += needed;
  }
  fuse_reply_buf(request, reply.data(), used);
}

void Server::open_file(fuse_req_t request, fuse_ino_t inode, const fuse_file_info& info) {
  // The kernel refuses writing by itself, unless someone remounts us read-write.
  if ((info.flags & O_ACCMODE) != O_RDONLY) return void(fuse_reply_err(request, EROFS));
  const auto& file = node<FileNode>(inode);
  answer(request, file, file.kind() == FileNode::Text::stored, [this, &file, info] {
    return [this, &file, info, text = file.open()](fuse_req_t to) {
      auto* handle = new OpenFile{file, text, options_.trace ? file.path() : ""};
      {
        const std::lock_guard lock(mutex_);
        open_files_.emplace(handle, handle);
      }
      fuse_file_info opened = info;
      opened.fh = reinterpret_cast<uint64_t>(handle);
      opened.direct_io = options_.is_direct || file.kind() == FileNode::Text::live;
      opened.keep_cache = !opened.direct_io;
      opened.noflush = true;
      if (fuse_reply_open(to, &opened) != 0) close_file(handle);
    };
  });
}

void Server::close_file(const OpenFile* file) {
  std::unique_lock lock(mutex_);
  const auto closed = open_files_.extract(file);
  lock.unlock();
}

// A short reply would mean the end of the file, so each is whole or an error.
void Server::read_file(fuse_req_t request, const OpenFile& file, ByteRange wanted) {
  if (options_.trace && file.node.kind() != FileNode::Text::live)
    options_.trace->record(file.path, wanted.offset, wanted.size);
  const FileNode& node = file.node;
  const SharedBytes text = file.text;
  // An interrupt can let the file be closed at any time from here on.
  const std::shared_ptr<Deferred> deferred = Deferred::of(request);
  const auto done = [this, deferred, &node](const std::exception_ptr& error) {
    const int code = error ? errno_for(node, error) : 0;
    fuse_req_t to = deferred->claim();
    if (to && error) fuse_reply_err(to, code);
    if (!to || error) return;
    const std::vector<iovec> parts = as_iovecs(deferred->loan.parts(deferred->buffer.bytes()));
    fuse_reply_iov(to, parts.data(), static_cast<int>(parts.size()));
  };
  try {
    // In a small budget, the replies that a scan has in flight would push out the chunks that it is using.
    constexpr uint64_t kSmallBudget = 64 * kMiB;
    const size_t size = node.readable(text, wanted);
    const bool goes_beside =
        memory_.limit() < kSmallBudget && beside_budget_.used() + size <= beside_budget_.limit();
    deferred->buffer = (goes_beside ? beside_budget_ : memory_).allocate(size);
  } catch (...) {
    return done(std::current_exception());
  }
  node.read(text, reader_, wanted.offset, deferred->buffer.bytes(), deferred->loan, done);
}

fuse_lowlevel_ops Server::operations() {
  fuse_lowlevel_ops ops{};
  ops.init = [](void* server, fuse_conn_info* connection) {
    // A reply is one writev(), with a header, and each lent run may have a gap in front of it.
    connection->max_write = std::min<unsigned>(connection->max_write, kMiB);
    static_assert(kMiB / Loan::kShortestRun * 2 + 2 <= IOV_MAX);
    connection->max_background = 64;
    connection->congestion_threshold = 64;
    // Nothing changes under the kernel's cache, and requests are too small to be worth a pipe.
    connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_SPLICE_READ);
    const ServeOptions& options = static_cast<Server*>(server)->options_;
    // The kernel reads past the end of each run, which over a network is paid for. Our own prefetch knows
    // better.
    if (options.is_remote)
      connection->max_readahead = std::min<unsigned>(connection->max_readahead, 32 * kKiB);
    options.on_ready();
  };
  ops.lookup = [](fuse_req_t request, fuse_ino_t parent, const char* name) {
    of(request).lookup(request, parent, name);
  };
  ops.getattr = [](fuse_req_t request, fuse_ino_t inode, fuse_file_info*) {
    const fuse_entry_param found = of(request).entry(&of(request).node(inode), false);
    fuse_reply_attr(request, &found.attr, kForever);
  };
  ops.opendir = [](fuse_req_t request, fuse_ino_t inode, fuse_file_info* info) {
    of(request).open_folder(request, inode, *info);
  };
  ops.readdir = [](fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, fuse_file_info* info) {
    of(request).read_folder(request, inode, size, offset, info->fh, false);
  };
  ops.readdirplus = [](fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                       fuse_file_info* info) {
    of(request).read_folder(request, inode, size, offset, info->fh, true);
  };
  ops.open = [](fuse_req_t request, fuse_ino_t inode, fuse_file_info* info) {
    of(request).open_file(request, inode, *info);
  };
  ops.read = [](fuse_req_t request, fuse_ino_t, size_t size, off_t offset, fuse_file_info* info) {
    of(request).read_file(request, *reinterpret_cast<OpenFile*>(info->fh),
                          {static_cast<uint64_t>(offset), size});  // NOLINT
  };
  ops.release = [](fuse_req_t request, fuse_ino_t, fuse_file_info* info) {
    of(request).close_file(reinterpret_cast<OpenFile*>(info->fh));  // NOLINT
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

void serve(File connection, const Folder& root, Reader& reader, MemoryPool& memory,
           const ServeOptions& options) {
  Server server(root, reader, memory, options);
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
