// One contract for every Store, and then how remote ones schedule their fetches.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <random>

#include "backends/backends.h"
#include "backends/http/s3.h"
#include "core/base/file.h"
#include "tests/support/catch.h"
#include "tests/support/inbox.h"

namespace bvpfs {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kMembers = 64;
constexpr unsigned kLargest = 5;

class Python {
 public:
  explicit Python(std::vector<std::string> words) {
    words.insert(words.begin(), "/usr/bin/python3");
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    int ends[2];
    REQUIRE(pipe2(ends, O_CLOEXEC) == 0);
    output_ = File(ends[0], "pipe");
    const File input(ends[1], "pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDOUT_FILENO);
    REQUIRE(posix_spawn(&process_, arguments[0], &actions, nullptr, arguments.data(), environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
  }
  ~Python() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }

  // Or all of its output, if it ends first.
  std::string first_line() {
    std::string line;
    for (uint8_t letter = 0; output_.read({&letter, 1}) == 1 && letter != '\n';)
      line += static_cast<char>(letter);
    return line;
  }

 private:
  pid_t process_ = 0;
  File output_;
};

// The fixtures, in a folder that a server publishes.
struct Site {
  Site() {
    REQUIRE(mkdtemp(folder.data()));
    setenv("no_proxy", "*", 1);
    Python({BVPFS_TESTS_DIR "/support/store_fixtures.py", folder}).first_line();
    server.emplace(std::vector<std::string>{BVPFS_TESTS_DIR "/../tools/benchmark/link_server.py", folder});
    url = "http://127.0.0.1:" + server->first_line();
    for (unsigned index = 0; index < kMembers; ++index) {
      members.push_back(read_file(fmt::format("{}/folder/blocks/{}", folder, index), kGiB));
    }
  }
  ~Site() { fs::remove_all(folder); }

  std::string folder = fs::temp_directory_path() / "bvpfs-stores-XXXXXX";
  std::string url;
  std::vector<std::string> members;
  std::optional<Python> server;
};

const Site& site() {
  static const Site the_site;
  return the_site;
}

enum class Place { local, remote, cached };

struct Opened {
  Opened(const std::string& name, Place place, uint64_t budget = 64 * kMiB)
      : memory(budget),
        backends({.remote = {.disk_cache = place == Place::cached ? site().folder + "/cache" : ""}}, memory,
                 statistics),
        store(backends.open((place == Place::local ? site().folder : site().url) + '/' + name)) {
    for (unsigned index = 0; index < kMembers; ++index)
      ids.push_back(store->find(fmt::format("blocks/{}", index)));
    store->finish_opening(false);
  }

  MemberRead whole(unsigned index) const { return {ids[index], std::nullopt, site().members[index].size()}; }

  Statistics statistics;
  MemoryPool memory;
  Backends backends;
  std::shared_ptr<Store> store;
  std::vector<MemberId> ids;
};

SharedBytes fetched(Store& store, const MemberRead& what) {
  Inbox inbox;
  store.fetch({inbox.fetch(what, 0)}, Urgency::demand);
  return inbox.take().delivery();
}

// Catch would print megabytes of a comparison that fails.
bool holds(const SharedBytes& got, std::string_view expected) {
  return text_of(got.bytes) == expected;
}

std::optional<Cause> cause_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.cause();
  }
  return std::nullopt;
}

// Returns how many of its random fetches gave wrong bytes.
unsigned fetch_at_random(const Opened& opened, unsigned seed) {
  std::mt19937 random(seed);
  Inbox inbox;
  std::vector<std::string_view> expected;
  for (const Urgency urgency : {Urgency::prefetch, Urgency::demand, Urgency::prefetch}) {
    std::vector<Fetch> batch;
    for (int count = 0; count < 20; ++count) {
      const unsigned index = random() % kMembers;
      std::string_view bytes = site().members[index];
      MemberRead what = opened.whole(index);
      if (opened.store->info(what.member).seekable && random() % 2) {
        const uint64_t offset = random() % (bytes.size() + 1);
        bytes = bytes.substr(offset, random() % (bytes.size() + 1));
        what.range = {offset, bytes.size()};
      }
      batch.push_back(inbox.fetch(what, expected.size()));
      expected.push_back(bytes);
    }
    const MemberRead last = batch.back().what;
    opened.store->fetch(std::move(batch), urgency);
    opened.store->promote({last});
  }
  unsigned wrong = 0;
  for (size_t count = 0; count < expected.size(); ++count) {
    const auto arrival = inbox.take();
    bool is_right = false;
    cause_of([&] { is_right = holds(arrival.delivery(), expected[arrival.label]); });
    wrong += !is_right;
  }
  return wrong;
}

#define FOR_EVERY_STORE                                                          \
  const std::string container = GENERATE("folder", "saf", "stored", "deflated"); \
  const Place place = GENERATE(Place::local, Place::remote, Place::cached);      \
  CAPTURE(container, place)

}  // namespace

