#include "core/base/executor.h"

#include <future>
#include <latch>
#include <numeric>

#include "core/base/error.h"
#include "core/base/memory_budget.h"
#include "tests/support/catch.h"

namespace bvpfs {
namespace {

TEST_CASE("shared steps are each done once, and before the return", "[executor]") {
  Executor executor(4);
  for (uint64_t count = 0; count < 200; ++count) {
    std::vector<int> calls(count);
    executor.for_each(count, [&](uint64_t index) { ++calls[index]; });
    REQUIRE(calls == std::vector<int>(count, 1));
  }
}

TEST_CASE("the error of a shared step reaches the caller", "[executor]") {
  Executor executor(4);
  const auto step = [](uint64_t index) {
    if (index == 77) fail(Cause::io, "step 77");
  };
  CHECK_THROWS_WITH(executor.for_each(100, step), "step 77");
}

TEST_CASE("shared steps do not wait for busy workers", "[executor]") {
  std::promise<void> release;
  Executor executor(2);
  const std::shared_future<void> released = release.get_future();
  for (int worker = 0; worker < 2; ++worker) executor.post(Urgency::demand, [released] { released.wait(); });
  uint64_t sum = 0;
  executor.for_each(10, [&](uint64_t index) { sum += index; });
  release.set_value();
  CHECK(sum == 45);
}

TEST_CASE("demand goes before prefetch, and jobs that wait hold up neither", "[executor]") {
  std::promise<void> release[3];
  std::vector<int> order;
  std::promise<void> done;
  Executor executor(2);
  executor.post_waiting(Executor::Wait::network, [&] { release[2].get_future().wait(); });
  std::latch busy(2);
  for (int worker = 0; worker < 2; ++worker) {
    executor.post(Urgency::demand, [&, worker] {
      busy.count_down();
      release[worker].get_future().wait();
    });
  }
  busy.wait();
  executor.post(Urgency::prefetch, [&] {
    order.push_back(2);
    done.set_value();
  });
  executor.post(Urgency::demand, [&] { order.push_back(1); });
  release[0].set_value();
  done.get_future().wait();
  release[1].set_value();
  release[2].set_value();
  CHECK(order == std::vector{1, 2});
}

TEST_CASE("what is produced side by side is consumed in order, within its window", "[executor]") {
  Executor executor(5);
  for (const size_t window : {1, 3, 64}) {
    std::vector<size_t> slots(window);
    std::vector<size_t> order;
    executor.for_each_in_order(
        500, window, [&](size_t index) { slots[index % window] = index; },
        [&](size_t index) { order.push_back(slots[index % window]); });
    std::vector<size_t> expected(500);
    std::iota(expected.begin(), expected.end(), 0);
    CHECK(order == expected);
  }
}

TEST_CASE("a failure anywhere in an ordered loop ends it", "[executor]") {
  Executor executor(4);
  const auto fail_at_7 = [](size_t index, auto...) {
    if (index == 7) fail(Cause::io, "seven");
  };
  const auto nothing = [](auto...) {};
  CHECK_FAILS_WITH(executor.for_each_in_order(100, 2, fail_at_7, nothing), "seven");
  CHECK_FAILS_WITH(executor.for_each_in_order(100, 2, nothing, fail_at_7), "seven");
  CHECK_FAILS_WITH(executor.for_each_in_order(100, 2, nothing, nothing, [&] { fail_at_7(7); }), "seven");
}

TEST_CASE("work waits for its memory, the urgent first, and what is too large goes alone", "[budget]") {
  MemoryPool pool(10 * kMiB);
  MemoryBudget budget(pool);
  std::atomic<bool> urgent = true;
  std::atomic<bool> patient = false;
  std::atomic<bool> promoted = false;
  std::string granted;
  const auto request = [&](uint64_t mebibytes, const std::atomic<bool>& is_urgent, char name) {
    return budget.request(mebibytes * kMiB, is_urgent, [&] { return [&granted, name] { granted += name; }; });
  };
  const auto run = [&](uint64_t mebibytes) {
    const MemoryBudget::Reservation held(budget, mebibytes * kMiB);
  };

  REQUIRE(request(6, patient, 'a'));
  REQUIRE(!request(6, patient, 'b'));
  REQUIRE(!request(6, promoted, 'c'));
  REQUIRE(!request(30, urgent, 'd'));
  REQUIRE(!request(1, urgent, 'e'));  // it would fit, but must not starve the one before
  promoted = true;
  budget.note_promotion();
  run(6);
  CHECK(granted == "d");
  run(30);
  CHECK(granted == "dec");
  run(1);
  run(6);
  CHECK(granted == "decb");
  run(6);
  CHECK(pool.used() == 0);
}

}  // namespace
}  // namespace bvpfs
