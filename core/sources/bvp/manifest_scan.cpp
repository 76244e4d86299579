#include "core/sources/bvp/manifest_scan.h"

#include <charconv>
#include <cmath>

#include "core/base/error.h"
#include "core/sources/bvp/limits.h"
#include "core/sources/bvp/metadata_checksum.h"

namespace bvpfs {
namespace {

using Json = nlohmann::json;

// What the next JSON value is to us, and equally what an open array or object is.
enum class Role : uint8_t {
  ignored,
  tree,
  manifest,
  blocks,
  block,
  dimensions,
  format,
  data,
  encoding,
  checksum,
  base,
  coarser,
  factor,
  next,
  placements,
  placement,
  position,
  placed_block,
  coordinate,
};

Role role_in_block(std::string_view key) {
  static constexpr std::pair<std::string_view, Role> kKeys[] = {{"dimensions", Role::dimensions},
                                                                {"format", Role::format},
                                                                {"placements", Role::placements},
                                                                {"data", Role::data},
                                                                {"encoding", Role::encoding},
                                                                {"BVPFS_xxh3", Role::checksum},
                                                                {"url", Role::data},
                                                                {"BVPFS_base", Role::base},
                                                                {"BVPFS_coarser", Role::coarser},
                                                                {"BVPFS_factor", Role::factor},
                                                                {"BVPFS_next", Role::next}};
  for (const auto& [name, role] : kKeys) {
    if (key == name) return role;
  }
  return Role::ignored;
}

// The methods are those that nlohmann::json::sax_parse calls.
class Scanner {
 public:
  Scanner(Store& store, ScannedManifest& result, bool starts_with_checksum)
      : store_(store), result_(result), expects_checksum_(starts_with_checksum) {}

  bool null() {
    const bool is_optional = open_.empty() ? false : open_.back() == Role::block;
    return is_optional || other(nullptr);
  }
  bool boolean(bool value) { return other(value); }
  bool binary(Json::binary_t&) { return false; }
  bool number_integer(int64_t value) {
    return value >= 0 && role_ != Role::tree ? number_unsigned(value) : other(value);
  }
  bool number_float(double value, const std::string&) {
    const std::optional<uint64_t> whole = as_whole_number(value);
    return whole && role_ != Role::tree ? number_unsigned(*whole) : other(value);
  }

  bool number_unsigned(uint64_t value) {
    switch (role_) {
      case Role::coordinate:
        if (axis_ > 2) wrong("must have three numbers");
        (*triple_)[axis_] = value;
        axes_seen_ |= 1 << axis_++;
        return true;
      case Role::format:
        format_ = index(value);
        return true;
      case Role::placed_block:
        placements_.back().block = index(value);
        return true;
      case Role::base:
        block_.base = index(value);
        return true;
      case Role::coarser:
        coarser_.block = index(value);
        return true;
      case Role::next:
        result_.table.next_frame[id()] = index(value);
        return true;
      default:
        return other(value);
    }
  }

  bool string(std::string& text) {
    switch (role_) {
      case Role::data:
        keeping_first_error([&] { block_.member = store_.find(text); });
        return true;
      case Role::format:  // the 2020 layout's name for the encoding
      case Role::encoding:
        encoding_ = text;
        return true;
      case Role::checksum: {
        const char* end = text.data() + text.size();
        if (text.size() != 16 || std::from_chars(text.data(), end, block_.checksum, 16).ptr != end) {
          wrong("must be 16 hexadecimal digits");
        }
        block_.has_checksum = true;
        return true;
      }
      default:
        return other(std::move(text));
    }
  }

  bool key(std::string& name) {
    switch (open_.back()) {
      case Role::manifest:
        if (name == kManifestChecksum.key && !std::exchange(expects_checksum_, false))
          kManifestChecksum.fail_mismatch();
        role_ = name == "blocks" ? Role::blocks : Role::ignored;
        if (name == "asset" || name == "meta" || name == "formats" || name == "modalities")
          role_ = Role::tree;
        break;
      case Role::block:
        role_ = role_in_block(name);
        break;
      case Role::placement:
        role_ = name == "position" ? Role::position : name == "block" ? Role::placed_block : Role::ignored;
        break;
      case Role::dimensions:
        axis_ = name == "width" ? 0 : name == "height" ? 1 : name == "depth" ? 2 : 3;
        role_ = axis_ < 3 ? Role::coordinate : Role::ignored;
        return true;
      default:
        break;
    }
    key_ = name;
    return true;
  }

  bool start_object(size_t) {
    switch (role_) {
      case Role::manifest:
        trees_.push_back(&result_.sections);
        break;
      case Role::block:
        start_block();
        break;
      case Role::placement:
        placements_.push_back({{kUnset, 0, 0}, kNone});
        break;
      case Role::dimensions:
        start_triple(block_.size);
        break;
      default:
        other(Json::value_t::object);
    }
    return open(role_);
  }

  bool start_array(size_t) {
    switch (role_) {
      case Role::blocks:
        if (!result_.table.blocks.empty()) wrong("appears twice");
        return open(Role::block);
      case Role::placements:
        return open(Role::placement);
      case Role::dimensions:
        start_triple(block_.size);
        return open(Role::coordinate);
      case Role::position:
        start_triple(placements_.back().position);
        return open(Role::coordinate);
      case Role::factor:
        start_triple(coarser_.factor);
        return open(Role::coordinate);
      default:
        other(Json::value_t::array);
        return open(role_);
    }
  }

  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool parse_error(size_t, const std::string&, const Json::exception& error) {
    // The library's message starts with its own identifier, and may end with any amount of the input.
    std::string_view message = error.what();
    message.remove_prefix(message.find("] ") + 2);
    fail(Cause::invalid, "not valid JSON: {}",
         message.substr(0, std::min<size_t>(message.find("; last"), 200)));
  }

