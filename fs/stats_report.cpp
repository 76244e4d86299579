#include "fs/stats_report.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "core/base/json_text.h"

namespace bvpfs {

void StatsReport::add_volume(std::string path, const Volume& volume, const AccessGate* gate) {
  const Lock lock(mutex_);
  volumes_.push_back({std::move(path), &volume, gate});
}

void StatsReport::add_failed_file(const std::string& path, const AccessGate* gate) {
  const Lock lock(mutex_);
  failed_files_.emplace(path, gate);
}

std::string StatsReport::json(const Caller& caller) const {
  nlohmann::ordered_json report;
  const std::pair<const char*, const Counter&> counters[] = {
      {"reads", statistics_.reads},
      {"read_errors", statistics_.read_errors},
      {"bytes_served", statistics_.bytes_served},
      {"bytes_decoded", statistics_.bytes_decoded},
      {"bytes_fetched", statistics_.bytes_fetched},
      {"requests", statistics_.requests},
      {"retries", statistics_.retries},
      {"disk_cache_bytes_read", statistics_.disk_cache_bytes_read},
      {"chunk_hits", statistics_.chunk_hits},
      {"chunk_misses", statistics_.chunk_misses},
      {"chunks_prefetched", statistics_.chunks_prefetched},
      {"chunks_evicted", statistics_.chunks_evicted}};
  for (const auto& [name, counter] : counters) report[name] = counter.value();

  const auto hits = static_cast<double>(statistics_.chunk_hits.value());
  report["hit_rate"] = hits / std::max(1.0, hits + static_cast<double>(statistics_.chunk_misses.value()));
  report["cache_bytes"] = memory_.used();
  report["cache_limit"] = memory_.limit();
  for (const int percent : {50, 90, 99}) {
    report["latency_us"]["p" + std::to_string(percent)] =
        statistics_.read_latency.percentile_microseconds(percent / 100.0);
  }
  report["pid"] = getpid();

  report["volumes"] = report["failed_files"] = nlohmann::ordered_json::array();
  const Lock lock(mutex_);
  for (const auto& [path, volume, gate] : volumes_) {
    const std::optional<Vec3> shape = reader_.chunk_shape(*volume);
    if (shape && (!gate || gate->admits(caller)))
      report["volumes"].push_back({{"path", path}, {"chunk_shape", *shape}});
  }
  for (const auto& [path, gate] : failed_files_) {
    if (!gate || gate->admits(caller)) report["failed_files"].push_back(path);
  }
  return json_text(report, 2) + "\n";
}

}  // namespace bvpfs
