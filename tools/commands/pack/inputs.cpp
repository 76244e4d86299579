#include "tools/commands/pack/inputs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/imports/import.h"
#include "core/pack/asset_input.h"
#include "core/sources/probe.h"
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

// What the options say about one modality.
struct InputOptions {
  ImportOptions import;
  std::optional<double> frame_seconds;
};

InputOptions input_options(const Arguments& arguments, const std::string& name) {
  // A value for this name goes before one for all.
  const auto value = [&](std::string_view option, auto parse) {
    std::optional<Named> best;
    for (const std::string& text : arguments.all(option)) {
      const Named given = split_name(text);
      if (!given.name.empty() && given.name != name) continue;
      if (best && best->name == given.name) {
        fail(Cause::usage, "--{0} is given twice; write --{0} NAME=... for each NAME=INPUT", option);
      }
      if (!best || best->name.empty()) best = given;
    }
    return best ? std::optional(parse(option, best->value)) : std::nullopt;
  };
  const ImportOptions import{.dimensions = value("dims", parse_extents),
                             .type = value("type", parse_type),
                             .frames = value("frames", parse_integer),
                             .offset = value("offset", parse_integer).value_or(0),
                             .big_endian = arguments.has("big-endian"),
                             .spacing = value("spacing", parse_spacing)};
  if (import.frames == 0) fail(Cause::usage, "--frames must be at least 1");
  return {import, value("frame-seconds", parse_positive)};
}

bool is_bvp_source(const std::string& source) {
  const std::string lower = lower_case(source);
  if (lower.find("://") != std::string::npos || lower.ends_with(kManifestName)) return true;
  if (source == "-" || lower.ends_with(".raw")) return false;
  const SourceKind kind = probe_path(source);
  return kind == SourceKind::bvp_folder || (is_archive(kind) && !lower.ends_with(".npz"));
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

// For the asset that is `operand`, one of `operands`.
SessionOptions asset_options(const Arguments& arguments, const Named& operand,
                             const std::vector<Named>& operands) {
  SessionOptions options = session_options_from(arguments);
  // The source is read once, in order, so a large cache would only take memory.
  if (!options.budget) options.budget = 256 * kMiB;
  options.sources.clear();
  for (const Named& each : operands) options.sources.push_back(each.value);
  // Beside other inputs, a bare --type is meant for the raw ones.
  for (const TypeOverride& given : std::exchange(options.types, {})) {
    const bool is_own = !operand.name.empty() && given.modality == operand.name;
    if (is_own || operands.size() == 1) options.types.push_back({is_own ? "" : given.modality, given.type});
  }
  return options;
}

void add_asset(const Named& operand, Session& session, const StagedOutput& output, PackJob& job) {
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
  std::unique_ptr<VolumeInput> voxels =
      import_volume(operand.value, input_options(arguments, operand.name).import, job.files);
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
    const InputOptions options = input_options(arguments, input.info.name);
    if (options.import.spacing) {
      input.info.geometry.spacing = *options.import.spacing;
      input.info.geometry.spacing_known = true;
    }
    if (options.frame_seconds) input.info.frame_seconds = options.frame_seconds;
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
      add_asset(operand, sessions.emplace_back(asset_options(arguments, operand, operands)), output, job);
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
