#include "core/base/json_text.h"

#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace bvpfs {

std::string json_text(const nlohmann::ordered_json& json, int indent) {
  // The library escapes the C0 set, so a line feed that is left is one of its own.
  return with_controls_replaced(json.dump(indent, ' ', false, nlohmann::json::error_handler_t::replace),
                                [](uint8_t code) { return code == '\n' ? "\n" : unicode_escape(code); });
}

}  // namespace bvpfs
