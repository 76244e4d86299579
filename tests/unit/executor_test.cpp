#include "core/base/executor.h"

#include <future>
#include <latch>

#include "core/base/error.h"
#include "tests/support/catch.h"
#include "core/base/memory_budget.h"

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
  Executor executor(4);
  std::atomic<size_t> consumed = 0;
  std::atomic<size_t> faults = 0;
  executor.for_each_in_order(
      1000, 3, [&](size_t index) { faults += index >= consumed + 3; },
      [&](size_t index) { faults += index != consumed++; });
  CHECK(consumed == 1000);
  CHECK(faults == 0);
  const auto refuse = [] { fail(Cause::io, "no input"); };
  CHECK_THROWS_WITH(executor.for_each_in_order(1000, 3, [](size_t) {}, [](size_t) {}, refuse), "no input");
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
  const auto run = [&](uint64_t mebibytes) { const MemoryBudget::Reservation held(budget, mebibytes * kMiB); };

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
