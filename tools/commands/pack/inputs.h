// From the operands of `bvpfs pack` to its modalities.
#pragma once

#include <deque>

#include "core/pack/packer.h"
#include "tools/cli/session.h"

namespace bvpfs {

// --dims, --type, --labels and the like, and the options for reading a BVP source.
Options pack_input_options();

// Opens every operand, and adds its modalities and notes to `job`. The `sessions` must outlive the job.
// Throws if `output` would replace a file that the job reads, unless it is a whole asset that replaces
// itself.
void open_pack_inputs(const Arguments& arguments, const StagedOutput& output, std::deque<Session>& sessions,
                      PackJob& job);

}  // namespace bvpfs
