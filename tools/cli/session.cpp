#include "tools/cli/session.h"

#include "core/base/error.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

uint64_t budget_from(const Arguments& arguments) {
  const SystemMemory memory = system_memory();
  if (!arguments.has("cache-size")) return default_budget(memory);
  return at_place("--cache-size", [&] { return parse_size(*arguments.text("cache-size"), memory.total); });
}

std::vector<TypeOverride> types_from(const Arguments& arguments) {
  std::vector<TypeOverride> types;
  for (const std::string& text : arguments.all("type")) {
    const size_t start = text.rfind('=') + 1;
    const std::optional<VoxelType> type = parse_voxel_type(text.substr(start));
    if (!type)
      fail(Cause::usage, "--type: '{}' is not a type such as uint8, int16, float32 or uint8x3",
           text.substr(start));
    types.push_back({text.substr(0, start > 0 ? start - 1 : 0), *type});
  }
  return types;
}

ReaderOptions reader_options_from(const Arguments& arguments) {
  ReaderOptions options;
  options.prefetch = !arguments.has("no-prefetch");
  const std::string chunking = lower_case(arguments.text("chunking").value_or("adaptive"));
  if (chunking.starts_with("fixed:"))
    options.fixed_edge = to_number<uint32_t>(chunking.substr(6)).value_or(0);
  if (chunking == "analytical") {
    options.chunking = Chunking::analytical;
  } else if (chunking == "fixed" || options.fixed_edge > 0) {
    options.chunking = Chunking::fixed;
  } else if (chunking != "adaptive") {
    fail(Cause::usage, "--chunking is adaptive, analytical, fixed or fixed:N, not '{}'", chunking);
  }
  return options;
}

}  // namespace

Options source_options() {
  return Options{
             {"cache-size", "SIZE",
              "The memory for decoded data and buffers (default: a quarter of what is available)."},
             {.name = "type",
              .value = "[MODALITY=]TYPE",
              .help = "The voxel type, such as uint16 or uint8x3, where the asset gives only a size.",
              .repeatable = true},
             {"chunking", "adaptive|analytical|fixed",
              "How the shape of cached chunks is chosen (default: adaptive). fixed keeps whole blocks, and "
              "fixed:N keeps N slices of each."},
             {"no-prefetch", "", "Load only what is asked for."},
         } +
         backend_options();
}

Session::Session(const Arguments& arguments, bool keeps_what_is_read)
    : types_(types_from(arguments)),
      memory_(budget_from(arguments)),
      backends_(backend_options_from(arguments, keeps_what_is_read), memory_, statistics_),
      reader_(reader_options_from(arguments), memory_, statistics_),
      governor_(memory_) {}

Session::~Session() {
  abandon();
}

const Asset& Session::open(const std::string& source) {
  Asset asset;
  try {
    asset = open_once(source, true);
  } catch (const Error& error) {
    if (error.cause() != Cause::stale) throw;
    asset = open_once(source, false);
  }
  const std::lock_guard lock(mutex_);
  return assets_.emplace_back(std::move(asset));
}

Asset Session::open_once(const std::string& source, bool expects_replicas) {
  const std::shared_ptr<Store> store = backends_.open(source, expects_replicas);
  try {
    Asset asset = Asset::open(store, types_);
    store->finish_opening(asset.source->is_all_checked());
    return asset;
  } catch (const Error& error) {
    if (error.cause() == Cause::invalid) store->invalidate(store->manifest());
    throw store->explain(error);
  }
}

void Session::abandon() {
  backends_.abandon();
  reader_.abandon();
}

}  // namespace bvpfs
