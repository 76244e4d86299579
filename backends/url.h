// Paths and URLs as text.
#pragma once

#include <string>
#include <string_view>

namespace bvpfs {

// In lower case; empty if `url` is a relative reference or a path.
std::string scheme_of(std::string_view url);

// Whether the scheme is one that we fetch over the network.
bool is_url(std::string_view source);

// `source` without the user info and query of a URL.
std::string without_secrets(const std::string& source);

std::string percent_decoded(std::string_view text);

// Without empty parts, "." and "name/..".
std::string normal_path(std::string_view path);
// A quick test that normal_path() would change nothing. It may say no to an unusual name.
bool is_normal_path(std::string_view path);

}  // namespace bvpfs
