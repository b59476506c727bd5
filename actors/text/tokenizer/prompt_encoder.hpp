#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "actors/text/tokenizer/tokenizer.hpp"

namespace reprise {

struct EncodedPrompt {
  Tokens tokens;
  /// How much of the text had to be tokenized.
  size_t tokenized_bytes = 0;
};

/// Encodes the successive prompts of one session, tokenizing only what is new in each. The tokens are always
/// those that `Tokenizer::encode` gives.
class PromptEncoder {
 public:
  explicit PromptEncoder(std::shared_ptr<const Tokenizer> tokenizer);

  /// If this throws, the encoder still remembers the prompt before.
  EncodedPrompt encode(PromptText prompt, Framing framing);

 private:
  /// A place where tokenizing can resume, and how many tokens come before it.
  struct Checkpoint {
    size_t offset = 0;
    size_t tokens = 0;
  };

  size_t checkpoints_valid_for(const PromptText& prompt) const;

  std::shared_ptr<const Tokenizer> tokenizer_;
  PromptText prompt_;
  /// Without the framing.
  Tokens tokens_;
  /// In order. The start of the text is not listed.
  std::vector<Checkpoint> checkpoints_;
};

}  // namespace reprise
