// SAF: a signature, the length of a JSON index, the index, and the members back to back.
#include <cmath>
#include <nlohmann/json.hpp>

#include "backends/archive/archive.h"
#include "core/sources/bvp/metadata_checksum.h"

namespace bvpfs {
namespace {

constexpr std::string_view kSignature = "\xABSAF 10\xBB\r\n\x1A\n";
constexpr uint64_t kHeadBytes = kSignature.size() + sizeof(uint32_t);

// SAX handler for [{"path": ..., "size": ...}, ...]. Other keys may hold anything.
class IndexParser {
 public:
  IndexParser(uint64_t data_start, uint64_t file_size, bool starts_with_checksum)
      : offset_(data_start), file_size_(file_size), expects_checksum_(starts_with_checksum) {}
  ArchiveListing take() { return std::move(listing_); }

  bool start_array(size_t) {
    if (depth_ > 0) other_value();
    return descend();
  }
  bool start_object(size_t) {
    if (depth_ != kInList) other_value();
    return descend();
  }
  bool end_array() {
    --depth_;
    return true;
  }
  bool end_object() {
    if (--depth_ == kInList) add_entry();
    return true;
  }
  bool key(std::string& name) {
    using namespace std::string_view_literals;
    if (depth_ != kInEntry) return true;
    if (name == kSafIndexChecksum.key && !std::exchange(expects_checksum_, false))
      kSafIndexChecksum.fail_mismatch();
    key_ = name == "path"sv ? Key::path : name == "size"sv ? Key::size : Key::other;
    return true;
  }
  bool string(std::string& text) {
    if (!at(Key::path)) return other_value();
    path_ = text;
    return true;
  }
  bool number_unsigned(uint64_t number) {
    if (!at(Key::size)) return other_value();
    size_ = number;
    return true;
  }
  bool number_float(double number, const std::string&) {
    const bool whole = number >= 0 && number <= 0x1p53 && number == std::floor(number);
    return whole ? number_unsigned(static_cast<uint64_t>(number)) : other_value();
  }
  bool number_integer(int64_t) { return other_value(); }
  bool boolean(bool) { return other_value(); }
  bool null() { return other_value(); }
  bool binary(nlohmann::json::binary_t&) { return other_value(); }
  bool parse_error(size_t position, const std::string&, const std::exception&) {
    fail(Cause::invalid, "the SAF index is not valid JSON at its byte {}", position);
  }

 private:
  enum class Key { path, size, other };
  static constexpr int kInList = 1;
  static constexpr int kInEntry = 2;
  static constexpr int kDeepest = 64;

  bool at(Key key) const { return depth_ == kInEntry && key_ == key; }

  bool descend() {
    if (++depth_ > kDeepest) bad_entry();
    return true;
  }

  bool other_value() const {
    if (depth_ < kInEntry || at(Key::path) || at(Key::size)) bad_entry();
    return true;
  }

  [[noreturn]] void bad_entry() const {
    fail(Cause::invalid, "entry {} of the SAF index is not a path and a size in bytes",
         listing_.members.size());
  }

  void add_entry() {
    if (path_.empty() || !size_) bad_entry();
    if (*size_ > file_size_ - offset_) {
      fail(Cause::invalid, "the archive is truncated: it ends at byte {}, before the end of '{}'", file_size_,
           path_);
    }
    listing_.add(path_, Member::plain(offset_, *size_));
    offset_ += *size_;
    path_.clear();
    size_.reset();
  }

  ArchiveListing listing_;
  uint64_t offset_;
  const uint64_t file_size_;
  bool expects_checksum_;
  int depth_ = 0;
  Key key_ = Key::other;
  std::string path_;
  std::optional<uint64_t> size_;
};

}  // namespace

ArchiveListing list_saf(Object& object) {
  const std::string head = object.read_text(0, std::min(object.size(), kHeadBytes));
  if (!head.starts_with(kSignature)) {
    fail(Cause::invalid, "{}: not a BVP asset: its SAF signature is damaged, as by a transfer as text",
         object.name());
  }
  const uint64_t index_size =
      head.size() < kHeadBytes ? 0 : load<uint32_t>(&bytes_of(head)[kSignature.size()]);
  if (kHeadBytes + index_size > object.size()) {
    fail(Cause::invalid, "{}: the archive is truncated: it ends inside its index", object.name());
  }
  const std::string index = read_index(object, kHeadBytes, index_size);
  return at_place(object.name(), [&] {
    IndexParser parser(kHeadBytes + index_size, object.size(), kSafIndexChecksum.check(index));
    nlohmann::json::sax_parse(index.data(), index.data() + index.size(), &parser);
    return parser.take();
  });
}

}  // namespace bvpfs
