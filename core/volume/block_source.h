// What the engine knows of a format: which blocks meet a box, which stored bytes a part of one needs, and how
// to decode them.
#pragma once

#include <boost/container/small_vector.hpp>

#include "core/base/memory_pool.h"
#include "core/volume/box.h"
#include "core/volume/store.h"

namespace bvpfs {

// Which of a source's volumes.
using VolumeId = uint64_t;

// An array of elements that is stored as a unit. It is made on request, so a grid needs no memory a block.
struct BlockInfo {
  uint64_t id = 0;  // the same wherever in the source the block is used
  Vec3 size{};      // in elements
  uint32_t element_bytes = 1;
  bool is_remote : 1 = false;      // reading it may wait for the network
  bool is_checked : 1 = false;     // a checksum covers all of it, and only all of it
  bool is_linear : 1 = false;      // it is stored as its elements, and so has linear_read()
  bool is_streamable : 1 = false;  // it has stream()
  bool is_reused : 1 = false;      // it appears in more than one place

  Box box() const { return {{}, size}; }
  uint64_t bytes() const { return product(size) * element_bytes; }
  Pitch pitch() const { return Pitch::dense(size, element_bytes); }
};

// What to read next, for a part of a block.
struct LoadPlan {
  boost::container::small_vector<MemberRead, 2> reads;
  Box decoded;                 // the part of the block that decode() has to be given room for
  uint64_t scratch_bytes = 0;  // that it takes besides
  // The reads are not the block's data but say where that is, as a table of offsets does. They go to
  // take_index(), and then a plan is asked for again.
  bool is_index = false;
  // A key that does not exist is then no error, and decode() is given no bytes.
  bool may_be_absent = false;
};

struct VolumeBox {
  VolumeId volume;
  Box box;
};

// Thread-safe. Boxes are not empty, and lie inside their volume or block.
class BlockSource {
 public:
  using Stored = std::span<const Bytes>;  // the result of each read of a plan
  using VisitPlaced = std::function<void(const BlockInfo&, const Vec3& position)>;
  using VisitPart = std::function<bool(const BlockInfo&, const Box& part)>;  // returns whether to go on

  virtual ~BlockSource() = default;

  virtual Store& store() const = 0;

  // Visits each block that meets `box`, at each place where it does. Reads nothing.
  virtual void for_each_block(VolumeId volume, const Box& box, const VisitPlaced& visit) const = 0;
  // Whether those may leave some of the volume uncovered, which is then zeros.
  virtual bool has_holes(VolumeId /*volume*/) const { return false; }
  // Visits the part of each block that the boxes need. A source that reuses blocks overrides this, so as not
  // to come to one for each of its places. Returns false if `visit` did.
  virtual bool for_each_needed(std::span<const VolumeBox> boxes, const VisitPart& visit) const;

  virtual LoadPlan plan(const BlockInfo& block, const Box& part) const = 0;
  virtual void take_index(const BlockInfo& /*block*/, Stored /*stored*/) const {}
  // `out` is the plan's `decoded`, densely. Fills at least `part` of it, and returns how many bytes the
  // codecs produced. Throws Cause::invalid if the data is damaged.
  virtual uint64_t decode(const BlockInfo& block, const Box& part, Stored stored, MutableBytes out,
                          MemoryPool& memory) const = 0;

  // For verify and warm, which check each needed block by itself. `decodes` asks for more than a checksum.
  virtual LoadPlan plan_check(const BlockInfo& block) const { return plan(block, block.box()); }
  virtual void check(const BlockInfo& block, Stored stored, bool decodes, MemoryPool& memory) const;

  // The read of these bytes of a linear block. Throws if its stored size is known to be wrong.
  virtual MemberRead linear_read(const BlockInfo& block, const ByteRange& bytes) const;
  // Passes a whole streamable block to `sink` in pieces, in bounded memory. Blocks, on the network too.
  // Damage may show only after the last piece.
  virtual void stream(const BlockInfo& block, MemoryPool& memory,
                      const std::function<void(Bytes)>& sink) const;
};

}  // namespace bvpfs
