#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "actors/text/tokenizer/tokenizer.hpp"

namespace reprise {

struct EncodedPrompt {
  Tokens tokens;
  /// How many leading tokens are the same as in the encoder's previous result.
  size_t unchanged_tokens = 0;
  /// How much of the text had to be tokenized.
  size_t tokenized_bytes = 0;
};

/// Encodes the successive prompts of one session, tokenizing only what is new in each. The tokens are always
/// those that `Tokenizer::encode` gives. A copy goes on by itself, so a fork can start from its parent's.
class PromptEncoder {
 public:
  explicit PromptEncoder(std::shared_ptr<const Tokenizer> tokenizer);

  /// If this throws, the encoder still remembers the prompt before.
  EncodedPrompt encode(PromptText prompt, Framing framing);

  /// The heap memory that remembering the last prompt takes.
  size_t memory_bytes() const;

 private:
  /// A place where tokenizing can resume, and how many tokens come before it.
  struct Checkpoint {
    size_t offset = 0;
    size_t tokens = 0;
  };

  size_t checkpoints_valid_for(const PromptText& prompt) const;
  Tokens last_result() const;

  std::shared_ptr<const Tokenizer> tokenizer_;
  PromptText prompt_;
  Framing framing_ = Framing::none;
  /// Without the framing.
  Tokens tokens_;
  /// In order. The start of the text is not listed.
  std::vector<Checkpoint> checkpoints_;
};

}  // namespace reprise
