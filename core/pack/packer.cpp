#include "core/pack/packer.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/pack/manifest_writer.h"
#include "core/sources/bvp/limits.h"
#include "core/sources/bvp/manifest_check.h"

namespace bvpfs {
namespace {

constexpr uint64_t kHeaderBytesPerBlock = 232;  // of manifest and index, generously

void check_counts(const std::vector<PackInput>& inputs) {
  if (inputs.size() > kMaxModalities)
    fail(Cause::invalid, "more than the limit of {} modalities", kMaxModalities);
  uint64_t labels = 0;
  for (const PackInput& input : inputs) labels += input.info.labels.size();
  if (labels > kMaxPackedLabels)
    fail(Cause::invalid, "more than the limit of {} named labels", kMaxPackedLabels);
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
      if (blocks > kMaxPackedBlockUses) {
        fail(Cause::usage, "the asset would have over {} blocks; choose a larger --block",
             kMaxPackedBlockUses);
      }
    }
    text_bytes += 16 * kKiB;
    for (const Label& label : modality.info.labels) text_bytes += label.name.size() + 64;
  }
  return blocks * kHeaderBytesPerBlock + text_bytes;
}

}  // namespace

uint64_t pack(const PackJob& job, StagedOutput& output) {
  check_counts(job.inputs);
  std::vector<Format> formats;
  std::vector<PackedModality> modalities;
  for (const PackInput& input : job.inputs) modalities.push_back(plan_modality(input, job.options, formats));
  const std::unique_ptr<ArchiveWriter> archive = job.container(output, guess_header_bytes(modalities));

  MemoryPool memory(kGiB);
  LeafTable leaves(*archive, output, memory);

  const Workshop workshop{job.options, leaves, Executor::instance(), memory, job.on_progress};
  for (size_t index = 0; index < modalities.size(); ++index) {
    pack_modality(*job.inputs[index].voxels, modalities[index], workshop);
  }

  const std::string manifest = write_manifest(job.notes, formats, modalities, leaves);
  if (manifest.size() > kMaxManifestBytes) {
    fail(Cause::invalid, "the manifest would be over {}; choose a larger --block",
         format_size(kMaxManifestBytes));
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
