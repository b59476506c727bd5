#include "actors/text/reply_text.hpp"

#include <algorithm>
#include <utility>

namespace reprise {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

/// The character at the start of some bytes: how many it needs, and how many of those are there and valid.
struct Character {
  size_t needed = 1;
  size_t valid = 0;
};

/// Follows the Unicode Standard's table of well-formed byte sequences.
Character first_character(std::string_view bytes) {
  const auto byte = [&](size_t index) { return static_cast<unsigned char>(bytes[index]); };
  const unsigned char lead = byte(0);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xC2 || lead > 0xF4) return {1, 0};

  Character character{.needed = lead < 0xE0 ? 2U : lead < 0xF0 ? 3U : 4U, .valid = 1};
  // These bounds on the second byte rule out overlong forms, surrogates and values past U+10FFFF.
  unsigned char min = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned char max = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  while (character.valid < std::min(character.needed, bytes.size()) && byte(character.valid) >= min &&
         byte(character.valid) <= max) {
    ++character.valid;
    min = 0x80;
    max = 0xBF;
  }
  return character;
}

/// Appends the repaired `bytes` to `text`, and returns the unfinished character at their end.
std::string_view decode_into(std::string& text, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto [needed, valid] = first_character(bytes);
    if (valid < needed && valid == bytes.size()) break;
    text += valid == needed ? bytes.substr(0, valid) : replacement_character;
    bytes.remove_prefix(std::max<size_t>(valid, 1));
  }
  return bytes;
}

}  // namespace

size_t partial_match_length(std::string_view text, std::string_view mark) {
  size_t length = std::min(text.size(), mark.size());
  while (length > 0 && !text.ends_with(mark.substr(0, length))) --length;
  return length;
}

std::string repair_utf8(std::string_view bytes) {
  std::string text;
  if (!decode_into(text, bytes).empty()) text += replacement_character;
  return text;
}

std::string ReplyText::push(std::string_view bytes) {
  if (stopped()) return {};
  const std::string undecoded = partial_character_ + std::string(bytes);
  partial_character_ = decode_into(held_, undecoded);
  return release(false);
}

std::string ReplyText::finish() {
  if (stopped()) return {};
  held_ += repair_utf8(std::exchange(partial_character_, {}));
  return release(true);
}

std::string ReplyText::release(bool is_last) {
  // The stop string that ends first wins, so the result does not depend on chunking.
  std::pair first_match{std::string::npos, std::string::npos};
  size_t uncertain = 0;
  for (const std::string& stop : stop_) {
    const size_t start = ignores_stop_ ? std::string::npos : held_.find(stop);
    if (start != std::string::npos) first_match = std::min(first_match, {start + stop.size(), start});
    if (!is_last)
      uncertain =
          std::max(uncertain, partial_match_length(held_, std::string_view(stop).substr(0, stop.size() - 1)));
  }
  const auto [match_end, match_start] = first_match;
  if (match_start != std::string::npos) stop_string_ = held_.substr(match_start, match_end - match_start);
  std::string certain = held_.substr(0, stopped() ? match_start : held_.size() - uncertain);
  held_.erase(0, certain.size());
  return certain;
}

}  // namespace reprise
