#include "backends/http/cache_writer.h"

#include "core/base/log.h"

namespace bvpfs {

void CacheWriter::describe(const CacheEntry& entry) {
  thread_.post([this, entry] { cache_.write(entry, 0, {}); });
}

void CacheWriter::write(const std::shared_ptr<Resource>& resource, const std::shared_ptr<Span>& span,
                        uint64_t bytes) {
  unwritten_bytes_ += bytes;
  thread_.post([this, resource, span, bytes] {
    cache_.write(*resource->entry, span->range.offset, span->buffer->bytes().first(bytes));
    planner_.post([this, resource, span, bytes] {
      unwritten_bytes_ -= bytes;
      resource->retire(span);
    });
  });
}

void CacheWriter::write_spool(const std::shared_ptr<Resource>& resource) {
  const uint64_t size = resource->version->size;
  if (!cache_.could_hold(size)) return;
  thread_.post([this, resource, size, spool = resource->spool] {
    try {
      const Buffer buffer = memory_.allocate(std::min(size, kRunBytes));
      for (uint64_t at = 0; at < size; at += buffer.size()) {
        const MutableBytes piece = buffer.bytes().first(std::min(buffer.size(), size - at));
        spool->read_at(at, piece);
        if (!cache_.write(*resource->entry, at, piece)) return;
      }
    } catch (const Error& error) {
      return log(Severity::warning, error.what());
    }
    planner_.post([resource] { resource->spool.reset(); });
  });
}

// Once for the next read, and again behind the writes that are still to come.
void CacheWriter::forget(const std::shared_ptr<Resource>& resource, const ByteRange& pages) {
  cache_.forget(*resource->entry, pages);
  thread_.post([this, resource, pages] { cache_.forget(*resource->entry, pages); });
}

void CacheWriter::keep(const std::string& asset, const KeepList& list, bool supersedes) {
  thread_.call([&] { cache_.keep(asset, list, supersedes); });
}

}  // namespace bvpfs
