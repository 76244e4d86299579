#include "core/sources/probe.h"

#include <fcntl.h>

#include <filesystem>

#include "core/base/file.h"
#include "core/base/text.h"

namespace bvpfs {

SourceKind probe_file(std::string_view start) {
  // The rest of SAF's signature is there to show damage, which is for its reader to report.
  if (start.starts_with("\xABSAF")) return SourceKind::saf;
  for (const std::string_view signature : {"PK\3\4", "PK\5\6", "PK\7\10", "PK00"}) {
    if (start.starts_with(signature)) return SourceKind::zip;
  }
  const std::string_view text = trimmed(start.substr(start.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  if (text.starts_with('{')) return SourceKind::json;
  return text.starts_with('<') ? SourceKind::web_page : SourceKind::unknown;
}

SourceKind probe_path(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code unreadable;
  if (fs::exists(fs::path(path) / kManifestName, unreadable)) return SourceKind::bvp_folder;
  if (!fs::is_regular_file(path, unreadable)) return SourceKind::unknown;
  uint8_t start[kProbeBytes];
  return probe_file(text_of({start, File::open(path, O_RDONLY).read(start)}));
}

}  // namespace bvpfs
