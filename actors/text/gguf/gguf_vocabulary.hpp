#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "gpu/model/gguf/gguf_header.hpp"
#include "schema/token.hpp"

namespace reprise {

/// The tokens of a GGUF file, whose header must outlive this. Converters mark some control tokens as plain
/// text, so that llama.cpp prints them. Here they are control tokens again, which a message cannot spell.
class GgufVocabulary {
 public:
  enum class Kind {
    /// BPE makes it from text.
    ordinary,
    /// It is matched literally, in any text.
    added,
    /// It is matched literally, but not in a request's text.
    control,
    /// It only pads the vocabulary to the size of the embedding.
    unused
  };

  struct Entry {
    /// Valid UTF-8.
    std::string_view spelling;
    Kind kind = Kind::ordinary;
  };

  explicit GgufVocabulary(const GgufHeader& header);

  const GgufHeader& header() const { return header_; }
  /// By id.
  const std::vector<Entry>& entries() const { return entries_; }

  /// The token that the file names as `tokenizer.ggml.<role>_token_id`.
  std::optional<Token> token_for(std::string_view role) const;
  bool has_control(std::string_view spelling) const;
  /// The tokens that end a reply, sorted.
  const Tokens& end_tokens() const { return end_tokens_; }

 private:
  Tokens find_end_tokens() const;

  const GgufHeader& header_;
  std::vector<Entry> entries_;
  Tokens end_tokens_;
};

}  // namespace reprise
