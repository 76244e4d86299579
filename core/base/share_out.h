#pragma once

#include "core/base/workers.h"

namespace bvpfs {

// Calls step(index) once for each index below `count`, on this thread and on whichever of `workers` come in
// time to help, so busy workers delay nothing. Returns when all are done, or then throws the first error.
void share_out(Workers& workers, uint64_t count, const std::function<void(uint64_t)>& step);

}  // namespace bvpfs
