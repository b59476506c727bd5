#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>

namespace reprise::tokenizing {

/// A position between two characters. A text can be split there, and its halves tokenized separately, if no
/// stage of the tokenizer looks across it. Each stage checks that for itself, conservatively.
struct CharBoundary {
  std::string_view before;
  std::string_view after;
  /// The character that follows `after`, which could be an accent for it. Empty if it is not known.
  std::string_view next;
};

/// A set of pairs of neighbouring bytes.
class BytePairs {
 public:
  void insert(char left, char right) { pairs_[index(left, right)] = true; }
  bool contains(char left, char right) const { return pairs_[index(left, right)]; }
  bool contains(const CharBoundary& boundary) const {
    return contains(boundary.before.back(), boundary.after.front());
  }

 private:
  static size_t index(char left, char right) {
    return size_t{static_cast<uint8_t>(left)} << 8 | static_cast<uint8_t>(right);
  }

  std::bitset<1 << 16> pairs_;
};

}  // namespace reprise::tokenizing
