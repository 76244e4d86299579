#include "core/engine/availability.h"

#include "core/engine/large_blocks.h"

namespace bvpfs {
namespace {

std::optional<MemberId> find_missing(const Volume& volume, const Box& box) {
  const BlockSource& source = volume.source();
  std::vector<MemberRead> batch;
  std::optional<MemberId> missing;
  const auto look_up = [&] {
    if (const std::optional<size_t> index = source.store().find_missing(batch))
      missing = batch[*index].member;
    batch.clear();
    return !missing;
  };
  const auto add = [&](const BlockInfo& block, const Box& part) {
    // A block that is known to be damaged spoils only its own reads.
    failure_of([&] {
      if (is_read_in_place(block)) return batch.push_back(source.linear_read(block, slices_of(block, part)));
      std::ranges::copy(source.plan_check(block).reads, std::back_inserter(batch));
    });
    return batch.size() < 256 || look_up();
  };
  const VolumeBox whole{volume.id(), box};
  if (source.for_each_needed({&whole, 1}, add)) look_up();
  return missing;
}

}  // namespace

bool Availability::check(const Volume& volume) {
  Store& store = volume.source().store();
  store.check_unchanged();
  return store.is_answering();
}

void Availability::confirm(const Volume& volume, const ByteRange& bytes) {
  const std::tuple key(&volume, bytes.offset, bytes.size);
  const Clock::time_point start = Clock::now();
  {
    const Lock lock(mutex_);
    std::erase_if(cached_until_, [&](const auto& entry) { return entry.second < start; });
    if (cached_until_.contains(key)) return;
  }
  const Vec3& size = volume.size();
  const uint64_t slice = Pitch::dense(size, volume.element_bytes()).slice;
  const Box box = Box::at({0, 0, bytes.offset / slice}, {size[0], size[1], bytes.size / slice});
  if (const std::optional<MemberId> missing = find_missing(volume, box))
    return volume.source().store().check_server(*missing);
  const Lock lock(mutex_);
  cached_until_[key] = start + 20 * (Clock::now() - start);
}

}  // namespace bvpfs
