#include "gpu/cpu/memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "schema/error.hpp"

namespace reprise {

size_t machine_memory_bytes() {
  auto bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const auto* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    size_t limit = 0;
    if (std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

Memory::Memory(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    throw Error::invalid(fmt::format("cannot allocate {} bytes: {}", bytes, describe_errno(errno)));
  }
  mapping_ = {start, Unmap{bytes}};
  madvise(start, bytes, MADV_HUGEPAGE);  // Only speed depends on it.
}

void Memory::Unmap::operator()(void* start) const {
  munmap(start, bytes);
}

}  // namespace reprise
