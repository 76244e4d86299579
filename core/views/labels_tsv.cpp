#include <fmt/format.h>

#include "core/base/text_cell.h"
#include "core/views/view.h"

namespace bvpfs {

std::string labels_tsv(const std::vector<Label>& labels) {
  std::string text(kLabelsHeading);
  for (const Label& label : labels) {
    text += fmt::format("{}\t{}\t{}\n", label.value, cell_from_text(label.name),
                        label.colour ? fmt::format("#{:02x}", fmt::join(*label.colour, "")) : "");
  }
  return text;
}

}  // namespace bvpfs
