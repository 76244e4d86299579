#include "tools/commands/bench/json.h"

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/json_text.h"

namespace bvpfs::bench {
namespace {

using Json = nlohmann::ordered_json;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json to_json(const Result& result) {
  const Measurement& measured = result.measured;
  Json latency;
  for (size_t index = 0; index < kLatencyPercentiles.size(); ++index) {
    latency[fmt::format("p{}", kLatencyPercentiles[index])] = measured.latency_microseconds[index];
  }
  return {
      {"target", result.target},
      {"dimensions", measured.shape.size},
      {"voxel_bytes", measured.shape.voxel_bytes},
      {"pattern", result.pattern->name},
      {"start", result.start},
      {"access", result.access},
      {"threads", result.threads},
      {"chunking", result.chunking.empty() ? Json() : Json(result.chunking)},
      {"cache_bytes", or_null(measured.cache_bytes)},
      {"chunk_shape", or_null(measured.chunk_shape)},
      {"checksum", fmt::format("{:016x}", measured.checksum)},
      {"seconds", measured.seconds_at(0.5)},
      {"run_seconds", measured.seconds},
      {"open_seconds", measured.open_seconds},
      {"bytes", measured.bytes},
      {"requests", measured.requests},
      {"bytes_per_second", measured.bytes_per_second()},
      {"latency_microseconds", latency},
      {"hit_rate", or_null(measured.hit_rate())},
      {"decoded_per_byte", or_null(measured.decoded_per_byte())},
      {"fetched_per_byte", or_null(measured.fetched_per_byte())},
  };
}

}  // namespace

std::string results_json(std::span<const Result> results) {
  Json rows = Json::array();
  for (const Result& result : results) rows.push_back(to_json(result));
  return json_text({{"results", rows}}, 2) + "\n";
}

ReaderCounts counts_of_mount(const std::string& statistics) {
  try {
    const Json json = Json::parse(statistics);
    return {json.at("chunk_hits"), json.at("chunk_misses"), json.at("bytes_decoded"),
            json.at("bytes_fetched")};
  } catch (const Json::exception& error) {
    fail(Cause::invalid, "the mount's stats.json: {}", error.what());
  }
}

}  // namespace bvpfs::bench
