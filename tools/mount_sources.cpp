#include "tools/mount_sources.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "backends/url.h"
#include "core/error.h"
#include "core/file.h"
#include "core/text.h"

namespace bvpfs {
namespace {

namespace files = std::filesystem;

constexpr uint64_t kMostListBytes = 16 * kMiB;

std::string first_bytes(const files::path& path) {
  uint8_t bytes[512];
  return std::string(text_of({bytes, File::open(path, O_RDONLY).read(bytes)}));
}

bool has_manifest(const files::path& folder) {
  std::error_code unreadable;
  return files::exists(folder / "manifest.json", unreadable);
}

bool has_asset_extension(const files::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".bvp" || extension == ".saf" || extension == ".zip";
}

NamedSource named(const std::string& source) {
  files::path path = is_url(source) ? percent_decoded(without_secrets(source))
                                    : files::path(source).lexically_normal().string();
  if (!path.has_filename() || path.filename() == "manifest.json") path = path.parent_path();
  path = path.filename();
  while (has_asset_extension(path)) path = path.stem();
  return {path, source};
}

// Whatever is named like an asset is one, so that a broken one shows its error. Other files count if they are
// SAF; a ZIP by another name is more likely a document.
bool is_asset(const files::directory_entry& entry) {
  std::error_code unreadable;
  if (entry.path().filename().string().starts_with('.')) return false;
  if (has_asset_extension(entry.path())) return true;
  if (entry.is_directory(unreadable)) return has_manifest(entry.path());
  return entry.is_regular_file(unreadable) && access(entry.path().c_str(), R_OK) == 0 &&
         first_bytes(entry.path()).starts_with("\xABSAF");
}

std::vector<std::string> assets_in(const files::path& folder) {
  std::vector<std::string> found;
  std::error_code error;
  for (const files::directory_entry& entry : files::directory_iterator(folder, error)) {
    if (is_asset(entry)) found.push_back(entry.path());
  }
  if (error) fail(Cause::denied, "{}: {}", folder.string(), error.message());
  if (found.empty()) {
    fail(Cause::not_found, "{} has no manifest.json and no BVP assets; 'bvpfs pack' makes one from a volume",
         folder.string());
  }
  std::sort(found.begin(), found.end());
  return found;
}

// One URL or path a line. Empty if this is not such a list.
std::vector<std::string> assets_listed_in(const files::path& list) {
  const std::string start = first_bytes(list);
  const bool is_utf16 =
      start.starts_with("\xFF\xFE") && start.find(std::string_view(":\0/\0/\0", 6)) != std::string::npos;
  if ((start.find('\0') != std::string::npos && !is_utf16) || files::file_size(list) > kMostListBytes)
    return {};
  const std::string text = read_file(list, kMostListBytes);

  std::vector<std::string> found;
  bool has_title = false;
  size_t number = 0;
  for (std::string_view line : at_place(list.string(), [&] { return lines_of(text); })) {
    ++number;
    while (line.ends_with(',') || line.ends_with(';')) line.remove_suffix(1);  // a spreadsheet's empty cells
    if (line.size() >= 2 && line.starts_with('"') && line.ends_with('"'))
      line = line.substr(1, line.size() - 2);
    if (line.empty() || line.starts_with('#')) continue;
    if (found.empty() && line.starts_with('{')) return {};  // a manifest

    const files::path path = list.parent_path() / line;
    if (is_url(line) || has_asset_extension(path) || has_manifest(path) ||
        path.filename() == "manifest.json") {
      found.push_back(is_url(line) ? std::string(line) : path.string());
    } else if (!found.empty()) {
      fail(Cause::invalid, "{}: line {} is not a URL or the path of an asset; a comment starts with #",
           list.string(), number);
    } else if (std::exchange(has_title, true) && number > 4) {
      return {};
    }
  }
  return found;
}

}  // namespace

std::optional<std::vector<NamedSource>> list_assets(const std::vector<std::string>& sources) {
  std::vector<NamedSource> assets;
  bool is_collection = sources.size() > 1;
  for (const std::string& source : sources) {
    std::vector<std::string> inside;
    if (!is_url(source)) {
      if (access(source.c_str(), F_OK) != 0) fail_errno(source);
      if (files::is_directory(source) && !has_manifest(source)) inside = assets_in(source);
      if (files::is_regular_file(source)) inside = assets_listed_in(source);
    }
    is_collection |= !inside.empty();
    if (inside.empty()) inside = {source};
    for (const std::string& each : inside) assets.push_back(named(each));
  }
  return is_collection ? std::optional(std::move(assets)) : std::nullopt;
}

}  // namespace bvpfs
