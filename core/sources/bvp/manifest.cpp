#include "core/sources/bvp/manifest.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/sources/bvp/limits.h"
#include "core/sources/bvp/manifest_scan.h"

namespace bvpfs {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kKnownExtensions[] = {
    "EXT_format_mono", "BVPFS_multiresolution", "BVPFS_animation",    "BVPFS_geometry", "BVPFS_values",
    "BVPFS_labels",    "BVPFS_checksum",        "BVPFS_differential", "BVPFS_deflate",  "BVPFS_zstd"};

// A JSON value that knows its place, for messages. Absent and null are the same.
class Field {
 public:
  Field(const Json* value, std::string place) : value_(value), place_(std::move(place)) {}

  explicit operator bool() const { return value_ && !value_->is_null(); }
  [[noreturn]] void must(std::string_view rule) const {
    fail(Cause::invalid, "{} {}must {}", place_, *this ? "" : "is missing; it ", rule);
  }

  Field operator[](const char* key) const {
    if (*this && !value_->is_object()) must("be an object");
    const Json* member = *this && value_->contains(key) ? &(*value_)[key] : nullptr;
    return {member, place_.empty() ? key : place_ + "." + key};
  }
  std::vector<Field> items() const {
    std::vector<Field> result;
    if (!*this) return result;
    if (!value_->is_array()) must("be an array");
    for (const Json& item : *value_) result.emplace_back(&item, fmt::format("{}[{}]", place_, result.size()));
    return result;
  }
  bool is_text() const { return *this && value_->is_string(); }
  std::string text() const {
    if (*this && !is_text()) must("be text");
    return *this ? value_->get<std::string>() : "";
  }
  double real() const {
    if (!*this || !value_->is_number()) must("be a number");
    return value_->get<double>();
  }
  uint64_t whole(uint64_t least = 0, uint64_t most = ~uint64_t{0}) const {
    const std::optional<uint64_t> number =
        *this && value_->is_number_unsigned() ? value_->get<uint64_t>() : as_whole_number(real());
    if (!number || *number < least || *number > most)
      must(fmt::format("be a whole number from {} to {}", least, most));
    return *number;
  }
  int64_t signed_whole() const {
    if (real() >= 0) return static_cast<int64_t>(whole(0, INT64_MAX));
    if (!value_->is_number_integer() && !as_whole_number(-real())) must("be a whole number");
    return value_->get<int64_t>();
  }
  template <class Read>
  auto triple(Read read) const {
    const std::vector<Field> parts = items();
    if (parts.size() != 3) must("have three entries");
    return std::array{read(parts[0]), read(parts[1]), read(parts[2])};
  }
  Real3 reals() const {
    return triple([](const Field& part) { return part.real(); });
  }

