// Getting what was written onto the disk. These are thread-safe.
#pragma once

#include "core/base/file.h"

namespace bvpfs {

// Network filesystems report a full disk as late as when a descriptor is closed. This makes them do so now.
void flush_to_server(const File& file);

// Waits until a file's data, or a folder's own entries, would survive a power cut. Does nothing on a
// filesystem that cannot promise that.
void sync_file(const File& file);
// The same for all that is on the filesystem of `file`, at the cost of one flush of the disk's cache.
void sync_filesystem(const File& file);
// Whether sync_filesystem() works there. FUSE does not pass it on.
bool can_sync_filesystem(const File& file);

// These let the disk work while we encode, so that a sync finds little left to do. They do not wait for it.
void start_writeback(const File& file);
// For a file that grows: writes `data` at its end, which is `offset`, and starts the writeback of each long
// stretch that this completes.
void append_with_writeback(const File& file, uint64_t offset, Bytes data);

}  // namespace bvpfs
