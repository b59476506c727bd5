#pragma once

#include <span>
#include <vector>

#include "actors/text/tokenizer/added_tokens.hpp"
#include "actors/text/tokenizer/bpe.hpp"
#include "actors/text/tokenizer/decoder.hpp"
#include "actors/text/tokenizer/normalizer.hpp"
#include "actors/text/tokenizer/post_processor.hpp"
#include "actors/text/tokenizer/pre_tokenizer.hpp"

namespace reprise::tokenizing {

/// Throws an `Error` if `text` is too long to encode, or is not valid UTF-8 from offset `from` on.
void check_encodable(std::string_view text, size_t from);

/// The tokenization pipeline of a `tokenizer.json`: added tokens, normalizer, pre-tokenizer, BPE,
/// post-processor and decoder.
class Pipeline {
 public:
  explicit Pipeline(const Json& file);

  /// Appends the tokens of `view`, which must begin and end at split points or at the prompt's ends.
  void encode(const PromptView& view, Bpe::Scratch& scratch, Tokens& tokens) const;

  /// The first split point at or after `from`, or else the end. At a split point, the prompt's tokens are
  /// those of the text before it, followed by those of the text after it with `SegmentStart::mid_segment`. It
  /// remains one in any prompt that is the same up to `lookahead_bytes()` past it.
  size_t find_split_point(const PromptView& prompt, size_t from) const;
  size_t lookahead_bytes() const;

  /// Sorted by id.
  std::span<const AddedToken> added_tokens() const { return added_tokens_; }
  const Decoder& decoder() const { return decoder_; }
  const PostProcessor& post_processor() const { return post_processor_; }

 private:
  Pipeline(const Json& file, std::span<const std::string_view> spellings);

  bool can_split_at(const CharBoundary& boundary) const;

  std::vector<AddedToken> added_tokens_;
  Normalizer normalizer_;
  AddedTokenFinder raw_finder_;
  AddedTokenFinder normalized_finder_;
  PreTokenizer pre_tokenizer_;
  Bpe bpe_;
  Decoder decoder_;
  PostProcessor post_processor_;
};

}  // namespace reprise::tokenizing
