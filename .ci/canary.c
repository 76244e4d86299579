// Preloaded into a server, to show that the sanitizers still see inside it. Once it has given up its
// privileges and mounted, it leaks memory and races on it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kBytes = 100 };

// This file is not instrumented, but TSan intercepts memset. The pause keeps both threads alive at once.
static void* scribble(void* memory) {
  memset(memory, 1, kBytes);
  usleep(100000);
  return NULL;
}

// On a thread of its own, so that no stack is left with a pointer to the memory.
static void* misbehave(void* unused) {
  void* memory = malloc(kBytes);
  pthread_t other;
  pthread_create(&other, NULL, scribble, memory);
  usleep(20000);
  scribble(memory);
  pthread_join(other, NULL);
  return unused;
}

int fuse_reply_open(void* request, const void* file) {
  pthread_t thread;
  pthread_create(&thread, NULL, misbehave, NULL);
  pthread_join(thread, NULL);
  return ((int (*)(void*, const void*))dlsym(RTLD_NEXT, "fuse_reply_open"))(request, file);
}
