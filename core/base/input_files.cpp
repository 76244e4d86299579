#include "core/base/input_files.h"

#include <fcntl.h>

#include "core/base/error.h"

namespace bvpfs {
namespace {

// NFS answers stat() from its cache, and asks the server at open(). But opening a pipe would disturb its
// writer.
std::optional<struct stat> current_status(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return S_ISREG(status.st_mode) ? File::open(path, O_RDONLY).status() : status;
}

}  // namespace

void InputFiles::add(const std::string& path) {
  const std::optional<struct stat> status = current_status(path);
  if (!status) fail_errno(path);
  pin(path, *status, std::nullopt);
}

void InputFiles::add_nameless(File file) {
  const std::string name = file.name();
  const struct stat status = file.status();
  pin(name, status, std::move(file));
}

void InputFiles::pin(const std::string& name, const struct stat& status, std::optional<File> nameless) {
  if (S_ISREG(status.st_mode))
    pins_.push_back({name, FileId::of(status), FileVersion::of(status, name), std::move(nameless)});
}

void InputFiles::check_unchanged() const {
  for (const Pin& file : pins_) {
    const std::optional<struct stat> status =
        file.nameless ? file.nameless->status() : current_status(file.name);
    if (!status || !file.version.is_unchanged(*status)) fail_input_changed(file.name);
  }
}

void fail_input_changed(std::string_view name) {
  fail(Cause::stale, "{}: changed while it was being read; try again when nothing writes to it", name);
}

}  // namespace bvpfs
