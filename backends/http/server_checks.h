// Asks a server, past all queues and caches, whether a file is still the one that was opened.
#pragma once

#include "backends/http/sender.h"

namespace bvpfs {

// Answers the manifest's check_waiters. One check answers all who came before it was sent. For the planner's
// thread.
void check_manifest(Sender& sender, const std::shared_ptr<Resource>& manifest);

// The checksum of each range; with none, it asks only for an answer. Waits, and throws as a read would. For
// any thread but the planner's.
std::vector<uint64_t> ask_for_checksums(Transport& transport, TaskThread& planner,
                                        const std::shared_ptr<Resource>& resource,
                                        const std::vector<ByteRange>& ranges);

}  // namespace bvpfs
