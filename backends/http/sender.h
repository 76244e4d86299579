// Sends requests, counts them in their server's window, and brings their results to the planner's thread.
#pragma once

#include "backends/http/lane.h"
#include "backends/http/task_thread.h"
#include "backends/http/transport.h"

namespace bvpfs {

// For the planner's thread.
class Sender {
 public:
  // Is told of a server that has fallen silent, so that nothing more waits for it in vain.
  using OnSilence = std::function<void(Lane&, const Error&)>;

  Sender(Transport& transport, TaskThread& planner, OnSilence on_silence)
      : transport_(transport), planner_(planner), on_silence_(std::move(on_silence)) {}

  std::map<std::string, Lane>& lanes() { return lanes_; }  // by origin
  Lane& lane_of(const Resource& resource) { return lanes_[resource.location().origin()]; }

  // `progress` and `end` run on the planner's thread. The request is for `resource` unless it has a target.
  void send(const Resource& resource, Request request, uint64_t expected_bytes,
            std::function<void(uint64_t)> progress, std::function<void(const Outcome&)> end);

 private:
  Transport& transport_;
  TaskThread& planner_;
  const OnSilence on_silence_;
  std::map<std::string, Lane> lanes_;
};

}  // namespace bvpfs
