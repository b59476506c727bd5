#pragma once

#include <span>
#include <vector>

#include "actors/text/tokenizer/added_tokens.hpp"
#include "actors/text/tokenizer/bpe.hpp"
#include "actors/text/tokenizer/decoder.hpp"
#include "actors/text/tokenizer/framing.hpp"
#include "actors/text/tokenizer/normalizer.hpp"
#include "actors/text/tokenizer/pre_tokenizer.hpp"

namespace reprise::tokenizing {

/// Throws an `Error` unless `text` is UTF-8 from the character at `from` on, and of a length that can be
/// encoded.
void check_encodable(std::string_view text, size_t from);

/// All the stages that a `tokenizer.json` describes.
class Pipeline {
 public:
  explicit Pipeline(const Json& file);

  /// Appends the tokens of an excerpt, which begins and ends at the prompt's own ends or at cuts.
  void encode(const Excerpt& excerpt, Bpe::Scratch& scratch, Tokens& tokens) const;

  /// The first cut from `from` on, or else the end. A cut is a place where the prompt's tokens are those of
  /// the text before it, followed by those of the text after it with `Start::mid_segment`. It stays one in
  /// any prompt that is the same up to `lookahead_bytes()` past it.
  size_t find_cut(const Excerpt& prompt, size_t from) const;
  size_t lookahead_bytes() const;

  /// Sorted by id.
  std::span<const AddedToken> added_tokens() const { return added_tokens_; }
  const Decoder& decoder() const { return decoder_; }
  const Frame& frame() const { return frame_; }

 private:
  Pipeline(const Json& file, std::span<const std::string_view> spellings);

  bool no_stage_crosses(const Seam& seam) const;

  std::vector<AddedToken> added_tokens_;
  Normalizer normalizer_;
  AddedTokenFinder raw_finder_;
  AddedTokenFinder normalized_finder_;
  PreTokenizer pre_tokenizer_;
  Bpe bpe_;
  Decoder decoder_;
  Frame frame_;
};

}  // namespace reprise::tokenizing
