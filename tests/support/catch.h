// Catch2, version 2 or 3.
#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <string>

#include "core/base/error.h"

namespace bvpfs::test {

// The message of the Error that `action` throws, or "" if it throws none.
template <class Action>
std::string error_of(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

#define CHECK_FAILS_WITH(expression, words)                                            \
  do {                                                                                 \
    const std::string message_ = ::bvpfs::test::error_of([&] { (void)(expression); }); \
    INFO("the error was: " << message_);                                               \
    CHECK(message_.find(words) != std::string::npos);                                  \
  } while (false)

}  // namespace bvpfs::test
