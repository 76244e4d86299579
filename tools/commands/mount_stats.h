#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace bvpfs {

// The current .bvpfs/stats.json of a mount.
nlohmann::ordered_json read_mount_stats(const std::string& mountpoint);

// Those on which a reader has seen a read fail.
inline std::vector<std::string> failed_files(const nlohmann::ordered_json& stats) {
  return stats.value("failed_files", std::vector<std::string>());
}

}  // namespace bvpfs
