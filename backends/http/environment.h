#pragma once

#include <cstdlib>
#include <initializer_list>
#include <string>

namespace bvpfs {

// Empty if it is not set.
inline std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value ? value : "";
}

inline std::string in_home(const std::string& path) {
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + '/' + path;
}

// The first that is not empty.
inline std::string first_of(std::initializer_list<std::string> choices) {
  for (const std::string& choice : choices) {
    if (!choice.empty()) return choice;
  }
  return {};
}

}  // namespace bvpfs
