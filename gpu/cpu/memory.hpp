#pragma once

#include <cstddef>
#include <memory>

namespace reprise {

/// The memory that this process could have at best: the machine's, or the limit of its container, job or
/// shell.
size_t machine_memory_bytes();

/// Zeroed, page-aligned memory that the system provides on first use, in huge pages where it can.
class Memory {
 public:
  /// Throws an `Error` if the system refuses.
  explicit Memory(size_t bytes);

  template <class Element>
  Element* as() const {
    return static_cast<Element*>(mapping_.get());
  }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* start) const;
  };

  std::unique_ptr<void, Unmap> mapping_{nullptr, Unmap{0}};
};

}  // namespace reprise