TEST_CASE("a store gives each member whole, streamed and in parts", "[store]") {
  FOR_EVERY_STORE;
  Opened opened(container, place);
  Store& store = *opened.store;
  store.finish_finding();
  CHECK(holds(store.read({store.manifest(), std::nullopt, kMiB}), R"({"blocks": []})"));
  for (unsigned index = 0; index < 10; ++index) {
    CAPTURE(index);
    const std::string& bytes = site().members[index];
    std::string streamed;
    store.stream(opened.ids[index], [&](Bytes piece) { streamed += text_of(piece); });
    CHECK(holds({bytes_of(streamed)}, bytes));
    CHECK(holds(store.read(opened.whole(index)), bytes));
    const MemberInfo info = store.info(opened.ids[index]);
    CHECK(info.size == bytes.size());
    CHECK(info.remote == (place != Place::local));
    CHECK(info.seekable == (container != "deflated"));
    CHECK(info.has_crc == (container == "stored" || container == "deflated"));
  }
  if (container == "deflated") return;
  const std::string& bytes = site().members[kLargest];
  CHECK(holds(store.read({opened.ids[kLargest], ByteRange{4000, 1'200'000}}), bytes.substr(4000, 1'200'000)));
  for (const uint64_t size : {0, 100, 1'200'000}) {
    std::vector<uint8_t> part(size);
    store.read_into(opened.ids[kLargest], 7, part);
    CHECK(holds({part}, bytes.substr(7, size)));
  }
}

TEST_CASE("a store answers overlapping fetches from several threads", "[store]") {
  FOR_EVERY_STORE;
  fs::remove_all(site().folder + "/cache");
  Opened opened(container, place, kMiB);
  opened.store->finish_finding();
  std::vector<std::future<unsigned>> threads;
  for (unsigned seed = 0; seed < 4; ++seed)
    threads.push_back(std::async(std::launch::async, fetch_at_random, std::cref(opened), seed));
  for (auto& thread : threads) CHECK(thread.get() == 0);
}

TEST_CASE("a store resolves data URLs", "[store]") {
  FOR_EVERY_STORE;
  Opened opened(container, place);
  Store& store = *opened.store;
  const auto read = [&](const char* url) { return store.read({store.find(url), std::nullopt, kMiB}); };
  for (const char* url : {"blocks/a%20b%25.raw", "blocks/a b%.raw", "./blocks/../blocks/%61 b%25.raw"})
    CHECK(holds(read(url), "awkward"));
  CHECK(cause_of([&] { read("blocks/absent"); }) == Cause::not_found);
  CHECK(cause_of([&] { read("blocks/1%00"); }) == Cause::invalid);
  CHECK(cause_of([&] { read("data:,x"); }) == Cause::invalid);
  CHECK(cause_of([&] { read(("file://" + site().folder + "/saf").c_str()); }) == Cause::denied);
}

TEST_CASE("a store refuses reads that do not fit the member", "[store]") {
  FOR_EVERY_STORE;
  Opened opened(container, place);
  const MemberId id = opened.ids[3];
  std::vector<MemberRead> reads{{id, std::nullopt, 4095}};
  if (container != "deflated")
    reads.insert(reads.end(), {{id, ByteRange{4000, 97}}, {id, ByteRange{~uint64_t{0}, 2}}});
  for (const MemberRead& what : reads) {
    CHECK(cause_of([&] { fetched(*opened.store, what); }) == Cause::invalid);
    CHECK(cause_of([&] { opened.store->read(what); }) == Cause::invalid);
  }
  CHECK(holds(fetched(*opened.store, opened.whole(3)), site().members[3]));
}

TEST_CASE("a store notices that its source was rewritten", "[store]") {
  FOR_EVERY_STORE;
  const std::string copy = site().folder + "/copy";
  fs::remove_all(copy);
  fs::copy(site().folder + '/' + container, copy, fs::copy_options::recursive);
  Opened opened("copy", place);
  if (container == "folder")
    opened.store->read({opened.ids[kLargest], ByteRange{0, 1}});  // pins a remote one

  const std::string path = container == "folder" ? copy + "/blocks/5" : copy;
  const fs::file_time_type before = fs::last_write_time(path);
  const bool truncates = GENERATE(false, true);
  truncates ? fs::resize_file(path, 20) : File::open(path, O_WRONLY).write_at(kMiB, bytes_of("changed"));
  if (place == Place::local) fs::last_write_time(path, before);
  CHECK(cause_of([&] { opened.store->read(opened.whole(kLargest)); }) == Cause::stale);
  CHECK(cause_of([&] { fetched(*opened.store, opened.whole(kLargest)); }) == Cause::stale);
  CHECK(cause_of([&] { opened.store->stream(opened.ids[kLargest], [](Bytes) {}); }) == Cause::stale);
}

