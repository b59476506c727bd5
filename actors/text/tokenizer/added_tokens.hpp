#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "actors/text/tokenizer/char_boundary.hpp"
#include "actors/text/tokenizer/prompt_view.hpp"
#include "schema/token.hpp"
#include "schema/util/json.hpp"

namespace reprise::tokenizing {

/// An entry of `added_tokens`: a token that is matched literally, before the text is split into words.
struct AddedToken {
  static AddedToken read(const Json& settings);

  Token id = 0;
  std::string content;
  bool is_control = false;
  /// Whether it is looked for in the normalized text.
  bool normalized = false;
  /// Whether it swallows the whitespace on that side.
  bool strips_left = false;
  bool strips_right = false;
  /// Whether it counts only with no letter or digit next to it.
  bool single_word = false;
};

/// Finds added tokens in text: the leftmost first, and of those the longest.
class AddedTokenFinder {
 public:
  struct Match {
    Token id;
    /// With the whitespace that the token swallows.
    ByteRange range;
  };

  explicit AddedTokenFinder(std::vector<AddedToken> tokens);

  std::optional<Match> find(const PromptView& view, size_t from) const;

  /// Whether a match begins at `offset` regardless of the text before the preceding byte.
  bool always_matches_at(const PromptView& view, size_t offset) const;
  /// Whether the character before `boundary` is certainly plain text, and no match depends on both sides.
  bool can_split_at(const CharBoundary& boundary) const;
  size_t longest_bytes() const { return longest_bytes_; }

 private:
  const AddedToken* longest_at(const PromptView& view, size_t offset) const;

  /// Sorted by content.
  std::vector<AddedToken> tokens_;
  std::bitset<256> first_bytes_;
  std::bitset<256> last_bytes_;
  /// The pairs that lie inside a token, or across the edge of one that must be a single word.
  BytePairs spanned_;
  size_t longest_bytes_ = 0;
  bool any_strips_ = false;
};

}  // namespace reprise::tokenizing
