// What needs no outside tool. tests/interop has the rest.
#include <fcntl.h>

#include <future>
#include <random>

#include "core/base/csv.h"
#include "core/base/file.h"
#include "core/imports/importers.h"
#include "core/imports/labels.h"
#include "core/views/view.h"
#include "tests/support/catch.h"

namespace bvpfs {
namespace {

using namespace std::string_literals;
using Colour = std::array<uint8_t, 3>;

VolumeInfo info_of(const Vec3& size, VoxelType type) {
  return {.dimensions = size, .format = Format::mono(type)};
}

const ViewFormat& view_named(std::string_view name) {
  return *std::find_if(view_formats().begin(), view_formats().end(),
                       [&](const auto& view) { return view.file_name == name; });
}

// A file that holds `contents`, and claims to be called `name`.
File file_with(const std::string& name, std::string_view contents) {
  const File file = File::temporary();
  file.write_at(0, bytes_of(contents));
  return {dup(file.descriptor()), name};
}

std::unique_ptr<VolumeInput> raw_input(const std::string& name, std::string_view contents,
                                       const ImportOptions& options = {}) {
  return as_input(import_raw(file_with(name, contents), options), name);
}

std::string all_of(VolumeInput& input) {
  std::vector<uint8_t> slice(input.info().frame_bytes() / input.info().dimensions[2]);
  std::string voxels;
  while (voxels.size() < input.info().bytes()) {
    input.read_slices(slice);
    voxels += text_of(slice);
  }
  return voxels;
}

TEST_CASE("every header has the size that was promised, whatever the volume") {
  std::mt19937_64 random(1);
  const auto length = [&] { return 1 + random() % (uint64_t{1} << random() % 17); };
  const auto magnitude = [&] { return std::pow(1.7, static_cast<double>(random() % 80) - 40); };
  for (int round = 0; round < 200; ++round) {
    VolumeInfo info = info_of({length(), length(), length()},
                              {static_cast<Scalar>(random() % 10), round % 3 == 0 ? 3U : 1U});
    info.frames = 1 + random() % 2 * (random() % 9);
    info.frame_seconds = magnitude();
    info.geometry = {{magnitude(), magnitude(), magnitude()}, true, {-magnitude(), magnitude(), magnitude()}};
    if (round % 2 == 0) info.scale = {-magnitude(), -magnitude()};
    info.holds_labels = round % 5 < 2;
    if (info.holds_labels) info.labels = {{1, std::string(random() % 9000, 'x')}};
    for (const ViewFormat& view : view_formats()) {
      if (!view.obstacle(info).empty()) continue;
      INFO(view.file_name << " in round " << round);
      CHECK(view.header(info).size() == view.header_size(info));
      if (view.voxels_follow) CHECK(view.header_size(info) % 4096 == 0);
    }
  }
}

TEST_CASE("the MINC header is the same from every thread") {
  const VolumeInfo info = info_of({100, 200, 300}, {Scalar::int16});
  const ViewFormat& minc = view_named("volume.mnc");
  std::vector<std::future<std::string>> headers(8);
  for (auto& header : headers) header = std::async(std::launch::async, minc.header, info);
  for (auto& header : headers) CHECK((header.get() == minc.header(info)));
}

TEST_CASE("text from a manifest adds no line to a header") {
  VolumeInfo plain = info_of({4, 5, 6}, {Scalar::uint8});
  plain.labels = {{1, "a"}};
  VolumeInfo hostile = plain;
  hostile.name = hostile.description = hostile.labels[0].name = "\xff\"\r\nsizes: 1 1 1\n\n\0\\"s;
  const auto line_count = [](const std::string& text) {
    return std::count_if(text.begin(), text.end(),
                         [](char letter) { return letter == '\n' || letter == '\r' || letter == 0; });
  };
  for (const ViewFormat& view : view_formats()) {
    if (!view.voxels_follow) CHECK(line_count(view.header(hostile)) == line_count(view.header(plain)));
  }
  CHECK(line_count(labels_tsv(hostile.labels)) == 2);
}

TEST_CASE("voxels of no known type have no typed view") {
  VolumeInfo info{.dimensions = {8, 8, 4}, .format = {"mono", 4}};
  CHECK(view_named("volume.mhd").obstacle(info).find("--type") != std::string::npos);
  info.format = {"astc", 16, {4, 4, 4}};
  std::string offered;
  for (const ViewFormat& view : view_formats())
    offered += view.obstacle(info).empty() ? view.file_name.substr(6) : "";
  CHECK(offered == ".raw.json.nhdr");
  const std::string nrrd = view_named("volume.nhdr").header(info);
  for (const char* line : {"type: block\nblock size: 16\n", "sizes: 2 2 1\n", "(4,0,0) (0,4,0) (0,0,4)\n"}) {
    CHECK(nrrd.find(line) != std::string::npos);
  }
}

TEST_CASE("a million small slices have no TIFF view") {
  CHECK(view_named("volume.tif").obstacle(info_of({2, 2, 1'000'000}, {})) ==
        "1000000 TIFF pages are too many to list");
}

TEST_CASE("a raw file's name describes it, unless options do") {
  const VolumeInfo info = raw_input("9x9x9/Lobster-2_3X2x1_0.5x5x7.25_UINT16.v2.raw", "abcdefghijkl")->info();
  CHECK(info.dimensions == Vec3{3, 2, 1});
  CHECK(info.format.type == VoxelType{Scalar::uint16});
  CHECK(info.geometry == Geometry{{0.5, 5, 7.25}, true});
  CHECK_FALSE(raw_input("a_1x1x2_uint8x3.raw", "abcdef")->info().geometry.spacing_known);

  const ImportOptions options{.type = VoxelType{Scalar::int16}, .frames = 2, .offset = 1, .big_endian = true};
  CHECK(all_of(*raw_input("a_1x1x2_uint8.raw", "-abcdefgh", options)) == "badcfehg");
}

TEST_CASE("raw input of the wrong size is refused") {
  CHECK_FAILS_WITH(raw_input("a_2x2x2_uint8.raw", "1234567"), "has 7 bytes, but 2x2x2 uint8 takes 8");
  CHECK_FAILS_WITH(raw_input("a_2x2x2_uint8.raw", "123456789"), "has 9 bytes");
  CHECK_FAILS_WITH(raw_input("a_2x2x2.raw", "12345678"), "--type");
  CHECK_FAILS_WITH(raw_input("a.raw", "12345678"), "--dims");
  CHECK_FAILS_WITH(raw_input("a_4294967296x4294967296x2_uint8.raw", ""), "over the limit");

  const auto read_pipe = [](std::string_view contents) {
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    File(ends[1], "pipe").write(bytes_of(contents));
    return all_of(*as_input(import_raw({ends[0], "a_2x2x2_uint8"}, {}), "pipe"));
  };
  CHECK(read_pipe("12345678") == "12345678");
  CHECK_FAILS_WITH(read_pipe("1234567"), "ends early");
  CHECK_FAILS_WITH(read_pipe("123456789"), "goes on after the 8 bytes");
}

TEST_CASE("label tables in the layouts that atlases use") {
  const std::vector<Label> plain{{1, "Area 4"}, {20, "Left putamen"}};
  for (const char* text : {
           "1 Area 4\n20 Left putamen",
           "\xEF\xBB\xBFMy atlas, second edition\r\n\r\n20\tLeft putamen\r\n1\tArea 4\r\n\t\r\n",
           "1 Area 4 2001\n20 Left putamen 2002\n",
           "1|Area 4|motor cortex|1\r20|Left putamen||2\r",
           "Name;Label ID\n\"Area 4\";1.0\nLeft putamen;20\n;\n",
           "2024 atlas\nindex\tname\tcolor\n1\tArea 4\tn/a\n20\tLeft putamen\t\n",
           "ID  Name\n1   Area 4\n20  Left putamen\n",
       }) {
    INFO(text);
    CHECK(parse_labels(text) == plain);
  }
  const std::vector<Label> coloured{{1, "Area 4", Colour{255, 0, 51}}, {20, "Left putamen", Colour{0, 0, 0}}};
  for (const char* text : {
           "#No. Label Name: R G B A\n1\tArea 4   255 0 51 0\n20  Left putamen 0 0 0 0\n",
           "1\tArea 4 \t255 0 51 0\n20\tLeft putamen\t0 0 0 0\n",
           "# ITK-SnAP\n   1  255 0 51  1 1 1  \"Area 4\"\n  20  0 0 0  1 1 1  \"Left putamen\"\n",
           "1 1.0 0.0 0.2 Area 4\n20 0.0 0.0 0.0 Left putamen\n",
           "colour\tname\tvalue\n#ff0033\tArea 4\t1E+00\n# a note\n#000000\tLeft putamen\t20\n",
           "\tid\tname\tr\tg\tb\n0\t1\tArea 4\t255\t0\t51\n1\t20\tLeft putamen\t0\t0\t0\n",
           "1,Area 4,#FF0033\n20,Left putamen,#000000\n",
           "value,B,G,R,name\n1,51,0,255,Area 4\n20,0,0,0,Left putamen\n",
       }) {
    INFO(text);
    CHECK(parse_labels(text) == coloured);
  }
  CHECK(parse_labels("1 Area 4\n2 Area 6\n3 Layer 1\n") ==
        std::vector<Label>{{1, "Area 4"}, {2, "Area 6"}, {3, "Layer 1"}});
}

TEST_CASE("labels.tsv reads back") {
  const std::vector<Label> labels{
      {-3, "\"a\", b; c"}, {0, ""}, {7, "12", Colour{1, 2, 3}}, {INT64_MAX, "# é"}};
  CHECK(parse_labels(labels_tsv(labels)) == labels);
}

TEST_CASE("a row is cut outside quotes") {
  CHECK(csv_cells(R"( a , " b,""c"" " ,,5" nail;")", ",;") == Cells{"a", " b,\"c\" ", "", "5\" nail", ""});
  CHECK(csv_cells("1 \t \"left lobe\"  7", " \t") == Cells{"1", "left lobe", "7"});
  CHECK(csv_cells("\t\"a\"", "\t") == Cells{"", "a"});
  CHECK(csv_cells("", ",") == Cells{""});
}

TEST_CASE("a wrong label table names the line") {
  CHECK_FAILS_WITH(parse_labels("1 a\n\n1 b\n"), "line 3: the value 1 is already 'a'");
  CHECK_FAILS_WITH(parse_labels("1 a\n2.5 b\n"), "line 2: '2.5' is not a whole number");
  CHECK_FAILS_WITH(parse_labels("1 a\n2\n"), "line 2: the label 2 has no name");
  CHECK_FAILS_WITH(parse_labels("id,name,color\n1,a,red\n"), "line 2: 'red' is not a colour");
  CHECK_FAILS_WITH(parse_labels("1 a\n2 Gro\xdfhirn\n"), "UTF-8");
  CHECK_FAILS_WITH(parse_labels("id,r,g,b\n1,255,0,0\n"), "line 2: the label 1 has no name");
  CHECK_FAILS_WITH(parse_labels("id,color\n1,#ff0000\n"), "line 2: the label 1 has no name");
  CHECK_FAILS_WITH(parse_labels("id,name\n1,a\n#REF!,b\n"), "line 3: '#REF!'");
  CHECK_FAILS_WITH(parse_labels("Cortex\nPutamen\n"), "found no labels");
}

}  // namespace
}  // namespace bvpfs
