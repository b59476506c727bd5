#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprise::grammar {

/// A set of code points.
class CharacterSet {
 public:
  static constexpr char32_t last_code_point = 0x10FFFF;

  struct Range {
    char32_t first = 0;
    char32_t last = 0;

    auto operator<=>(const Range&) const = default;
  };

  CharacterSet() = default;
  /// The ranges may overlap, and come in any order.
  explicit CharacterSet(std::vector<Range> ranges);

  static CharacterSet between(char32_t first, char32_t last) {
    return CharacterSet(std::vector<Range>{{first, last}});
  }
  static CharacterSet only(char32_t character) { return between(character, character); }
  static CharacterSet of(std::u32string_view characters);
  /// Every character, which leaves out the surrogates.
  static const CharacterSet& all();
  static const CharacterSet& beyond_ascii();

  /// They are in order, and no two touch.
  const std::vector<Range>& ranges() const { return ranges_; }
  bool empty() const { return ranges_.empty(); }
  /// Its member, if it has just one.
  std::optional<char32_t> single() const;
  bool contains(char32_t character) const;
  bool contains(const CharacterSet& other) const { return (other - *this).empty(); }

  CharacterSet operator|(const CharacterSet& other) const;
  CharacterSet operator-(const CharacterSet& other) const { return (gaps() | other).gaps(); }
  CharacterSet operator&(const CharacterSet& other) const { return *this - other.gaps(); }
  CharacterSet operator~() const { return all() - *this; }
  auto operator<=>(const CharacterSet&) const = default;

 private:
  CharacterSet gaps() const;

  std::vector<Range> ranges_;
};

/// `text` is valid UTF-8.
std::u32string code_points_of(std::string_view text);

}  // namespace reprise::grammar