 private:
  static constexpr uint64_t kUnset = ~uint64_t{0};

  BlockId id() const { return static_cast<BlockId>(result_.table.blocks.size()); }

  [[noreturn]] void wrong(std::string_view what) const {
    if (open_.empty()) fail(Cause::invalid, "not a JSON object");
    if (open_.size() == 1) fail(Cause::invalid, "\"{}\" {}", key_, what);
    if (role_ == Role::block) fail(Cause::invalid, "blocks[{}] is not an object", id());
    fail(Cause::invalid, "blocks[{}]: \"{}\" {}", id(), role_ == Role::placement ? "placements" : key_, what);
  }

  uint32_t index(uint64_t value) const {
    if (value >= kNone) wrong("is out of range");
    return static_cast<uint32_t>(value);
  }

  // A value that the block table has no use for.
  template <class Value>
  bool other(Value&& value) {
    if (role_ == Role::ignored) return true;
    if (role_ == Role::coordinate) wrong("must have whole numbers that are not negative");
    if (role_ != Role::tree) wrong("has the wrong kind of value");
    if (++tree_values_ > kMaxTreeValues) {
      fail(Cause::invalid, "more than the limit of {} values outside \"blocks\"", kMaxTreeValues);
    }
    Json& parent = *trees_.back();
    Json& added = parent.is_array() ? parent.emplace_back() : parent[key_];
    added = Json(std::forward<Value>(value));
    if (added.is_structured()) trees_.push_back(&added);
    return true;
  }

  bool open(Role contents) {
    if (open_.size() == kMaxJsonDepth)
      fail(Cause::invalid, "JSON nested past the limit of {}", kMaxJsonDepth);
    open_.push_back(role_);
    role_ = contents;
    return true;
  }

  bool close() {
    const Role closed = open_.back();
    if (closed == Role::tree) trees_.pop_back();
    if (closed == Role::block) end_block();
    if (closed == Role::placement &&
        (placements_.back().position[0] == kUnset || placements_.back().block == kNone)) {
      fail(Cause::invalid, "blocks[{}]: placements[{}] needs \"position\" and \"block\"", id(),
           placements_.size() - 1);
    }
    if ((closed == Role::dimensions || closed == Role::position || closed == Role::factor) &&
        axes_seen_ != 7) {
      wrong("must have three numbers");
    }
    open_.pop_back();
    role_ = closed;  // in an array the next value is of the same kind; in an object a key comes first
    return true;
  }

  void start_triple(Vec3& triple) {
    triple_ = &triple;
    axis_ = axes_seen_ = 0;
  }

  void start_block() {
    block_ = {};
    format_ = kNone;
    coarser_ = {};
    encoding_ = "raw";
  }

  void end_block() {
    if (block_.is_leaf()) {
      placements_.clear();  // data replaces all of a block
      if (encoding_ != known_encoding_) {
        keeping_first_error([&] {
          const Codec* codec = find_codec(encoding_);
          if (!codec) fail(Cause::invalid, "unknown encoding \"{}\"", encoding_);
          known_encoding_ = encoding_;
          known_codec_ = codec->encoding;
        });
      }
      block_.encoding = known_codec_;
    } else if (block_.base != kNone) {
      keeping_first_error([] { fail(Cause::invalid, "BVPFS_base is only for a block with data"); });
    }
    if (coarser_.block != kNone) result_.table.coarser[id()] = coarser_;
    result_.table.add(block_, format_, std::exchange(placements_, {}));
  }

  template <class Action>
  void keeping_first_error(Action action) {
    if (result_.block_error) return;
    try {
      action();
    } catch (const Error& error) {
      result_.block_error =
          std::make_exception_ptr(Error(error.cause(), fmt::format("blocks[{}]: {}", id(), error.what())));
    }
  }

  Store& store_;
  ScannedManifest& result_;
  bool expects_checksum_;

  std::vector<Role> open_;
  Role role_ = Role::manifest;
  std::string key_;
  std::vector<Json*> trees_;
  size_t tree_values_ = 0;

  Block block_;
  uint32_t format_ = kNone;
  std::string encoding_;
  BlockTable::Coarser coarser_;
  std::vector<Placement> placements_;
  Vec3* triple_ = nullptr;
  unsigned axis_ = 0;
  unsigned axes_seen_ = 0;

  // Blocks nearly always repeat the encoding of the one before.
  std::string known_encoding_ = "raw";
  Encoding known_codec_ = Encoding::raw;
};

}  // namespace

std::optional<uint64_t> as_whole_number(double number) {
  if (number < 0 || number > 0x1p53 || number != std::floor(number)) return std::nullopt;
  return static_cast<uint64_t>(number);
}

ScannedManifest scan_manifest(Bytes json, Store& store) {
  ScannedManifest result;
  const std::string_view text = text_of(json);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail(Cause::invalid, "this is UTF-16; JSON must be saved as UTF-8");
  }
  Scanner scanner(store, result, kManifestChecksum.check(text));
  Json::sax_parse(text.data(), text.data() + text.size(), &scanner);
  return result;
}

}  // namespace bvpfs
