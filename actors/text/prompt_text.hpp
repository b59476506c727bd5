#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace reprise {

/// The bytes from `begin` up to `end`.
struct ByteRange {
  size_t begin = 0;
  size_t end = 0;

  bool operator==(const ByteRange&) const = default;
};

/// A prompt as a chat template rendered it, and which of its bytes the request supplied.
struct PromptText {
  std::string text;
  /// Sorted, not empty, and not touching each other. A control token is recognised only where none of its
  /// bytes lies in one of these, so no message can spell one.
  std::vector<ByteRange> from_request;

  bool operator==(const PromptText&) const = default;
};

}  // namespace reprise
