#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

namespace reprise {

/// An mmap-backed array on huge pages, for random reads. Resizing copies nothing, a page takes memory only
/// once it is used, and new pages are zero.
template <class Item>
  requires std::is_trivially_copyable_v<Item>
class MappedArray {
 public:
  MappedArray() = default;
  MappedArray(const MappedArray&) = delete;
  MappedArray& operator=(const MappedArray&) = delete;
  MappedArray(MappedArray&& other) noexcept : items_(std::exchange(other.items_, {})) {}
  MappedArray& operator=(MappedArray&& other) noexcept {
    std::swap(items_, other.items_);
    return *this;
  }
  ~MappedArray() { clear(); }

  void clear() {
    if (!items_.empty()) munmap(items_.data(), mapped_bytes(size()));
    items_ = {};
  }

  void resize(size_t count) {
    if (count == 0) return clear();
    const size_t bytes = mapped_bytes(count);
    void* start = items_.empty()
                      ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                      : mremap(items_.data(), mapped_bytes(size()), bytes, MREMAP_MAYMOVE);
    if (start == MAP_FAILED) throw std::bad_alloc();
    madvise(start, bytes, MADV_HUGEPAGE);  // Only speed depends on it.
    items_ = {static_cast<Item*>(start), count};
  }

  size_t size() const { return items_.size(); }
  Item& operator[](size_t index) { return items_[index]; }
  const Item& operator[](size_t index) const { return items_[index]; }
  std::span<Item> items() { return items_; }
  std::span<const Item> items() const { return items_; }

 private:
  /// The kernel aligns a mapping for huge pages only if its length is a multiple of theirs.
  static size_t mapped_bytes(size_t count) {
    constexpr size_t huge_page_bytes = size_t{2} << 20;
    const size_t bytes = count * sizeof(Item);
    if (bytes < 4 * huge_page_bytes) return bytes;
    return (bytes + huge_page_bytes - 1) / huge_page_bytes * huge_page_bytes;
  }

  std::span<Item> items_;
};

}  // namespace reprise
