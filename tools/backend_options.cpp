#include <filesystem>

#include "tools/session.h"

namespace bvpfs {

Options backend_options() {
  return {
      {.name = "trust",
       .value = "DIR",
       .help = "Let a local asset keep its data under DIR, outside its own folder.",
       .repeatable = true},
  };
}

BackendOptions backend_options_from(const Arguments& arguments) {
  BackendOptions options;
  for (const std::string& folder : arguments.all("trust"))
    options.trusted_folders.push_back(std::filesystem::absolute(folder));
  return options;
}

}  // namespace bvpfs
