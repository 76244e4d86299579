#include "core/imports/text_header.h"

namespace bvpfs {
namespace {

constexpr uint64_t kMaxHeaderBytes = 16 * kMiB;
constexpr int64_t kMaxFiles = 1 << 20;

// The names that "slice%03d.raw 1 40 1" stands for, or none if `files` is not of that form.
std::vector<std::string> numbered_names(std::string_view files) {
  std::vector<std::string_view> words = split(files, " \t");
  std::erase(words, "");
  const size_t percent = words[0].find('%');
  const size_t letter = words[0].find_first_not_of("0123456789", percent + 1);
  if (words.size() < 4 || percent == std::string_view::npos || letter == std::string_view::npos ||
      words[0][letter] != 'd') {
    return {};
  }
  const std::string_view digits = words[0].substr(percent + 1, letter - percent - 1);
  const int width = to_number<uint8_t>(digits).value_or(1);
  const auto first = to_number<int32_t>(words[1]);
  const auto last = to_number<int32_t>(words[2]);
  const int64_t step = to_number<int32_t>(words[3]).value_or(0);
  const int64_t count = first && last && step != 0 ? (int64_t{*last} - *first) / step + 1 : 0;
  if (count < 1 || count > kMaxFiles) {
    fail(Cause::invalid, "'{}' is not a pattern with the first, last and step of at most {} files", files,
         kMaxFiles);
  }
  std::vector<std::string> names;
  for (int64_t index = 0; index < count; ++index) {
    const int64_t number = *first + index * step;
    names.push_back(fmt::format(fmt::runtime(digits.starts_with('0') ? "{0}{1:0{2}}{3}" : "{0}{1:{2}}{3}"),
                                words[0].substr(0, percent), number, width, words[0].substr(letter + 1)));
  }
  return names;
}

}  // namespace

HeaderLines::HeaderLines(const std::string& path, uint64_t start)
    : path_(path), source_(file_source(path, start)), position_(start) {}

std::optional<std::string> HeaderLines::next() {
  // The first line shows how lines end, so that data which starts with a line feed is not taken for an end.
  const std::string_view ends = used_ == 0 ? "\r\n" : ends_with_cr_ ? "\r" : "\n";
  size_t end = 0;
  while ((end = std::min(text_.find_first_of(ends, used_), text_.size())) + 1 >= text_.size()) {
    if (text_.size() > kMaxHeaderBytes)
      fail(Cause::invalid, "the header is over the limit of {}", format_size(kMaxHeaderBytes));
    const std::string more = source_->read_text(std::max<size_t>(text_.size(), 4 * kKiB));
    if (more.empty()) break;
    text_ += more;
  }
  if (used_ == text_.size()) return std::nullopt;
  if (used_ == 0 && text_.compare(end, 2, "\r\n") == 0) ++end;
  if (used_ == 0) ends_with_cr_ = text_[end] == '\r';

  std::string_view line = std::string_view(text_).substr(used_, end + 1 - used_);
  used_ += line.size();
  position_ += line.size();
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  return std::string(trimmed(line));
}

void Fields::add(std::string_view key, std::string_view value) {
  values_[lower_case(trimmed(key))] = trimmed(value);
}

std::string Fields::text(std::string_view keys) const {
  for (const std::string_view key : split(keys, ",")) {
    if (const auto found = values_.find(lower_case(key)); found != values_.end()) return found->second;
  }
  return "";
}

void Fields::fail_numbers(std::string_view keys, size_t count, bool whole) const {
  fail(Cause::invalid, "{} is '{:.80}', but must be {} {}number{}", split(keys, ",")[0], text(keys), count,
       whole ? "whole " : "", count == 1 ? "" : "s between spaces");
}

Source data_files(HeaderLines& header, const std::string& files, uint64_t bytes, const OpenData& open,
                  InputFiles& inputs) {
  if (files.empty()) return open(header.path(), header.position(), bytes);

  std::vector<std::string> names = numbered_names(files);
  if (lower_case(split(files, " \t")[0]) == "list") {
    while (const std::optional<std::string> line = header.next()) {
      if (!line->empty()) names.push_back(*line);
    }
  } else if (names.empty()) {
    names = {files};
  }
  if (names.empty() || bytes % names.size() != 0) {
    fail(Cause::invalid, "{} bytes of voxels cannot be shared equally by {} data files", bytes, names.size());
  }
  const std::string folder = header.path().substr(0, header.path().rfind('/') + 1);
  for (std::string& name : names) {
    if (!name.starts_with('/')) name.insert(0, folder);
    inputs.add(name);
  }
  const uint64_t bytes_each = bytes / names.size();
  const auto open_part = [=](uint64_t index) {
    Source part = open(names[index], 0, bytes_each);
    if (part->max_left() < bytes_each) {
      fail(Cause::invalid, "{} is truncated: the header needs {} bytes of voxels from it", names[index],
           bytes_each);
    }
    return part;
  };
  // Opening each file now finds a missing or short one before any work is done.
  for (size_t index = 0; index < names.size(); ++index) open_part(index);
  return joined(names.size(), bytes_each, open_part);
}

Source source_after(const std::string& path, uint64_t start, int64_t skipped, uint64_t bytes) {
  if (skipped < -1) fail(Cause::invalid, "cannot skip {} bytes", skipped);
  if (skipped >= 0) return file_source(path, start + skipped);
  const uint64_t left = file_source(path, start)->max_left();
  if (left < bytes) fail_truncated();
  return file_source(path, start + left - bytes);
}

}  // namespace bvpfs
