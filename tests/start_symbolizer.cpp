// Linked into the program in sanitizer builds.
//
// A sanitizer starts its symbolizer for its first report, but by then Landlock lets a server start nothing.
// Reports would name no function, and so no suppression would match. A first question starts it in time.
#include <sanitizer/common_interface_defs.h>

namespace {

[[gnu::constructor]] void start_symbolizer() {
  char name[64];
  __sanitizer_symbolize_pc(reinterpret_cast<void*>(&start_symbolizer), "%f", name, sizeof name);
}

}  // namespace
