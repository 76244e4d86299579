// The reader's verdict on a manifest, without the files that it names.
#pragma once

#include <functional>
#include <string_view>

#include "core/base/bytes.h"

namespace bvpfs {

// Throws what Asset::open() would throw for `manifest`, with `name` as its place, if every data URL could be
// found. Passes each of those to `on_url`, if that is given.
void check_manifest(Bytes manifest, std::string_view name,
                    const std::function<void(std::string_view)>& on_url = {});

}  // namespace bvpfs
