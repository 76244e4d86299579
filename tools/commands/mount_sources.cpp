#include "tools/commands/mount_sources.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "backends/url.h"
#include "core/base/csv.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/ini.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/sources/probe.h"
#include "tools/cli/mount_forms.h"

namespace bvpfs {
namespace {

namespace files = std::filesystem;

constexpr uint64_t kMaxListBytes = 16 * kMiB;
constexpr size_t kMaxTitleLines = 3;

std::string first_bytes(const files::path& path, size_t count) {
  std::vector<uint8_t> bytes(count);
  return std::string(text_of({bytes.data(), File::open(path, O_RDONLY).read(bytes)}));
}

bool has_asset_extension(const files::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".bvp" || extension == ".saf" || extension == ".zip";
}

bool is_own_list(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         (status.st_uid == 0 || status.st_uid == geteuid()) && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

NamedSource named(const std::string& source, bool is_found) {
  files::path path = is_url(source) ? percent_decoded(without_secrets(source))
                                    : files::path(source).lexically_normal().string();
  if (!path.has_filename() || path.filename() == kManifestName) path = path.parent_path();
  path = path.filename();
  while (has_asset_extension(path)) path = path.stem();
  return {path, source, is_found};
}

// Whatever is named like an asset is one, so that a broken one shows its error. Other files count if they are
// SAF; a ZIP by another name is more likely a document.
bool is_asset(const files::directory_entry& entry) {
  std::error_code unreadable;
  if (entry.path().filename().string().starts_with('.')) return false;
  if (has_asset_extension(entry.path())) return true;
  if (entry.is_regular_file(unreadable) && access(entry.path().c_str(), R_OK) != 0) return false;
  const SourceKind kind = probe_path(entry.path());
  return kind == SourceKind::bvp_folder || kind == SourceKind::saf;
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

// A line that might be meant as an asset counts as one, so that a mistake in it shows.
bool names_asset(std::string_view line, const files::path& path) {
  const bool is_date = line.find_first_not_of("0123456789/: ") == line.npos;
  const bool looks_like_path = !is_date && line.find('/') < line.find_first_of(" <");
  std::error_code unreadable;
  return looks_like_path || has_asset_extension(path) || path.filename() == kManifestName ||
         is_asset(files::directory_entry(path, unreadable));
}

struct List {
  std::vector<size_t> title_lines;
  std::vector<std::string> sources;
  size_t stray_line = 0;  // the first that is neither, if any
};

// The part of a line that should name an asset. In a table, that is the first cell that does.
std::string entry_of(std::string_view line, const files::path& file) {
  // A spreadsheet ends each row with its empty cells.
  line = line.substr(0, line.find_last_not_of(",; \t") + 1);
  const std::string extension = lower_case(file.extension().string());
  if (extension == ".csv" || extension == ".tsv") {
    for (const std::string& cell : csv_cells(line, ",;\t")) {
      const std::string_view entry = unquoted(trimmed(cell));
      if (!entry.empty() && names_asset(entry, path_in(file.parent_path(), entry))) return std::string(entry);
    }
  }
  return std::string(unquoted(line));
}

// One URL or path a line, perhaps under a title.
List parse_list(std::string_view text, const files::path& file) {
  List list;
  for (const TextLine& line : content_lines(text, Comments::also_trailing)) {
    const std::string entry = entry_of(line.text, file);
    if (entry.empty()) continue;
    const std::string source = path_in(file.parent_path(), entry);
    const bool is_json = entry.starts_with('{');
    if (!is_json && names_asset(entry, source)) {
      list.sources.push_back(source);
    } else if (!is_json && list.sources.empty() && list.title_lines.size() < kMaxTitleLines) {
      list.title_lines.push_back(line.number);
    } else {
      list.stray_line = line.number;
      break;
    }
  }
  return list;
}

// Empty if it is no list. Its start decides that, so that no large manifest or volume is read.
std::vector<std::string> assets_listed_in(const files::path& file) {
  const std::string start = first_bytes(file, 16 * kKiB);
  const bool is_utf16_list = (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) &&
                             start.find(std::string_view(":\0/\0/", 5)) != start.npos;
  // A SAF with a long index has no zero byte near its start.
  const bool is_text = start.find('\0') == start.npos && probe_file(start) != SourceKind::saf;
  if (!is_utf16_list && (!is_text || parse_list(start, file).sources.empty())) return {};

  const std::string text = read_file(file, kMaxListBytes);
  const List list = at_place(file.string(), [&] { return parse_list(text, file); });
  if (list.stray_line != 0) {
    fail(Cause::invalid, "{}: line {} is not a URL or the path of an asset; a comment starts with #",
         file.string(), list.stray_line);
  }
  for (const size_t number : list.title_lines)
    log(Severity::notice, fmt::format("{}: line {} is taken for a title", file.string(), number));
  return list.sources;
}

}  // namespace

std::optional<std::vector<NamedSource>> list_assets(const std::vector<std::string>& sources) {
  std::vector<NamedSource> assets;
  bool is_collection = sources.size() > 1;
  for (const std::string& source : sources) {
    std::vector<std::string> inside;
    if (!is_url(source)) {
      if (access(source.c_str(), F_OK) != 0) fail_errno(source);
      if (files::is_directory(source) && probe_path(source) == SourceKind::unknown)
        inside = assets_in(source);
      if (files::is_regular_file(source)) inside = assets_listed_in(source);
    }
    is_collection |= !inside.empty();
    const bool is_found = !inside.empty() && !is_own_list(source);
    if (inside.empty()) inside = {source};
    for (const std::string& each : inside) assets.push_back(named(each, is_found));
  }
  return is_collection ? std::optional(std::move(assets)) : std::nullopt;
}

}  // namespace bvpfs
