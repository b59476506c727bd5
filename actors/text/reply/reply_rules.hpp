#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "actors/text/reply/reply_format.hpp"
#include "schema/call.hpp"
#include "schema/grammar.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// Whether a reply cannot start with reasoning, may, or must because the prompt has opened a reasoning block.
enum class ReasoningStart { absent, possible, open };

/// One of a request's `tools`.
struct OfferedTool {
  Json parameters;
  /// Whether its arguments must satisfy `parameters`.
  bool is_enforced = false;
  /// A custom tool's, which is always enforced.
  std::optional<TextGrammar> input;
};

/// The settings for parsing, constraining and checking the replies to one call.
struct ReplyRules {
  /// `prompt` is the call's tokenized prompt. Throws an `Error` if the call asks for what cannot be enforced,
  /// or if its reply could not be parsed.
  static ReplyRules of(const Call& call, std::span<const Token> prompt, const ReplyFormat& format,
                       const Tokenizer& tokenizer);

  /// Whether a reply that calls no tool must satisfy a schema or a grammar.
  bool is_structured() const { return response_schema || response_grammar; }

  /// It has no reasoning syntax unless the call is a chat.
  ReplyFormat format;
  ReasoningStart reasoning = ReasoningStart::absent;
  /// The reply is the rest of a message's text.
  bool is_continuation = false;
  /// The tools that a reply may call. If there are none, it is not parsed for tool calls.
  std::map<std::string, OfferedTool, std::less<>> tools;
  /// What their `parameters` point into.
  std::optional<JsonDocument> tools_document;
  bool requires_call = false;
  /// The prompt offers tools that must not be used.
  bool forbids_calls = false;
  bool ends_at_first_call = false;
  std::optional<JsonDocument> response_schema;
  std::optional<TextGrammar> response_grammar;
  std::vector<std::string> stop;
  /// Whether to drop a leading space, which some tokenizers put before a text's first word.
  bool strips_space = false;
  /// The control tokens that are decoded to their text instead of being skipped.
  Tokens markers;
  /// Null if nothing is enforced.
  std::shared_ptr<const Grammar> grammar;
};

}  // namespace reprise
