#include "backends/http/server_checks.h"

#include "core/base/checksum.h"

namespace bvpfs {
namespace {

// Asks for next to nothing, to hear that the file is there and unchanged.
Request probe() {
  return {.range = ByteRange{0, 1},
          .accepts_whole = true,
          .begin = [](const ObservedVersion&, bool whole, bool) { return !whole; },
          .data = [](Bytes) {}};
}

}  // namespace

void check_manifest(Sender& sender, const std::shared_ptr<Resource>& manifest) {
  if (manifest->check_waiters.empty() || std::exchange(manifest->is_being_checked, true)) return;
  std::vector<Request> requests{probe()};
  // Where a tag is a hash, only the date shows that the same manifest came with other blocks.
  requests[0].begin = [manifest, modified = manifest->observed.modified](const ObservedVersion& observed,
                                                                         bool whole, bool) {
    if (observed.modified != modified) throw changed_error(manifest->location());
    return !whole;
  };
  // Blocks may also be replaced under the same manifest, and keep their old dates.
  if (manifest->witness) {
    Request& request = requests.emplace_back(probe());
    std::tie(request.target, request.expected) = *manifest->witness;
  }

  struct Check {
    size_t unanswered;
    decltype(manifest->check_waiters) check_waiters;
    std::optional<Error> error;
  };
  const auto check =
      std::make_shared<Check>(Check{requests.size(), std::exchange(manifest->check_waiters, {})});
  for (Request& request : requests) {
    const bool is_witness = request.target != nullptr;
    sender.send(*manifest, std::move(request), 0, nullptr,
                [&sender, manifest, check, is_witness](const Outcome& outcome) {
                  // That one block has gone, or fails, spoils only its own reads.
                  if (is_witness && outcome.error && outcome.error->cause() != Cause::stale) {
                    manifest->witness.reset();
                  } else if (!check->error) {
                    check->error = outcome.error;
                  }
                  if (--check->unanswered > 0) return;
                  manifest->is_being_checked = false;
                  for (const auto& tell : check->check_waiters) tell(check->error);
                  if (check->error) {
                    for (const auto& tell : std::exchange(manifest->check_waiters, {})) tell(check->error);
                  }
                  check_manifest(sender, manifest);
                });
  }
}

std::vector<uint64_t> ask_for_checksums(Transport& transport, TaskThread& planner,
                                        const std::shared_ptr<Resource>& resource,
                                        const std::vector<ByteRange>& ranges) {
  struct Answer {
    RunningChecksum sum;
    std::promise<std::optional<Error>> error;
  };
  std::vector<std::shared_ptr<Answer>> answers;
  std::vector<Request> requests(std::max<size_t>(ranges.size(), 1), probe());
  for (size_t index = 0; index < requests.size(); ++index) {
    const auto answer = answers.emplace_back(std::make_shared<Answer>());
    if (!ranges.empty())
      requests[index] = {.range = ranges[index], .begin = [](auto&, bool, bool) { return true; }};
    requests[index].data = [answer](Bytes bytes) { answer->sum.add(bytes); };
    requests[index].end = [answer](const Outcome& outcome) { answer->error.set_value(outcome.error); };
  }
  planner.call([&] {
    for (Request& request : requests) {
      request.target = resource->target;
      request.expected = *resource->version;
      transport.start(std::move(request));
    }
  });
  std::vector<uint64_t> sums;
  for (const std::shared_ptr<Answer>& answer : answers) {
    if (const std::optional<Error> error = answer->error.get_future().get()) throw Error(*error);
    sums.push_back(answer->sum.value());
  }
  sums.resize(ranges.size());
  return sums;
}

}  // namespace bvpfs
