#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>

namespace reprise::tokenizing {

/// A place between two characters. A text can be cut there, and its halves tokenized apart, if no stage of
/// the tokenizer ever looks across it. Each stage answers that for itself, and when in doubt says that it
/// may.
struct Seam {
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
  bool contains(const Seam& seam) const { return contains(seam.before.back(), seam.after.front()); }

 private:
  static size_t index(char left, char right) {
    return size_t{static_cast<uint8_t>(left)} << 8 | static_cast<uint8_t>(right);
  }

  std::bitset<1 << 16> pairs_;
};

}  // namespace reprise::tokenizing
