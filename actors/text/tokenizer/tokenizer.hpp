#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

#include "actors/text/prompt_text.hpp"
#include "schema/token.hpp"

namespace reprise {

namespace tokenizing {
class Pipeline;
}

/// Whether to add the post-processor's special tokens, such as BOS, like `add_special_tokens` in
/// transformers. A chat template writes them itself; a plain completion needs them.
enum class AddSpecialTokens { no, yes };

/// A model's BPE tokenizer. Immutable, so any number of threads may share one.
class Tokenizer {
 public:
  /// Reads `tokenizer.json` in `folder`. Throws an `Error` that names whatever it cannot do exactly.
  static Tokenizer load(const std::filesystem::path& folder);
  /// The same, from the text of such a file.
  static Tokenizer from_json(std::string_view text);

  /// Throws an `Error` if the text is not UTF-8.
  Tokens encode(const PromptText& prompt, AddSpecialTokens add_special_tokens) const;

  /// What `token` decodes to in the middle of a text, which may be only part of a character.
  /// Empty for an id beyond the vocabulary.
  std::string_view bytes(Token token) const;
  /// Whether `token` is an added token that is marked as special.
  bool is_control(Token token) const;
  /// The id of the added token with this text.
  std::optional<Token> find(std::string_view added_token) const;
  /// One more than the highest id.
  uint32_t size() const;
  /// Whether decoding drops one space at the start of a text.
  bool strips_leading_space() const;

 private:
  friend class PromptEncoder;

  explicit Tokenizer(std::shared_ptr<const tokenizing::Pipeline> pipeline);

  std::shared_ptr<const tokenizing::Pipeline> pipeline_;
};

}  // namespace reprise
