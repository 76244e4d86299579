#include "core/sources/bvp/metadata_checksum.h"

#include <algorithm>
#include <optional>

#include "core/base/checksum.h"
#include "core/base/error.h"

namespace bvpfs {
namespace {

constexpr size_t kDigits = 16;

// Copies the bytes over 0x20 to `out`, which has room for all of `text`, and returns how many there are.
size_t copy_visible(Bytes text, uint8_t* out) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  size_t count = 0;
  const auto copy_bytes = [&](Bytes part) {
    for (const uint8_t byte : part) {
      out[count] = byte;
      count += byte > 0x20;
    }
  };
  // What pack writes has about one blank in a hundred bytes, so most words go whole.
  for (; text.size() >= sizeof(uint64_t); text = text.subspan(sizeof(uint64_t))) {
    const auto word = load<uint64_t>(text.data());
    const bool has_blank = ((word - 0x21 * kEachByte) & ~word & 0x80 * kEachByte) != 0;
    if (has_blank) {
      copy_bytes(text.first(sizeof word));
    } else {
      store(out + count, word);
      count += sizeof word;
    }
  }
  copy_bytes(text);
  return count;
}

std::string digits_for(std::string_view text) {
  RunningChecksum sum;
  uint8_t piece[16 * kKiB];
  for (size_t at = 0; at < text.size(); at += sizeof piece)
    sum.add({piece, copy_visible(bytes_of(text.substr(at, sizeof piece)), piece)});
  return fmt::format("{:016x}", sum.value());
}

// Where the value of the first entry starts, inside its quotes, if that entry has `key`.
std::optional<size_t> find_digits(std::string_view json, std::string_view key) {
  size_t at = json.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  const auto take = [&](std::string_view token) {
    at = std::min(json.find_first_not_of(" \t\r\n", at), json.size());
    const bool is_next = json.substr(at).starts_with(token);
    if (is_next) at += token.size();
    return is_next;
  };
  take("[");  // an index is a list of objects
  if (take("{") && take(fmt::format("\"{}\"", key)) && take(":") && take("\"")) return at;
  return std::nullopt;
}

}  // namespace

std::string JsonChecksum::blank_entry() const {
  return fmt::format(R"("{}":"{}")", key, std::string(kDigits, '0'));
}

void JsonChecksum::fill_in(std::string& json) const {
  const size_t at = find_digits(json, key).value();
  json.replace(at, kDigits, digits_for(std::string_view(json).substr(at + kDigits)));
}

bool JsonChecksum::check(std::string_view json) const {
  const std::optional<size_t> at = find_digits(json, key);
  if (!at) return false;
  const std::string_view digits = json.substr(*at, kDigits);
  if (digits != digits_for(json.substr(*at + digits.size()))) fail_mismatch();
  return true;
}

void JsonChecksum::fail_mismatch() const {
  fail(Cause::invalid,
       "the checksum does not match, so {} is damaged; if you edited it on purpose, delete its \"{}\" entry",
       subject, key);
}

}  // namespace bvpfs
