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
  /// The ranges are sorted, non-empty and non-adjacent. A control token is recognized only if none of its
  /// bytes lies in one, so a message cannot inject one.
  std::vector<ByteRange> from_request;

  bool operator==(const PromptText&) const = default;
};

}  // namespace reprise
