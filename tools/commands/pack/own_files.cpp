#include "tools/commands/pack/own_files.h"

#include <filesystem>

#include "backends/url.h"
#include "core/sources/bvp/manifest_check.h"
#include "core/sources/probe.h"

namespace bvpfs {
namespace {

namespace fs = std::filesystem;

std::optional<FileId> id_of(const fs::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? std::optional(FileId::of(status)) : std::nullopt;
}

std::string_view without_file_scheme(std::string_view url) {
  if (scheme_of(url) != "file") return url;
  url.remove_prefix(url.find(':') + 1);
  return url.starts_with("//localhost/") ? url.substr(url.find('/', 2)) : url;
}

}  // namespace

void check_spares_asset(const StagedOutput& output, const std::string& source, Store& store) {
  if (!output.replaced() || is_url(source)) return;
  const SourceKind kind = probe_path(source);
  const fs::path file = kind == SourceKind::bvp_folder ? fs::path(source) / kManifestName : fs::path(source);
  const fs::path folder = file.parent_path() / ".";
  if (id_of(is_archive(kind) ? file : folder) == output.replaced()) return;

  const auto check = [&](const fs::path& path) {
    if (const std::optional<FileId> id = id_of(path))
      output.check_spares(*id, path.lexically_normal().string());
  };
  check(file);
  // A store keeps its paths to itself, so this tries each that a URL may stand for.
  const SharedBytes manifest = store.read({store.manifest(), std::nullopt, kMaxManifestBytes});
  check_manifest(manifest.bytes, store.name(), [&](std::string_view url) {
    const std::string_view path = without_file_scheme(url);
    if (is_archive(kind) && !path.starts_with('/')) return;  // a member
    check(folder / path);
    if (const std::string decoded = percent_decoded(path); decoded != path) check(folder / decoded);
  });
}

}  // namespace bvpfs
