#include "apps/node/machine.hpp"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <random>

namespace reprise::machine {

uint32_t cores() {
  cpu_set_t allowed;
  uint32_t count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  // The file says `max` where there is no limit, which fails the read.
  if (uint32_t quota_us = 0, period_us = 0;
      std::ifstream("/sys/fs/cgroup/cpu.max") >> quota_us >> period_us) {
    count = std::clamp(quota_us / period_us, 1U, count);
  }
  return count;
}

void prepare_to_serve() {
  // NOLINTBEGIN(concurrency-mt-unsafe): it takes the arena's lock
  // By default, glibc raises both thresholds to the size of the largest block that it has freed.
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  // NOLINTEND(concurrency-mt-unsafe)

  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

void wake_without_preempting() {
  const sched_param none{};
  // An operator's own choice of policy stands.
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &none);
}

uint64_t fresh_seed() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>()(entropy);
}

}  // namespace reprise::machine
