#include "gpu/cpu/memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "schema/error.hpp"

namespace reprise {

namespace {

/// The lowest memory limit of this process's cgroup and its ancestors, as systemd and Slurm set them.
size_t control_group_bytes() {
  size_t bytes = SIZE_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");
    if (!is_unified && !line.contains(":memory:")) continue;
    const std::filesystem::path root = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    for (std::filesystem::path group = line.substr(line.find('/') + 1);; group = group.parent_path()) {
      size_t limit = 0;
      if (std::ifstream(root / group / (is_unified ? "memory.max" : "memory.limit_in_bytes")) >> limit)
        bytes = std::min(bytes, limit);
      if (group.empty()) break;
    }
  }
  return bytes;
}

}  // namespace

size_t machine_memory_bytes() {
  rlimit data{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_DATA, &data);
  return std::min<size_t>({static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
                           control_group_bytes(), data.rlim_cur});
}

Memory::Memory(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    throw Error::invalid(fmt::format("cannot allocate {} bytes: {}", bytes, describe_errno(errno)));
  }
  mapping_ = {start, [bytes](void* mapped) { munmap(mapped, bytes); }};
  madvise(start, bytes, MADV_HUGEPAGE);  // Only speed depends on it.
}

}  // namespace reprise