namespace {

// 64 members of 1 MiB, as zeros in a sparse SAF.
std::string large_archive() {
  std::string index = R"([{"path": "manifest.json", "size": 0})";
  for (unsigned member = 0; member < kMembers; ++member)
    index += fmt::format(R"(, {{"path": "blocks/{}", "size": {}}})", member, kMiB);
  index += ']';
  std::string head = read_file(site().folder + "/saf", kGiB).substr(0, 16);
  store<uint32_t>(reinterpret_cast<uint8_t*>(&head[12]), index.size());
  File::open(site().folder + "/large", O_WRONLY | O_CREAT | O_TRUNC).write(bytes_of(head + index));
  fs::resize_file(site().folder + "/large", head.size() + index.size() + kMembers * kMiB);
  return "large";
}

void prefetch_all_but_the_last(Opened& opened, Inbox& inbox) {
  std::vector<Fetch> batch;
  for (unsigned index = 0; index + 1 < kMembers; ++index)
    batch.push_back(inbox.fetch({opened.ids[index], std::nullopt, kMiB}, index));
  opened.store->fetch(std::move(batch), Urgency::prefetch);
}

}  // namespace

TEST_CASE("demand and promoted fetches overtake prefetch", "[store]") {
  Opened opened(large_archive(), Place::remote, kMiB);
  Inbox inbox;
  prefetch_all_but_the_last(opened, inbox);
  opened.store->fetch({inbox.fetch({opened.ids[63], std::nullopt, kMiB}, 63)}, Urgency::demand);
  opened.store->promote({{opened.ids[62], std::nullopt, kMiB}});
  std::vector<size_t> rank(kMembers);
  for (size_t count = 0; count < kMembers; ++count) rank[inbox.take().label] = count;
  CHECK(rank[63] < rank[61]);
  CHECK(rank[62] < rank[61]);
  CHECK(std::max(rank[62], rank[63]) < 48);
}

TEST_CASE("unreleased bytes slow later fetches, but do not stop them", "[store]") {
  Opened opened(large_archive(), Place::remote, kMiB);
  Inbox inbox;
  prefetch_all_but_the_last(opened, inbox);
  std::vector<Delivery> held;
  while (held.size() < 14) held.push_back(inbox.take().delivery);
  CHECK(opened.statistics.bytes_fetched.value() < 24 * kMiB);
  CHECK(opened.store->read({opened.ids[63], std::nullopt, kMiB}).bytes.size() == kMiB);

  opened.backends.abandon();
  unsigned failed = 0;
  while (held.size() + 1 < kMembers)
    failed += cause_of(held.emplace_back(inbox.take().delivery)) == Cause::io;
  CHECK(failed > 32);
  CHECK(cause_of([&] { opened.store->read({opened.ids[40], std::nullopt, kMiB}); }) == Cause::io);
}

TEST_CASE("a delivery whose pages have left the disk cache says so, and waits for no server", "[store]") {
  fetched(*Opened("saf", Place::cached).store, {kLargest, std::nullopt, 4 * kMiB});
  Opened opened("saf", Place::cached);
  Inbox inbox;
  opened.store->fetch({inbox.fetch(opened.whole(kLargest), 0)}, Urgency::demand);
  const Delivery delivery = inbox.take().delivery;
  CHECK(opened.statistics.bytes_fetched.value() < kMiB);
  fs::remove_all(site().folder + "/cache");
  CHECK_THROWS_AS(delivery(), CachedCopyLost);

  Fetch again = inbox.fetch(opened.whole(kLargest), 0);
  again.skips_cache = true;
  opened.store->fetch({again}, Urgency::demand);
  CHECK(holds(inbox.take().delivery(), site().members[kLargest]));
}

TEST_CASE("S3 objects have Amazon's addresses unless there is an endpoint", "[store]") {
  const auto address = [](const S3Settings& settings, const char* source) {
    return settings.web_location(Location::typed(source), "eu-west-1").url();
  };
  CHECK(address({}, "s3://scans/a b+#.bvp") == "https://scans.s3.eu-west-1.amazonaws.com/a%20b%2B%23.bvp");
  CHECK(address({}, "S3://my.scans/a") == "https://s3.eu-west-1.amazonaws.com/my.scans/a");
  CHECK(address({Location::parse("http://store:9000/s3")}, "s3://scans/a") == "http://store:9000/s3/scans/a");
}

TEST_CASE("an S3 key cannot climb out of its bucket", "[store]") {
  const Location manifest = Location::typed("s3://scans/head/manifest.json");
  CHECK(manifest.resolve("../../other/a").name() == "s3://scans/other/a");
  CHECK(cause_of([&] { manifest.resolve("..%2F..%2Fother/a"); }) == Cause::denied);
  CHECK(manifest.resolve("a..b/..c").name() == "s3://scans/head/a..b/..c");
}

TEST_CASE("URLs lose their secrets, and paths nothing", "[store]") {
  CHECK(without_secrets("https://ada:p@ss@host/a@b.bvp?sig=1#x") == "https://host/a@b.bvp");
  CHECK(without_secrets("https://ada:p?s/s@host/a.bvp") == "https://host/a.bvp");
  CHECK(without_secrets("https://host:8080/a@b.bvp?to=a@b") == "https://host:8080/a@b.bvp");
  CHECK(without_secrets("s3://scans/what?#1.bvp") == "s3://scans/what?#1.bvp");
  CHECK(without_secrets("/data/a@b?.bvp") == "/data/a@b?.bvp");
}

}  // namespace bvpfs
