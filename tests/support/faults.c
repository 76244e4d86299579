// Preloaded into bvpfs, to stand in for a machine that the tests do not run on.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

// PAGE_BYTES is the size of a page.
long sysconf(int name) {
  const char* page = name == _SC_PAGESIZE ? getenv("PAGE_BYTES") : NULL;
  return page ? atol(page) : ((long (*)(int))dlsym(RTLD_NEXT, "sysconf"))(name);
}

// CORES is the number of cores.
int sched_getaffinity(pid_t process, size_t size, cpu_set_t* cores) {
  const int result =
      ((int (*)(pid_t, size_t, cpu_set_t*))dlsym(RTLD_NEXT, "sched_getaffinity"))(process, size, cores);
  for (int core = getenv("CORES") ? atoi(getenv("CORES")) : 0; core > 0; --core)
    CPU_SET_S(core - 1, size, cores);
  return result;
}

void (*_ZSt15get_new_handlerv(void))(void);
void _ZSt17__throw_bad_allocv(void);

// operator new. While the file FAIL_WHILE exists, the system refuses about one call in fifty.
void* _Znwm(size_t size) {
  static __thread unsigned seed;
  while (1) {
    const char* flag = rand_r(&seed) % 50 == 0 ? getenv("FAIL_WHILE") : NULL;
    void* memory = flag && access(flag, F_OK) == 0 ? NULL : malloc(size ? size : 1);
    if (memory) return memory;
    _ZSt15get_new_handlerv() ? _ZSt15get_new_handlerv()() : _ZSt17__throw_bad_allocv();
  }
}
