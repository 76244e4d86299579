#include <unistd.h>

#include <csignal>

#include "backends/archive/writers.h"
#include "core/base/error.h"
#include "core/base/executor.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "tools/cli/interrupt.h"
#include "tools/cli/progress.h"
#include "tools/commands/pack/inputs.h"

namespace bvpfs {
namespace {

Container container_for(const Arguments& arguments, const std::string& output) {
  const std::string name = lower_case(output);
  struct stat status {};
  const bool is_folder =
      name.ends_with('/') || (stat(output.c_str(), &status) == 0 && S_ISDIR(status.st_mode));
  const std::string format = lower_case(arguments.text("format").value_or(name.ends_with(".zip") ? "zip"
                                                                          : is_folder            ? "folder"
                                                                                                 : "saf"));
  if (format == "saf") return write_saf;
  if (format == "zip") return write_zip;
  if (format == "folder") return write_folder;
  fail(Cause::usage, "--format: '{}' is not saf, zip or folder", format);
}

PackOptions options_from(const Arguments& arguments) {
  PackOptions options;
  options.block = arguments.value("block", parse_extents);
  if (const std::string levels = arguments.text("levels").value_or("auto"); lower_case(levels) != "auto") {
    options.levels = to_number<uint64_t>(levels).value_or(0);
    if (options.levels == 0) fail(Cause::usage, "--levels: '{}' is not auto or a number from 1 up", levels);
  }
  const std::string name = arguments.text("codec").value_or("lz4s");
  const Codec* codec = find_codec(name);
  if (!codec) fail(Cause::usage, "--codec: '{}' is not lz4s, raw, deflate or zstd", name);
  options.encoding = codec->encoding;
  options.effort = arguments.has("fast") ? Effort::fast : Effort::normal;
  options.differential = arguments.has("differential");
  return options;
}

void run_pack(const Arguments& arguments) {
  const std::string path = arguments.text("output").value_or("");
  if (path.empty() || path == "-" || path.find("://") != std::string::npos) {
    fail(Cause::usage, "name a local file or folder to write, as in -o volume.bvp");
  }
  std::deque<Session> sessions;
  PackJob job{.container = container_for(arguments, path), .options = options_from(arguments)};
  StagedOutput output(path, arguments.has("force"));
  open_pack_inputs(arguments, output, sessions, job);

  uint64_t total = 0;
  for (const PackInput& input : job.inputs) total += input.info.bytes();
  std::optional<ProgressBar> progress(std::in_place, "Packing", total);
  job.on_progress = [&](uint64_t bytes) { progress->advance(bytes); };

  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit is then an error like a full disk
  const CleanUpOnExit clean_up([&] { output.discard(); });
  const uint64_t packed = pack(job, output);
  progress.reset();
  if (isatty(STDERR_FILENO)) {
    log(Severity::notice,
        fmt::format("packed {} into {} as {}", format_size(total), format_size(packed), path));
  }
}

}  // namespace

Command pack_command() {
  return {
      "pack",
      "[NAME=]INPUT... -o OUTPUT",
      1,
      kAnyNumber,
      "Make a BVP asset from volume files.",
      "Each INPUT becomes a modality. It may be raw (- is standard input), NRRD, MetaImage, NIfTI, MINC, "
      "MRC, "
      "NumPy or TIFF, or a BVP SOURCE, whose modalities are all kept. The output appears only when it is "
      "complete.",
      Options{
          {"output", "FILE", "The asset to write.", 'o'},
          {"format", "saf|zip|folder",
           "Container (default: zip for NAME.zip, folder for NAME/, otherwise saf)."},
          {"force", "",
           "Replace the output if it exists. Of the inputs, only a BVP asset may replace itself."},
          {"codec", "lz4s|raw|deflate|zstd",
           "Compression (default lz4s). Only bvpfs reads deflate and zstd."},
          {"fast", "", "Pack faster, into a larger asset."},
          {"levels", "N|auto", "Resolution levels; 1 is full resolution alone (default auto)."},
          {"block", "XxYxZ", "Block size in voxels (default: about 64 KiB, more for large volumes)."},
          {"differential", "", "Store a block as its change from an earlier frame where that is smaller."},
      } + pack_input_options(),
      {
          {"Raw voxels whose name gives their size and type",
           "bvpfs pack skull_256x256x256_uint8.raw -o skull.bvp"},
          {"Raw voxels from a pipe",
           "zcat ct.raw.gz | bvpfs pack ct=- --dims 512x512x300 --type int16 -o ct.bvp"},
          {"A scan and its atlas",
           "bvpfs pack t1=ch2.nii.gz aal=aal.nii.gz --labels aal=aal.nii.txt -o brain.bvp"},
          {"Add levels to an asset and shrink it", "bvpfs pack old.bvp --codec zstd -o new.bvp"},
      },
      run_pack,
  };
}

}  // namespace bvpfs
