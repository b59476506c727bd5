#pragma once

#include <cstddef>
#include <functional>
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
  std::unique_ptr<void, std::function<void(void*)>> mapping_;
};

}  // namespace reprise
