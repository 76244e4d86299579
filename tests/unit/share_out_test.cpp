#include "core/base/share_out.h"

#include <future>

#include "core/base/error.h"
#include "tests/support/catch.h"

namespace bvpfs {
namespace {

TEST_CASE("shared steps are each done once, and before the return", "[workers]") {
  Workers workers(4);
  for (uint64_t count = 0; count < 200; ++count) {
    std::vector<int> calls(count);
    share_out(workers, count, [&](uint64_t index) { ++calls[index]; });
    REQUIRE(calls == std::vector<int>(count, 1));
  }
}

TEST_CASE("the error of a shared step reaches the caller", "[workers]") {
  Workers workers(4);
  const auto step = [](uint64_t index) {
    if (index == 77) fail(Cause::io, "step 77");
  };
  CHECK_THROWS_WITH(share_out(workers, 100, step), "step 77");
}

TEST_CASE("shared steps do not wait for busy workers", "[workers]") {
  std::promise<void> release;
  Workers workers(2);
  const std::shared_future<void> released = release.get_future();
  for (int worker = 0; worker < 2; ++worker) workers.post(Urgency::demand, [released] { released.wait(); });
  uint64_t sum = 0;
  share_out(workers, 10, [&](uint64_t index) { sum += index; });
  release.set_value();
  CHECK(sum == 45);
}

}  // namespace
}  // namespace bvpfs
