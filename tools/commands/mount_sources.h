// Mounts of more than one asset.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace bvpfs {

struct NamedSource {
  std::string name;    // for its folder
  std::string source;  // a URL or an absolute path
  // In a folder, or in a list that someone else can write: it is not the mounting user who chose it.
  bool is_found = false;
};

// The assets that `sources` stand for, without opening any: a folder of assets gives each one in it, and a
// text file each one that it lists. Nothing if they are just one asset. Paths must be absolute.
std::optional<std::vector<NamedSource>> list_assets(const std::vector<std::string>& sources);

}  // namespace bvpfs
