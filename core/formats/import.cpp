#include "core/formats/import.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/error.h"
#include "core/formats/importers.h"

namespace bvpfs {

std::unique_ptr<VolumeInput> import_volume(const std::string& path, const ImportOptions& options) {
  File file = path == "-" ? File(dup(STDIN_FILENO), "standard input") : File::open(path, O_RDONLY);
  const std::string place = file.name();
  return at_place(place, [&] { return as_input(import_raw(std::move(file), options), place); });
}

}  // namespace bvpfs
