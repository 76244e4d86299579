#include "core/pack/packer.h"

#include "core/bvp/limits.h"
#include "core/bvp/manifest_check.h"
#include "core/error.h"
#include "core/pack/manifest_writer.h"
#include "core/text.h"

namespace bvpfs {
namespace {

constexpr uint64_t kHeaderBytesPerBlock = 232;  // of manifest and index, generously

void check_counts(const std::vector<PackInput>& inputs) {
  if (inputs.size() > kMostModalities)
    fail(Cause::invalid, "more than the limit of {} modalities", kMostModalities);
  uint64_t labels = 0;
  for (const PackInput& input : inputs) labels += input.info.labels.size();
  if (labels > kMostPackedLabels)
    fail(Cause::invalid, "more than the limit of {} named labels", kMostPackedLabels);
}

PackedModality plan_modality(const PackInput& input, const PackOptions& options,
                             std::vector<Format>& formats) {
  PackedModality modality{input.info, input.semantic_type};
  modality.format = std::find(formats.begin(), formats.end(), input.info.format) - formats.begin();
  if (modality.format == formats.size()) formats.push_back(input.info.format);
  for (const LevelPlan& plan : at_place(input.source, [&] { return plan_levels(input.info, options); })) {
    modality.levels.push_back({plan});
  }
  return modality;
}

uint64_t guess_header_bytes(const std::vector<PackedModality>& modalities) {
  uint64_t blocks = 0;
  uint64_t text_bytes = 0;
  for (const PackedModality& modality : modalities) {
    for (const PackedLevel& level : modality.levels) {
      blocks += (product(level.plan.grid()) + 1) * modality.info.frames;
      if (blocks > kMostPackedBlockUses) {
        fail(Cause::usage, "the asset would have over {} blocks; choose a larger --block",
             kMostPackedBlockUses);
      }
    }
    text_bytes += 16 * kKiB;
    for (const Label& label : modality.info.labels) text_bytes += label.name.size() + 64;
  }
  return blocks * kHeaderBytesPerBlock + text_bytes;
}

std::unique_ptr<ArchiveWriter> create(StagedOutput& output, Container container, uint64_t header_bytes) {
  if (container == Container::saf) return write_saf(output.create_file(), header_bytes);
  if (container == Container::zip) return write_zip(output.create_file());
  return write_folder(output);
}

}  // namespace

uint64_t pack(const PackJob& job, StagedOutput& output) {
  check_counts(job.inputs);
  std::vector<Format> formats;
  std::vector<PackedModality> modalities;
  for (const PackInput& input : job.inputs) modalities.push_back(plan_modality(input, job.options, formats));
  const std::unique_ptr<ArchiveWriter> archive =
      create(output, job.container, guess_header_bytes(modalities));

  MemoryPool memory(kGiB);
  LeafTable leaves(*archive, output, memory);
  Team team(job.options.threads);
  const Workshop workshop{job.options, leaves, team, memory, job.on_progress};
  for (size_t index = 0; index < modalities.size(); ++index) {
    pack_modality(*job.inputs[index].voxels, modalities[index], workshop);
  }

  const std::string manifest = write_manifest(job.notes, formats, modalities, leaves);
  if (manifest.size() > kMostManifestBytes) {
    fail(Cause::invalid, "the manifest would be over {}; choose a larger --block",
         format_size(kMostManifestBytes));
  }
  check_manifest(bytes_of(manifest), output.name() + " would be unreadable");
  archive->finish(manifest);
  output.sync();
  job.files.check_unchanged();
  output.publish();

  uint64_t bytes = manifest.size();
  for (BlockId id = 0; id < leaves.size(); ++id) bytes += leaves.leaf(id).stored_bytes;
  return bytes;
}

}  // namespace bvpfs
