#pragma once

#include "actors/text/grammar/notation.hpp"
#include "actors/text/reply/calls/argument_reader.hpp"

namespace reprise {

/// Reads arguments that are like JSON, but whose keys are bare and whose strings are unescaped between marker
/// tokens, as in Gemma 4's `{path:<|"|>a.txt<|"|>,lines:[1,2]}`.
class BareKeyReader : public ArgumentReader {
 public:
  explicit BareKeyReader(const grammar::Notation& notation) : quoting_(notation.strings) {}

  Status read(std::string_view& text, Finish finish, std::string& json) override;

 private:
  // Each returns nothing if it has read a token, and the arguments are still open.
  std::optional<Status> read_punctuation(std::string_view& text, std::string& json);
  std::optional<Status> read_word(std::string_view& text, std::string& json);
  /// Moves `searched_bytes_` on to the first of `delimiters`, and returns whether there is one.
  bool search(std::string_view text, std::string_view delimiters);

  grammar::Quoting quoting_;
  /// The closing bracket of each open container.
  std::string brackets_;
  bool is_in_string_ = false;
  bool expects_key_ = false;
  /// How much of a bare word is known not to have its end.
  size_t searched_bytes_ = 0;
  /// A key's first colon, once it has come.
  size_t colon_ = std::string_view::npos;
};

}  // namespace reprise
