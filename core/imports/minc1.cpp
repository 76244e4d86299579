// The container of MINC 1: classic netCDF, which is a big-endian header and then each variable's values.
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/imports/encodings.h"
#include "core/imports/importers.h"
#include "core/imports/minc_file.h"

namespace bvpfs {
namespace {

constexpr uint64_t kMaxHeaderBytes = 64 * kMiB;
constexpr uint32_t kMaxRank = 32;
constexpr uint32_t kTextType = 2;

Scalar scalar_of_type(uint32_t type) {
  constexpr Scalar kScalars[] = {Scalar::int8,  Scalar::uint8,   Scalar::int16,
                                 Scalar::int32, Scalar::float32, Scalar::float64};
  if (type < 1 || type > std::size(kScalars))
    fail(Cause::invalid, "the netCDF header is damaged: it has the type {}", type);
  return kScalars[type - 1];
}

// Where a variable's values are. One whose slowest dimension is the unlimited one has a part in each record.
struct Extent {
  Scalar scalar;
  uint64_t start;
  bool in_records;
  uint64_t part_bytes;
};

class NetCdf {
 public:
  explicit NetCdf(const std::string& path) : path_(path), header_(unpacked_source(path)) {
    wide_offsets_ = padded(4)[3] == 2;
    records_ = word();
    for (uint32_t left = list_length(); left > 0; --left) {
      std::string name = padded(word());
      dimensions_.emplace_back(std::move(name), word());
    }
    MincVariable global;
    read_attributes(global);
    for (uint32_t left = list_length(); left > 0; --left) read_variable();
  }

  std::map<std::string, MincVariable> variables;

  Scalar scalar(const std::string& name) const { return extents_.at(name).scalar; }

  Source values(const std::string& name) const {
    const Extent extent = extents_.at(name);
    const uint64_t bytes = count_of(variables.at(name).shape, uint64_t{1} << 56) * size_of(extent.scalar);
    const std::shared_ptr<ByteSource> file = unpacked_source(path_);
    file->skip(extent.start);
    if (bytes > file->max_left()) fail_truncated();
    // Parts are padded, unless a record has only one.
    const uint64_t gap = extent.in_records && record_parts_ > 1 ? record_bytes_ - extent.part_bytes : 0;
    auto next = [=, left = extent.part_bytes](std::vector<uint8_t>& piece) mutable {
      if (left == 0) {
        file->skip(gap);
        left = extent.part_bytes;
      }
      piece.resize(std::min(left, kMiB));
      file->read_exactly(piece);
      left -= piece.size();
    };
    return generated(bytes, next, file);
  }

 private:
  std::string padded(uint64_t bytes) {
    header_bytes_ += round_up(bytes, 4);
    if (header_bytes_ > kMaxHeaderBytes)
      fail(Cause::invalid, "the header is over the limit of {}", format_size(kMaxHeaderBytes));
    const std::string text = header_->read_text(round_up(bytes, 4));
    if (text.size() < round_up(bytes, 4)) fail_truncated();
    return text.substr(0, bytes);
  }

  uint32_t word() { return __builtin_bswap32(load<uint32_t>(bytes_of(padded(4)).data())); }

  uint32_t list_length() {
    word();  // says what the list holds, which its place already does
    return word();
  }

  void read_attributes(MincVariable& variable) {
    for (uint32_t left = list_length(); left > 0; --left) {
      const std::string name = padded(word());
      const uint32_t type = word();
      const Scalar scalar = scalar_of_type(type);
      const std::string data = padded(uint64_t{word()} * size_of(scalar));
      if (type == kTextType) {
        variable.texts[name] = data;
      } else {
        variable.numbers[name] = as_doubles(bytes_of(data), scalar, true);
      }
    }
  }

  void read_variable() {
    const std::string name = padded(word());
    MincVariable variable;
    bool in_records = false;
    const uint32_t rank = word();
    for (uint32_t index = 0; index < rank; ++index) {
      const uint32_t id = word();
      if (rank > kMaxRank || id >= dimensions_.size())
        fail(Cause::invalid, "the netCDF header is damaged at '{:.40}'", name);
      const auto& [dimension, size] = dimensions_[id];
      if (index == 0) in_records = size == 0;
      variable.dimensions.push_back(dimension);
      variable.shape.push_back(index == 0 && in_records ? records_ : size);
    }
    read_attributes(variable);
    const Scalar scalar = scalar_of_type(word());
    word();  // its size, which is cut to 32 bits
    uint64_t start = word();
    if (wide_offsets_) start = start << 32 | word();

    const uint64_t part_bytes =
        count_of(std::span(variable.shape).subspan(in_records ? 1 : 0), uint64_t{1} << 40) * size_of(scalar);
    if (in_records) {
      record_bytes_ += round_up(part_bytes, 4);
      ++record_parts_;
    }
    extents_[name] = {scalar, start, in_records, part_bytes};
    variables[name] = std::move(variable);
  }

  const std::string path_;
  const Source header_;
  uint64_t header_bytes_ = 0;
  bool wide_offsets_ = false;
  uint64_t records_ = 0;
  uint64_t record_bytes_ = 0;
  uint64_t record_parts_ = 0;
  std::vector<std::pair<std::string, uint64_t>> dimensions_;
  std::map<std::string, Extent> extents_;
};

}  // namespace

bool is_minc1(std::string_view start) {
  return start.starts_with("CDF\x01") || start.starts_with("CDF\x02");
}

StoredVolume import_minc1(const std::string& path) {
  const NetCdf netcdf(path);
  if (!netcdf.variables.contains("image"))
    fail(Cause::invalid, "this netCDF file is not MINC: it has no image");
  MincFile file{netcdf.variables, netcdf.scalar("image"), true, netcdf.values("image")};
  if (kind_of(file.scalar) != 'f') {
    // netCDF has no unsigned types. MINC takes bytes as unsigned and the others as signed, unless it says
    // otherwise.
    const std::string sign = file.variables["image"].text("signtype");
    const bool is_unsigned = sign.empty() ? size_of(file.scalar) == 1 : sign.starts_with("unsigned");
    file.scalar = *scalar_of(is_unsigned ? 'u' : 'i', size_of(file.scalar));
  }
  for (const std::string name : {"image-min", "image-max"}) {
    if (!file.variables.contains(name)) continue;
    MincVariable& variable = file.variables[name];
    std::vector<uint8_t> data(count_of(variable.shape, kMaxMincValues) * size_of(netcdf.scalar(name)));
    netcdf.values(name)->read_exactly(data);
    variable.values = as_doubles(data, netcdf.scalar(name), true);
  }
  return volume_of(std::move(file), path);
}

}  // namespace bvpfs
