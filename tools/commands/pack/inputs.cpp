#include "tools/commands/pack/inputs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/imports/import.h"
#include "core/pack/asset_input.h"
#include "tools/commands/pack/own_files.h"

namespace bvpfs {
namespace {

// Each of these holds for every input, or as NAME=VALUE for one.
constexpr std::string_view kPerInput[] = {"dims", "type", "frames", "offset", "spacing", "frame-seconds"};

struct Named {
  std::string name;  // empty if none was given
  std::string value;
};

Named split_name(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) return {"", text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

// A path or URL may hold '=' itself.
Named parse_operand(const std::string& operand) {
  Named input = split_name(operand);
  if (input.name.find('/') != std::string::npos || access(operand.c_str(), F_OK) == 0) return {"", operand};
  if (input.value.empty())
    fail(Cause::usage, "'{}' names no input; write NAME=INPUT without spaces", operand);
  return input;
}

// The values that hold for the modality `name`, one for each option.
Arguments arguments_for(const Arguments& arguments, const std::string& name) {
  Arguments chosen;
  for (const std::string_view option : kPerInput) {
    std::optional<Named> best;
    for (const std::string& text : arguments.all(option)) {
      const Named given = split_name(text);
      if (!given.name.empty() && given.name != name) continue;
      if (best && best->name == given.name) {
        fail(Cause::usage, "--{0} is given twice; write --{0} NAME=... for each NAME=INPUT", option);
      }
      if (!best || best->name.empty()) best = given;
    }
    if (best) chosen.options[std::string(option)] = {best->value};
  }
  return chosen;
}

template <class Number>
std::array<Number, 3> parse_three(std::string_view option, std::string_view text, std::string_view example) {
  const std::vector<std::string_view> parts = split(text, "xX,");
  std::array<Number, 3> numbers{};
  for (size_t axis = 0; axis < 3; ++axis) {
    if (parts.size() == 3) numbers[axis] = to_number<Number>(parts[axis]).value_or(0);
    if (!(numbers[axis] > 0) || !std::isfinite(numbers[axis])) {
      fail(Cause::usage, "--{}: '{}' is not three positive numbers such as {}", option, text, example);
    }
  }
  return numbers;
}

std::optional<Real3> spacing_of(const Arguments& chosen) {
  if (!chosen.has("spacing")) return std::nullopt;
  return parse_three<double>("spacing", *chosen.text("spacing"), "0.5,0.5,2");
}

ImportOptions import_options(const Arguments& chosen, bool big_endian) {
  ImportOptions options{
      .frames = chosen.integer("frames"), .big_endian = big_endian, .spacing = spacing_of(chosen)};
  if (const auto dims = chosen.text("dims")) options.dimensions = parse_extents("dims", *dims);
  if (options.frames == 0) fail(Cause::usage, "--frames must be at least 1");
  options.offset = chosen.integer("offset").value_or(0);
  if (const auto type = chosen.text("type")) {
    options.type = parse_voxel_type(*type);
    if (!options.type)
      fail(Cause::usage, "--type: '{}' is not a type such as uint8, int16, float32 or uint8x3", *type);
  }
  return options;
}

bool is_bvp_source(const std::string& source) {
  const std::string lower = lower_case(source);
  if (lower.find("://") != std::string::npos || lower.ends_with("manifest.json")) return true;
  struct stat status {};
  if (source == "-" || lower.ends_with(".raw") || stat(source.c_str(), &status) != 0) return false;
  if (S_ISDIR(status.st_mode)) return access((source + "/manifest.json").c_str(), F_OK) == 0;
  if (!S_ISREG(status.st_mode) || lower.ends_with(".npz")) return false;
  uint8_t start[4] = {};
  File::open(source, O_RDONLY).read(start);
  return text_of(start) == "\xABSAF" || text_of(start) == "PK\3\4";
}

// Credit from several sources is kept side by side.
void add_notes(const AssetNotes& added, AssetNotes& notes) {
  for (const auto& note : added) {
    const auto same =
        std::find_if(notes.begin(), notes.end(), [&](const auto& old) { return old.first == note.first; });
    if (same == notes.end()) {
      notes.push_back(note);
    } else if (same->second != note.second && (note.first == "author" || note.first == "copyright")) {
      same->second += "; " + note.second;
    }
  }
}

void add_asset(const Named& operand, const Arguments& arguments, const StagedOutput& output,
               std::deque<Session>& sessions, PackJob& job) {
  // The source is read once, in order, so a large cache would only take memory.
  Arguments shared = arguments;
  shared.options.try_emplace("cache-size", std::vector<std::string>{"256M"});
  // Beside other inputs, a bare --type is meant for the raw ones.
  shared.options.erase("type");
  for (const std::string& text : arguments.all("type")) {
    const Named type = split_name(text);
    if (!type.name.empty() && type.name == operand.name) {
      shared.options["type"].push_back(type.value);
    } else if (arguments.operands.size() == 1) {
      shared.options["type"].push_back(text);
    }
  }

  Session& session = sessions.emplace_back(shared);
  const Asset& asset = session.open(operand.value);
  if (!operand.name.empty() && asset.modalities.size() > 1) {
    fail(Cause::usage, "{} has {} modalities, which keep their names; leave out '{}='", asset.store->name(),
         asset.modalities.size(), operand.name);
  }
  check_spares_asset(output, operand.value, *asset.store);
  add_notes(asset.notes, job.notes);
  for (const Modality& modality : asset.modalities) {
    job.inputs.push_back({asset.store->name(),
                          std::make_unique<AssetInput>(session.reader(), modality.levels[0]), modality.info(),
                          modality.semantic_type});
  }
}

void add_import(const Named& operand, const Arguments& arguments, PackJob& job) {
  std::unique_ptr<VolumeInput> voxels = import_volume(
      operand.value, import_options(arguments_for(arguments, operand.name), arguments.has("big-endian")),
      job.files);
  const VolumeInfo info = voxels->info();
  job.inputs.push_back({operand.value == "-" ? "standard input" : operand.value, std::move(voxels), info});
}

// By name; or else by index, as "0" or "modality0"; or else by the file's name, with or without its endings.
VolumeInfo& find_labelled(PackJob& job, const std::string& name) {
  std::vector<std::string> choices;
  std::vector<VolumeInfo*> by_file;
  for (PackInput& input : job.inputs) {
    if (input.info.name == name) return input.info;
    choices.push_back(input.info.name.empty() ? fmt::format("modality{}", choices.size()) : input.info.name);
    const std::string file = input.source.substr(input.source.rfind('/') + 1);
    if (input.source == name || (file + '.').starts_with(name + '.')) by_file.push_back(&input.info);
  }
  const auto index = to_number<size_t>(name.starts_with("modality") ? name.substr(8) : name);
  if (index && *index < choices.size()) return job.inputs[*index].info;
  if (by_file.size() == 1) return *by_file[0];
  fail(Cause::usage, "--labels: no modality is named '{}'; choose from {}, or name an input as NAME=INPUT",
       name, fmt::join(choices, ", "));
}

void apply_overrides(const Arguments& arguments, PackJob& job) {
  for (PackInput& input : job.inputs) {
    const Arguments chosen = arguments_for(arguments, input.info.name);
    if (const std::optional<Real3> spacing = spacing_of(chosen)) {
      input.info.geometry.spacing = *spacing;
      input.info.geometry.spacing_known = true;
    }
    if (chosen.has("frame-seconds")) input.info.frame_seconds = chosen.positive_number("frame-seconds");
  }
  for (const std::string& text : arguments.all("labels")) {
    const Named labels = split_name(text);
    VolumeInfo& info = find_labelled(job, labels.name.empty() ? text : labels.name);
    info.holds_labels = true;
    if (!labels.name.empty()) info.labels = import_labels(labels.value, job.files);
  }
}

// A value for a name that no input has would otherwise be dropped without a word.
void check_names(const Arguments& arguments, const std::vector<Named>& operands) {
  const auto count = [&](std::string Named::*part, const std::string& text) {
    return std::count_if(operands.begin(), operands.end(),
                         [&](const Named& input) { return input.*part == text; });
  };
  if (count(&Named::value, "-") > 1) fail(Cause::usage, "standard input can be only one of the inputs");
  for (const Named& operand : operands) {
    if (!operand.name.empty() && count(&Named::name, operand.name) > 1) {
      fail(Cause::usage, "two inputs are named '{}'", operand.name);
    }
  }
  // A lone asset brings names of its own, and checks them itself.
  const bool lone_asset =
      operands.size() == 1 && operands[0].name.empty() && is_bvp_source(operands[0].value);
  for (const std::string_view option : kPerInput) {
    for (const std::string& text : arguments.all(option)) {
      const std::string name = split_name(text).name;
      if (name.empty() || count(&Named::name, name) > 0 || (lone_asset && option == "type")) continue;
      fail(Cause::usage, "--{} {}: no input is given as {}=INPUT", option, text, name);
    }
  }
}

}  // namespace

Vec3 parse_extents(std::string_view option, std::string_view text) {
  return parse_three<uint64_t>(option, text, "256x256x64");
}

Options pack_input_options() {
  Options for_sources = source_options();
  std::erase_if(for_sources,
                [](const Option& option) { return option.name == "type" || option.name == "cache-size"; });
  for_sources.insert(for_sources.begin(),
                     {"cache-size", "SIZE", "The memory for reading a BVP source (default 256M)."});
  return Options{
             {"dims", "[NAME=]XxYxZ", "Size of raw input, if its file name does not say.", 0, true},
             {"type", "[NAME=]TYPE",
              "Voxel type of raw input or of an untyped asset, such as uint16 or uint8x3.", 0, true},
             {"frames", "[NAME=]N", "Number of time steps in raw input (default 1).", 0, true},
             {"offset", "[NAME=]BYTES", "Bytes to skip at the start of raw input (default 0).", 0, true},
             {"big-endian", "", "Raw input has the most significant byte first."},
             {"spacing", "[NAME=]X,Y,Z", "Voxel size in millimetres, in place of the input's.", 0, true},
             {"frame-seconds", "[NAME=]SECONDS", "Time between frames, in place of the input's.", 0, true},
             {"labels", "NAME[=DICTIONARY]",
              "This modality holds labels, named by a text table if one is given.", 0, true},
         } +
         for_sources;
}

void open_pack_inputs(const Arguments& arguments, const StagedOutput& output, std::deque<Session>& sessions,
                      PackJob& job) {
  std::vector<Named> operands;
  for (const std::string& operand : arguments.operands) operands.push_back(parse_operand(operand));
  check_names(arguments, operands);
  for (const Named& operand : operands) {
    if (is_bvp_source(operand.value)) {
      add_asset(operand, arguments, output, sessions, job);
    } else {
      add_import(operand, arguments, job);
    }
    if (!operand.name.empty()) job.inputs.back().info.name = operand.name;
  }
  for (const std::string_view option : {"dims", "frames", "offset", "big-endian"}) {
    if (arguments.has(option) && sessions.size() == operands.size()) {
      fail(Cause::usage, "--{} describes raw voxels, but {} is a BVP asset", option, job.inputs[0].source);
    }
  }
  apply_overrides(arguments, job);
  for (const InputFiles::Pin& file : job.files.pins()) output.check_spares(file.id, file.name);
}

}  // namespace bvpfs
