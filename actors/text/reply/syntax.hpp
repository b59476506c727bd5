#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "actors/text/grammar/notation.hpp"

namespace reprise {

/// The fixed text around a call's arguments, in which `$name` is the tool's name and `$id` a call id. A
/// grammar writes its white space exactly, and a parser ignores white space.
using Frame = std::string_view;

inline constexpr std::string_view name_slot = "$name";
inline constexpr std::string_view id_slot = "$id";

/// How a family of models writes a tool call, for both the parser and the grammar. A call is the `opener`,
/// one of the `headers`, the arguments, one of the `trailers` if there are any, and the `closer`.
struct CallSyntax {
  /// Whether a call is a JSON object, of which the header is the start and the trailer the end.
  bool is_json_object() const { return !trailers.empty(); }

  /// As the docs have it.
  std::string_view name;
  /// What the template writes for a call of `probe_call`, either exactly or without its white space.
  std::string_view signature;
  /// The marker that ends text and starts a call. Empty if each call is a message of its own.
  std::string_view opener;
  /// The start of a header that makes a call even without the opener.
  std::string_view implicit_opener;
  std::vector<Frame> headers;
  const grammar::Notation* arguments = &grammar::template_json;
  std::vector<Frame> trailers;
  Frame closer;
  /// The opener is followed by a JSON array of calls.
  bool is_list = false;
  /// If not, a reply that starts with text is all text, and the template writes no opener.
  bool may_follow_text = true;
  /// The model may go from reasoning to a call without closing the reasoning.
  bool ends_reasoning = false;
  /// White space that may start a reply.
  std::string_view lead;
};

/// How a family of models writes its reasoning.
struct ReasoningSyntax {
  /// A reply is then a series of messages. Each starts with `open`, one of `text_headers` or a call's header,
  /// and is followed by `close` and `next_message`. Otherwise, reasoning has line breaks around it.
  bool has_channels() const { return !text_headers.empty(); }

  /// What the template writes, or the tokenizer has as a token, only for such a model.
  std::string_view signature;
  std::string_view open;
  std::string_view close;
  /// For the grammar, as are the headers of calls: the parser takes any that `read_message_header` does.
  std::vector<Frame> text_headers;
  Frame next_message;
  /// The model may start reasoning anywhere in its text, even if the prompt has closed it.
  bool may_recur = false;
};

/// Where two signatures match, the earlier wins.
std::span<const CallSyntax> call_syntaxes();
std::span<const ReasoningSyntax> reasoning_syntaxes();

}  // namespace reprise
