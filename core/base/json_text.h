// JSON that is safe to show on a terminal.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace bvpfs {

// As json.dump(indent), but every control character is escaped, DEL and the C1 set included, and bytes that
// are not UTF-8 become U+FFFD.
std::string json_text(const nlohmann::ordered_json& json, int indent = -1);

}  // namespace bvpfs
