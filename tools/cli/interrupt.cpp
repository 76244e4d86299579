#include "tools/cli/interrupt.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>

namespace bvpfs {
namespace {

using Handler = void (*)(int);

sem_t wake_watcher;
std::atomic<int> caught_signal;

void catch_signal(int number) {
  caught_signal = number;
  sem_post(&wake_watcher);
}

// A signal that is ignored, as under nohup, stays so.
void handle_signals(Handler handler) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

}  // namespace

CleanUpOnExit::CleanUpOnExit(std::function<void()> clean_up) {
  sem_init(&wake_watcher, 0, 0);
  watcher_ = std::thread([clean_up = std::move(clean_up)] {
    while (sem_wait(&wake_watcher) != 0) continue;
    clean_up();
    handle_signals(SIG_DFL);
    if (caught_signal != 0) std::raise(caught_signal);
  });
  handle_signals(catch_signal);
}

CleanUpOnExit::~CleanUpOnExit() {
  sem_post(&wake_watcher);
  watcher_.join();
}

}  // namespace bvpfs
