#include "actors/text/reply/calls/argument_reader.hpp"

#include <cctype>
#include <utility>

#include "actors/text/grammar/spelling.hpp"
#include "actors/text/reply/calls/bare_key_reader.hpp"
#include "actors/text/reply/calls/element_reader.hpp"
#include "actors/text/reply/syntax.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise {

std::unique_ptr<ArgumentReader> ArgumentReader::make(const ReplyRules& rules, const OfferedTool& tool) {
  const CallSyntax& syntax = *rules.format.calls;
  const grammar::Notation& notation = *syntax.arguments;
  if (notation.inside().is_untyped())
    return std::make_unique<ElementReader>(syntax, tool.parameters, rules.grammar == nullptr);
  if (notation.keys.is_escaped) return std::make_unique<JsonReader>();
  return std::make_unique<BareKeyReader>(notation);
}

void ArgumentReader::move_escaped(std::string_view& text, size_t bytes, std::string& json) {
  const std::string quoted = json_string(text.substr(0, bytes));
  json.append(quoted, 1, quoted.size() - 2);
  text.remove_prefix(bytes);
}

std::optional<std::string> ArgumentReader::as_value(std::string_view word, unsigned kinds) try {
  word = grammar::json_literal(without_trailing_space(without_leading_space(word)));
  const JsonDocument document(word);
  if ((grammar::kind_of(document.root()) & kinds) == 0) return std::nullopt;
  // The text is kept, since printing the value again would round a long number.
  return in_template_style(word);
} catch (const Error&) {
  return std::nullopt;
}

ArgumentReader::Status JsonReader::read(std::string_view& text, Finish /*finish*/, std::string& json) {
  for (; !text.empty(); text.remove_prefix(1)) {
    const char byte = text.front();
    if (scanner_.in_string() && static_cast<unsigned char>(byte) < ' ') {
      // A backslash before it, as in a shell command, stands for itself.
      if (scanner_.is_escaped()) {
        scanner_.push('\\');
        json += '\\';
      }
      std::string_view character = text;
      move_escaped(character, 1, json);
      continue;
    }
    if (!scanner_.in_string() && json_white_space.contains(byte)) {
      follows_space_ = true;
      continue;
    }
    // To join the words of `[1 2]` would make a wrong value of a fault.
    const bool is_word = std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '.' || byte == '-';
    if (std::exchange(follows_space_, false) && follows_word_ && is_word) json += ' ';
    follows_word_ = is_word;
    const JsonScanner::Status scanned = scanner_.push(byte);
    if (scanned == JsonScanner::Status::broken) return Status::broken;
    json += byte;
    if (!scanner_.in_string() && (byte == ',' || byte == ':')) json += ' ';
    if (scanned == JsonScanner::Status::closed) {
      text.remove_prefix(1);
      return Status::closed;
    }
  }
  return Status::open;
}

}  // namespace reprise
