// Each is a Container.
#pragma once

#include "core/pack/archive_writer.h"

namespace bvpfs {

std::unique_ptr<ArchiveWriter> write_saf(StagedOutput& output, uint64_t header_bytes);
std::unique_ptr<ArchiveWriter> write_zip(StagedOutput& output, uint64_t header_bytes);

}  // namespace bvpfs
