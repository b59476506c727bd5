#include "transport/bulk_pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "schema/error.hpp"

namespace reprise {
namespace {

Bulk map_memory(size_t bytes) {
  void* const start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED)
    throw Error::overloaded("cannot map a pool of bulk memory: " + describe_errno(errno));
  // The kernel pins each page that it copies between processes, so fewer pages copy faster.
  madvise(start, bytes, MADV_HUGEPAGE);
  return {{start, [bytes](void* mapping) { munmap(mapping, bytes); }},
          {static_cast<std::byte*>(start), bytes}};
}

}  // namespace

BulkPool::BulkPool(size_t bytes, std::function<void()> on_freed)
    : BulkPool(map_memory(bytes), std::move(on_freed)) {}

BulkPool::BulkPool(Bulk memory, std::function<void()> on_freed)
    : memory_(std::move(memory)), on_freed_(std::move(on_freed)), free_{{0, memory_.size()}} {}

Bulk BulkPool::try_allocate(size_t bytes) {
  constexpr size_t page_bytes = 4096;
  if (bytes > memory_.size()) return {};
  const size_t taken = std::max<size_t>(1, (bytes + page_bytes - 1) / page_bytes) * page_bytes;

  std::unique_lock lock(mutex_);
  // The lowest range that fits is the likeliest to be in the CPU's cache.
  const auto range = std::ranges::find_if(free_, [&](const auto& entry) { return entry.second >= taken; });
  if (range == free_.end()) {
    has_failed_ = true;
    return {};
  }
  const size_t offset = range->first;
  const size_t size = range->second;
  free_.erase(range);
  if (size > taken) free_.emplace(offset + taken, size - taken);
  lock.unlock();

  const auto deleter = [pool = shared_from_this(), offset, taken](void*) { pool->release(offset, taken); };
  return {std::shared_ptr<void>(&memory()[offset], deleter), memory().subspan(offset, bytes),
          memory_.place()};
}

bool BulkPool::contains(const Bulk& bulk) const {
  const std::byte* const start = bulk.addresses().data();
  return std::less_equal{}(memory().data(), start) && std::less{}(start, memory().data() + memory_.size());
}

void BulkPool::release(size_t offset, size_t bytes) {
  std::unique_lock lock(mutex_);
  if (const auto after = free_.extract(offset + bytes)) bytes += after.mapped();
  const auto range = free_.emplace(offset, bytes).first;
  if (range != free_.begin()) {
    auto& [before_offset, before_bytes] = *std::prev(range);
    if (before_offset + before_bytes == offset) {
      before_bytes += bytes;
      free_.erase(range);
    }
  }
  const bool has_waiter = std::exchange(has_failed_, false);
  lock.unlock();
  if (has_waiter && on_freed_) on_freed_();
}

}  // namespace reprise
