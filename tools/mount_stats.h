#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace bvpfs {

// The current .bvpfs/stats.json of a mount.
nlohmann::ordered_json read_mount_stats(const std::string& mountpoint);

}  // namespace bvpfs
