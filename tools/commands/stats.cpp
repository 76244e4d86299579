#include <unistd.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/json_text.h"
#include "core/base/text.h"
#include "core/volume/box.h"
#include "tools/cli/command.h"
#include "tools/commands/mount_stats.h"

namespace bvpfs {
namespace {

std::string as_table(const nlohmann::ordered_json& stats) {
  const auto count = [&](const char* name) { return stats.at(name).get<uint64_t>(); };
  const auto size = [&](const char* name) { return format_size(count(name)); };
  const auto latency = [&](const char* name) { return stats.at("latency_us").at(name).get<double>(); };
  std::string text = fmt::format("served    {} in {} reads\n", size("bytes_served"), count("reads"));
  text += fmt::format("decoded   {}\n", size("bytes_decoded"));
  text +=
      fmt::format("fetched   {} in {} requests, {} retries; {} from the disk cache\n", size("bytes_fetched"),
                  count("requests"), count("retries"), size("disk_cache_bytes_read"));
  text += fmt::format("cache     {} of {}, hit rate {:.1f}%\n", size("cache_bytes"), size("cache_limit"),
                      100 * stats.at("hit_rate").get<double>());
  text += fmt::format("latency   p50 {:.0f} us, p90 {:.0f} us, p99 {:.0f} us\n", latency("p50"),
                      latency("p90"), latency("p99"));
  text += fmt::format("errors    {}\n", count("read_errors"));
  for (const std::string& path : failed_files(stats))
    text += fmt::format("failed    {}\n", on_one_line(path));
  for (const auto& volume : stats.at("volumes")) {
    text += fmt::format("chunks    {} in {}\n", to_string(volume.at("chunk_shape").get<Vec3>()),
                        on_one_line(volume.at("path").get<std::string>()));
  }
  return text;
}

void run(const Arguments& arguments) {
  const bool is_watching = arguments.has("watch");
  do {
    const nlohmann::ordered_json stats = read_mount_stats(arguments.operands[0]);
    if (arguments.has("json")) {
      print(json_text(stats, is_watching ? -1 : 2) + "\n");
    } else {
      print((!is_watching ? "" : isatty(STDOUT_FILENO) ? "\033[H\033[J" : "\n") + as_table(stats));
    }
    if (is_watching) std::this_thread::sleep_for(std::chrono::seconds(1));
  } while (is_watching);
}

}  // namespace

nlohmann::ordered_json read_mount_stats(const std::string& mountpoint) {
  const std::string path = mountpoint + "/.bvpfs/stats.json";
  if (access(path.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) {
    fail(Cause::not_found, "{} is not a bvpfs mount", mountpoint);
  }
  return nlohmann::ordered_json::parse(read_file(path, kGiB));
}

Command stats_command() {
  return {"stats",
          "MOUNTPOINT",
          1,
          1,
          "Show what a mount has served, decoded and fetched.",
          "",
          {{"json", "", "Print .bvpfs/stats.json; with --watch, one line each time."},
           {"watch", "", "Repeat each second, until interrupted."}},
          {{"Watch a mount while a tool reads it", "bvpfs stats ~/head --watch"}},
          run};
}

}  // namespace bvpfs
