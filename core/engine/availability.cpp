#include "core/engine/availability.h"

#include "core/engine/leaf_reader.h"
#include "core/engine/leaf_walk.h"

namespace bvpfs {
namespace {

std::optional<MemberId> find_missing(const Volume& volume, const Box& box) {
  const BlockGraph& graph = volume.graph();
  std::vector<MemberRead> batch;
  std::optional<MemberId> missing;
  const auto look_up = [&] {
    if (const std::optional<size_t> index = graph.store().find_missing(batch)) missing = batch[*index].member;
    batch.clear();
    return !missing;
  };
  const auto add = [&](BlockId id, const Box& part) {
    batch.push_back(stored_bytes_for(graph, id, part));
    return batch.size() < 256 || look_up();
  };
  if (LeafWalk(graph).walk(volume.root(), box, add)) look_up();
  return missing;
}

}  // namespace

bool Availability::check(const Volume& volume) {
  Store& store = volume.graph().store();
  store.check_unchanged();
  return store.is_answering();
}

void Availability::confirm(const Volume& volume, const ByteRange& bytes) {
  const std::tuple key(&volume, bytes.offset, bytes.size);
  const Clock::time_point start = Clock::now();
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(cached_until_, [&](const auto& entry) { return entry.second < start; });
    if (cached_until_.contains(key)) return;
  }
  const Vec3& size = volume.size();
  const uint64_t slice = Pitch::dense(size, volume.element_bytes()).slice;
  const Box box = Box::at({0, 0, bytes.offset / slice}, {size[0], size[1], bytes.size / slice});
  if (const std::optional<MemberId> missing = find_missing(volume, box))
    return volume.graph().store().check_server(*missing);
  const std::lock_guard lock(mutex_);
  cached_until_[key] = start + 20 * (Clock::now() - start);
}

}  // namespace bvpfs