 private:
  const Json* value_;
  std::string place_;
};

void check_version_and_extensions(const Field& root) {
  const Field version = root["asset"]["version"];
  if (version.is_text() && split(version.text(), ".")[0] != "1") {
    fail(Cause::invalid, "BVP version \"{}\" is not supported; only 1.x is", version.text());
  }
  for (const Field& required : root["asset"]["extensionsRequired"].items()) {
    if (std::count(std::begin(kKnownExtensions), std::end(kKnownExtensions), required.text()) == 0) {
      fail(Cause::invalid, "the asset requires the unknown extension \"{}\"", required.text());
    }
  }
}

AssetNotes read_notes(const Field& section) {
  AssetNotes notes;
  for (const char* key : {"name", "description", "comment", "author", "copyright", "acquisitionTime",
                          "creationTime", "generator"}) {
    if (section[key].is_text()) notes.emplace_back(key, section[key].text());
  }
  return notes;
}

Format read_format(const Field& field) {
  Format format;
  format.family = lower_case(trimmed(field["family"].text()));
  if (format.family.empty() || format.family.size() > kMaxFamilyBytes)
    field["family"].must(fmt::format("name a family, in at most {} bytes", kMaxFamilyBytes));
  format.element_bytes = field["microblockSize"].whole(1, kMaxElementBytes);
  format.element_voxels =
      field["microblockDimensions"].triple([](const Field& part) { return part.whole(1, 1 << 16); });
  if (format.family != "mono") return format;
  if (format.element_voxels != Vec3{1, 1, 1})
    field["microblockDimensions"].must("be [1,1,1] in the mono family");

  if (!field["size"] && !field["type"] && !field["count"]) {
    // The paper's converter says no more than this, and all of its one-byte volumes are uint8.
    if (format.element_bytes == 1) format.type = VoxelType{};
    return format;
  }
  const uint64_t count = field["count"] ? field["count"].whole(1, format.element_bytes) : 1;
  const uint64_t size =
      field["size"] ? field["size"].whole(1, format.element_bytes) : format.element_bytes / count;
  if (count * size != format.element_bytes) field["microblockSize"].must("equal count times size");
  const std::string kind = lower_case(trimmed(field["type"].text()));
  if (kind.size() == 1) {
    if (const auto scalar = scalar_of(kind[0], size))
      format.type = VoxelType{*scalar, static_cast<uint32_t>(count)};
  }
  return format;
}

// A size of zero, which some users give for "unknown", is no spacing.
std::optional<Real3> read_lengths(const Field& field) {
  if (!field) return std::nullopt;
  const Real3 lengths = field.reals();
  const double least = *std::min_element(lengths.begin(), lengths.end());
  if (least < 0) field.must("not be negative");
  return least > 0 ? std::optional(lengths) : std::nullopt;
}

void read_geometry(const Field& field, ManifestModality& modality) {
  Geometry& geometry = modality.info.geometry;
  if (const auto spacing = read_lengths(field["voxelSize"])) {
    geometry.spacing = *spacing;
    geometry.spacing_known = true;
  } else if (const auto size = read_lengths(field["volumeSize"]); size != Real3{1, 1, 1}) {
    modality.volume_size = size;  // bvp-tools writes [1,1,1] when its user gave none
  }
  if (field["BVPFS_origin"]) geometry.origin = field["BVPFS_origin"].reals();
  if (!field["BVPFS_direction"]) return;
  geometry.direction = field["BVPFS_direction"].triple([](const Field& axis) {
    const Real3 unit = axis.reals();
    if (std::abs(std::hypot(unit[0], unit[1], unit[2]) - 1) > 1e-3) axis.must("be a unit vector");
    return unit;
  });
}

void read_values(const Field& field, VolumeInfo& info) {
  if (const Field scale = field["BVPFS_scale"])
    info.scale = {scale["slope"].real(), scale["intercept"].real()};
  if (const Field range = field["BVPFS_range"]) {
    const std::vector<Field> ends = range.items();
    if (ends.size() != 2) range.must("have two entries");
    info.value_range = {ends[0].real(), ends[1].real()};
  }
  info.holds_labels = static_cast<bool>(field["BVPFS_labels"]);
  for (const Field& entry : field["BVPFS_labels"].items()) {
    Label& label = info.labels.emplace_back(Label{entry["value"].signed_whole(), entry["name"].text()});
    if (!entry["color"]) continue;
    label.colour =
        entry["color"].triple([](const Field& part) { return static_cast<uint8_t>(part.whole(0, 255)); });
  }
  std::stable_sort(info.labels.begin(), info.labels.end(),
                   [](const Label& a, const Label& b) { return a.value < b.value; });
}

ManifestModality read_modality(const Field& field) {
  ManifestModality modality;
  modality.root = field["block"].whole(0, kNone - 1);
  modality.semantic_type = field["semanticType"].text();
  modality.info.name = field["name"].text();
  modality.info.description = field["description"].text();
  if (field["BVPFS_frameSeconds"]) modality.info.frame_seconds = field["BVPFS_frameSeconds"].real();
  read_geometry(field, modality);
  read_values(field, modality.info);
  return modality;
}

Format read_webgl_format(const Field& field) {
  constexpr uint64_t kLayouts[] = {0x1903, 0x8227, 0x1907, 0x1908, 0x8D94, 0x8228, 0x8D98, 0x8D99};
  constexpr Scalar kScalars[] = {Scalar::int8,  Scalar::uint8,  Scalar::int16,  Scalar::uint16,
                                 Scalar::int32, Scalar::uint32, Scalar::float32};
  const auto* layout = std::find(std::begin(kLayouts), std::end(kLayouts), field["format"].whole());
  if (layout == std::end(kLayouts))
    field["format"].must("be WebGL's RED, RG, RGB or RGBA, or an INTEGER form");
  return Format::mono({kScalars[field["type"].whole(0x1400, 0x1406) - 0x1400],
                       static_cast<uint32_t>((layout - kLayouts) % 4 + 1)});
}

// In the 2020 layout a modality is its own root block, and has its own format.
ManifestModality read_2020_modality(const Field& field, Manifest& manifest) {
  manifest.formats.push_back(read_webgl_format(field));
  std::vector<Placement> placements;
  for (const Field& entry : field["placements"].items()) {
    const Field at = entry["position"];
    placements.push_back({{at["x"].whole(), at["y"].whole(), at["z"].whole()},
                          static_cast<BlockId>(entry["index"].whole(0, manifest.table.blocks.size() - 1))});
  }
  const Field size = field["dimensions"];
  ManifestModality modality;
  modality.root =
      manifest.table.add({.size = {size["width"].whole(1), size["height"].whole(1), size["depth"].whole(1)}},
                         manifest.formats.size() - 1, std::move(placements));
  modality.info.name = field["name"].text();
  return modality;
}

}  // namespace

BlockId BlockTable::add(Block block, uint32_t format, std::vector<Placement> its_placements) {
  if (blocks.size() == kMaxBlocks) fail(Cause::invalid, "more than the limit of {} blocks", kMaxBlocks);
  placement_count += its_placements.size();
  if (placement_count > kMaxPlacements)
    fail(Cause::invalid, "more than the limit of {} placements", kMaxPlacements);
  if (!its_placements.empty()) {
    block.index = placements.size();
    placements.push_back(std::move(its_placements));
  }
  blocks.push_back(block);
  formats.push_back(format);
  return blocks.size() - 1;
}

Manifest parse_manifest(Bytes json, Store& store) {
  ScannedManifest scanned = scan_manifest(json, store);
  const Field root(&scanned.sections, "");
  check_version_and_extensions(root);
  if (scanned.block_error) std::rethrow_exception(scanned.block_error);

  Manifest manifest;
  manifest.table = std::move(scanned.table);
  const bool is_2020_layout = root["meta"] && !root["formats"];
  manifest.notes = read_notes(root[is_2020_layout ? "meta" : "asset"]);
  for (const Field& format : root["formats"].items()) manifest.formats.push_back(read_format(format));

  const std::vector<Field> modalities = root["modalities"].items();
  if (modalities.empty()) root["modalities"].must("list at least one modality");
  if (modalities.size() > kMaxModalities)
    fail(Cause::invalid, "more than the limit of {} modalities", kMaxModalities);
  for (const Field& field : modalities) {
    manifest.modalities.push_back(is_2020_layout ? read_2020_modality(field, manifest)
                                                 : read_modality(field));
  }
  return manifest;
}

}  // namespace bvpfs
