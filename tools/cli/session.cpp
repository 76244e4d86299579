#include "tools/cli/session.h"

#include "core/base/error.h"

namespace bvpfs {

Session::Session(const SessionOptions& options)
    : types_(options.types),
      memory_(options.budget ? *options.budget : default_budget(system_memory())),
      backends_(options.resolved_backends(), memory_, statistics_),
      reader_(options.reader, memory_, statistics_),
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
  const Lock lock(mutex_);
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
