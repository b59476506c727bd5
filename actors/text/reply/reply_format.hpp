#pragma once

#include <string>

#include "actors/text/chat/chat_template.hpp"
#include "actors/text/tokenizer/tokenizer.hpp"

namespace reprise {

struct CallSyntax;
struct ReasoningSyntax;

/// The format in which a model writes reasoning and tool calls. It corresponds to vLLM's `--tool-call-parser`
/// and `--reasoning-parser`, but is detected.
struct ReplyFormat {
  /// Detects the format by rendering small chats with the model's template.
  static ReplyFormat detect(const ChatTemplate& chat_template, const Tokenizer& tokenizer);

  /// As in `ReasoningSyntax`.
  bool has_channels() const;

  /// Null if the format of its calls is unknown.
  const CallSyntax* calls = nullptr;
  /// Null if it does not reason.
  const ReasoningSyntax* reasoning = nullptr;
  /// The white space that the template puts before a call that follows text, and one that follows a call.
  std::string text_gap = "\n";
  std::string call_gap = "\n";
  /// Whether the template takes a message with two calls.
  bool has_parallel_calls = true;
  /// The markers that are control tokens, which a reply's text otherwise leaves out.
  Tokens call_tokens;
  Tokens reasoning_tokens;
};

}  // namespace reprise
