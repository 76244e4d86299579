// bvpfs bench: every pattern asked for, on every target, at every point of a sweep.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "tools/cli/session.h"
#include "tools/commands/bench/json.h"
#include "tools/commands/bench/report.h"
#include "tools/commands/bench/table.h"

namespace bvpfs {
namespace {

using namespace bench;
using Names = std::vector<std::string_view>;

constexpr std::string_view kDefaultPatterns = "scan,slice-xy,slice-xz,region,random";

// The items of an option that takes a list, or those of `fallback`.
std::vector<std::string> list_option(const Arguments& arguments, std::string_view name,
                                     std::string_view fallback) {
  const std::string text =
      arguments.has(name) ? fmt::format("{}", fmt::join(arguments.all(name), ",")) : std::string(fallback);
  std::vector<std::string> items;
  for (const std::string_view item : split(text, ",")) {
    if (item.empty() && arguments.has(name)) fail(Cause::usage, "--{}: '{}' has an empty item", name, text);
    if (std::find(items.begin(), items.end(), item) == items.end()) items.emplace_back(item);
  }
  return items;
}

size_t index_of(std::string_view option, std::string_view word, const Names& names) {
  const auto found = std::find(names.begin(), names.end(), lower_case(word));
  if (found == names.end()) {
    fail(Cause::usage, "--{}: '{}' is not one of {}{}", option, word, fmt::join(names, ", "),
         suggestion(word, names));
  }
  return found - names.begin();
}

std::optional<uint64_t> count_option(const Arguments& arguments, std::string_view name, uint64_t most) {
  const std::optional<uint64_t> count = arguments.integer(name);
  if (count && (*count < 1 || *count > most)) fail(Cause::usage, "--{} must be from 1 to {}", name, most);
  return count;
}

std::vector<const Pattern*> chosen_patterns(const Arguments& arguments) {
  Names names;
  for (const Pattern& pattern : patterns()) names.push_back(pattern.name);
  std::vector<const Pattern*> chosen;
  bool replays = false;
  for (const std::string& name :
       list_option(arguments, "pattern", arguments.has("trace") ? "replay" : kDefaultPatterns)) {
    chosen.push_back(&patterns()[index_of("pattern", name, names)]);
    replays |= chosen.back()->name == "replay";
  }
  if (replays != arguments.has("trace")) fail(Cause::usage, "--pattern replay and --trace FILE go together");
  return chosen;
}

// The reads of one traced file: the one that the user names, or else the one most read.
std::vector<TracedRead> traced_reads(const Arguments& arguments) {
  const std::optional<std::string> path = arguments.text("trace");
  if (!path) return {};
  const std::string text = read_file(*path, kGiB);
  Trace trace = at_place(*path, [&] { return parse_trace(text); });
  if (trace.reads.empty()) fail(Cause::invalid, "{}: the trace holds no reads", *path);

  std::vector<uint64_t> bytes(trace.files.size());
  for (const TracedRead& read : trace.reads) bytes[read.file] += read.size;
  size_t file = std::max_element(bytes.begin(), bytes.end()) - bytes.begin();
  if (const auto name = arguments.text("traced-file")) {
    file = std::find(trace.files.begin(), trace.files.end(), *name) - trace.files.begin();
    if (file == trace.files.size()) {
      fail(Cause::usage, "--traced-file: {} has no reads of '{}', only of {}", *path, *name,
           fmt::join(trace.files, ", "));
    }
  } else if (trace.files.size() > 1) {
    log(Severity::notice,
        fmt::format("replaying the reads of {}; --traced-file chooses another", trace.files[file]));
  }
  std::erase_if(trace.reads, [&](const TracedRead& read) { return read.file != file; });
  return std::move(trace.reads);
}

Vec3 parse_voxel(std::string_view option, std::string_view text) {
  const auto voxel = to_triple<uint32_t>(text, ",");
  if (!voxel) fail(Cause::usage, "--{}: '{}' is not a voxel such as 256,256,0", option, text);
  return {(*voxel)[0], (*voxel)[1], (*voxel)[2]};
}

Method method_of(const Arguments& arguments) {
  return {.centre = arguments.value("centre", parse_voxel),
          .edge = count_option(arguments, "edge", 16384),
          .repeats = count_option(arguments, "repeats", 100'000),
          .orientations = count_option(arguments, "orientations", kOrientations).value_or(kOrientations),
          .seed = arguments.integer("seed").value_or(1),
          .trace = traced_reads(arguments),
          .threads = count_option(arguments, "threads", 256).value_or(1),
          .checksum_after =
              index_of("checksum", arguments.text("checksum").value_or("during"), {"during", "after"}) == 1,
          .with_map = arguments.has("report")};
}

// A target at one point of the sweep.
struct Point {
  Result labels;
  std::function<std::unique_ptr<Target>()> make;
};

void add_file_points(const std::string& operand, const RawFile& raw, const Arguments& arguments,
                     std::vector<Point>& points) {
  // A trace holds reads as the kernel sent them. Only O_DIRECT makes it send the same again.
  const bool to_the_mount = arguments.has("trace") && raw.statistics_path;
  for (const std::string& name : list_option(arguments, "access", to_the_mount ? "direct" : "read")) {
    const auto access = static_cast<Access>(index_of("access", name, {"read", "direct", "mmap"}));
    points.push_back({{.target = operand, .access = name}, [=] { return file_target(raw, access); }});
  }
}

void add_source_points(const std::string& operand, const Arguments& arguments, std::vector<Point>& points) {
  for (const std::string& chunking : list_option(arguments, "chunking", "")) {
    for (const std::string& cache_size : list_option(arguments, "cache-size", "")) {
      SessionOptions point = untuned_session_options_from(arguments);
      if (!chunking.empty()) point.set_chunking(chunking);
      if (!cache_size.empty()) point.set_budget(cache_size);
      Session session(point);  // a mistake shows now, not after minutes of other runs
      points.push_back({{.target = session.open(operand).store->name(),
                         .access = "in-process",
                         .chunking = chunking,
                         .cache_size = cache_size},
                        [=] { return source_target(operand, point, arguments); }});
    }
  }
}

std::vector<Point> points_of(const Arguments& arguments, bool needs_shape) {
  std::vector<Point> points;
  bool any_file = false;
  bool any_source = false;
  for (const std::string& operand : arguments.operands) {
    const std::optional<RawFile> raw = find_raw_file(operand, arguments, needs_shape);
    raw ? add_file_points(operand, *raw, arguments, points) : add_source_points(operand, arguments, points);
    (raw ? any_file : any_source) = true;
  }
  for (const char* option : {"cache-size", "chunking", "modality", "level"}) {
    if (arguments.has(option) && !any_source)
      fail(Cause::usage, "--{} needs a SOURCE; it cannot change how a file is read", option);
  }
  for (const char* option : {"access", "dims"}) {
    if (arguments.has(option) && !any_file)
      fail(Cause::usage, "--{} needs a raw file; a SOURCE is read in this process", option);
  }
  return points;
}

// The report replaces an old one, so its name is checked: a slip of the hand must not cost a volume.
std::optional<std::string> report_path(const Arguments& arguments) {
  std::optional<std::string> path = arguments.text("report");
  if (!path) return path;
  if (!lower_case(*path).ends_with(".html") && !lower_case(*path).ends_with(".htm")) {
    fail(Cause::usage, "--report: the name '{}' must end in .html", *path);
  }
  if (access((path->substr(0, path->rfind('/') + 1) + ".").c_str(), W_OK) != 0) fail_errno(*path);
  return path;
}

void run(const Arguments& arguments) {
  const std::optional<std::string> report = report_path(arguments);
  const std::vector<const Pattern*> chosen = chosen_patterns(arguments);
  const Method method = method_of(arguments);
  std::vector<std::pair<std::string, Start>> starts;
  for (const std::string& name : list_option(arguments, "start", "cold")) {
    starts.emplace_back(name, static_cast<Start>(index_of("start", name, {"cold", "fresh", "warm"})));
  }
  const bool only_replays = chosen.size() == 1 && arguments.has("trace");
  const std::vector<Point> points = points_of(arguments, !only_replays);

  std::vector<Result> results;
  for (const Pattern* pattern : chosen) {
    for (const Point& point : points) {
      for (const auto& start : starts) {
        Result& result = results.emplace_back(point.labels);
        result.pattern = pattern;
        result.start = start.first;
        result.threads = method.threads;
        const std::string place = fmt::format("{} of {}", pattern->name, result.target);
        if (isatty(STDERR_FILENO) != 0) {
          log(Severity::notice,
              fmt::format("{}/{}: {}", results.size(), chosen.size() * points.size() * starts.size(), place));
        }
        result.measured =
            at_place(place, [&] { return measure(*point.make(), *pattern, method, start.second); });
      }
    }
  }

  File(dup(STDOUT_FILENO), "standard output")
      .write(bytes_of(arguments.has("json") ? results_json(results) : results_table(results)));
  if (report) {
    File::open(*report, O_WRONLY | O_CREAT | O_TRUNC).write(bytes_of(html_report(results)));
  }
}

Options options() {
  Options all{
      {"pattern", "NAME,...",
       "scan, slice-xy, slice-xz, region and random (the default); slice-yz; slicer, ray-nearest, "
       "ray-trilinear and "
       "ray-volume; replay.",
       0, true},
      {"json", "", "Print JSON in place of the table."},
      {"report", "FILE", "Also write an HTML page with charts; the name must end in .html."},
      {"dims", "XxYxZ", "The size of a raw file that has no .nhdr; give --type too."},
      {"access", "HOW,...", "Read a file with read (the default), direct (O_DIRECT) or mmap.", 0, true},
      {"start", "STATE,...",
       "Start each run cold (the default), fresh (the system's cache is left alone) or warm (after the same "
       "run).",
       0, true},
      {"threads", "N", "Share each run among N readers; the default is 1."},
      {"repeats", "N", "Run each pattern N times; the default is 3, or once an orientation."},
      {"seed", "N", "The seed of the random pattern; the default is 1."},
      {"centre", "X,Y,Z", "Where the slices and the cube lie; the default is the middle."},
      {"edge", "N", "The cube's edge; the default is 256 for region, and 16 to 32 for slicer and the rays."},
      {"orientations", "N", "Run slicer and the rays at only N of their 84 orientations."},
      {"trace", "FILE", "Replay this trace, which 'bvpfs mount --trace' wrote."},
      {"traced-file", "PATH", "The file of the trace to replay; the default is the one most read."},
      {"checksum", "during|after", "Hash during the timed run (the default), or in a second pass after it."},
  };
  for (Option option : selection_options() + source_options()) {
    if (option.name == "cache-size")
      option = {option.name, "SIZE,...", "The memory budgets to try a SOURCE with.", 0, true};
    if (option.name == "chunking") {
      option = {option.name, "POLICY,...",
                "The policies to try a SOURCE with: adaptive (the default), analytical, fixed[:N].", 0, true};
    }
    if (option.name != "frame" && option.name != "region") all.push_back(option);
  }
  return all;
}

}  // namespace

Command bench_command() {
  return {"bench",
          "FILE|SOURCE...",
          1,
          kAnyNumber,
          "Time ways of reading a volume.",
          "A FILE is a raw volume on any filesystem, or its .nhdr. A SOURCE is read in this process, with no "
          "mount. "
          "Every combination of the listed patterns, targets and settings is run. Targets that hold the same "
          "voxels "
          "give the same checksums.",
          options(),
          {{"Compare a mount with the plain file",
            "bvpfs bench mnt/ct/level0/volume.nhdr ct.nhdr --pattern scan,slice-xz"},
           {"Choose a block size and a cache",
            "bvpfs bench ct32.bvp ct64.bvp --cache-size 16M,64M,256M --report ct.html"},
           {"Replay what a real tool read", "bvpfs bench ct.bvp --trace reads.csv"}},
          run};
}

}  // namespace bvpfs
