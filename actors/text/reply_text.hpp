#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reprise {

/// `bytes` with U+FFFD in place of each part that is not UTF-8, as Python's `errors="replace"` has it.
std::string repair_utf8(std::string_view bytes);

/// The length of the longest suffix of `text` that is a prefix of `mark`.
size_t partial_match_length(std::string_view text, std::string_view mark);

/// A streaming filter that turns a reply's bytes into valid UTF-8 and ends it before the first stop string.
/// It buffers only a partial character or a partial stop string, so its total output does not depend on how
/// the input is chunked.
class ReplyText {
 public:
  explicit ReplyText(std::vector<std::string> stop) : stop_(std::move(stop)) {}

  /// Returns the text that later bytes cannot change.
  std::string push(std::string_view bytes);
  /// Flushes the buffered text.
  std::string finish();
  /// A stop string that ends while they are ignored is text.
  void ignore_stop_strings(bool ignores) { ignores_stop_ = ignores; }
  /// Whether a stop string has appeared. Nothing follows it.
  bool stopped() const { return !stop_string_.empty(); }
  const std::string& stop_string() const { return stop_string_; }

 private:
  std::string release(bool is_last);

  std::vector<std::string> stop_;
  std::string partial_character_;
  std::string held_;
  std::string stop_string_;
  bool ignores_stop_ = false;
};

}  // namespace reprise
