#include "actors/text/reply/calls/argument_reader.hpp"

#include <cctype>
#include <utility>

#include "actors/text/grammar/spelling.hpp"
#include "actors/text/reply/calls/bare_key_reader.hpp"
#include "actors/text/reply/calls/element_reader.hpp"
#include "actors/text/reply/frame_match.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise {
namespace {

void append_escaped(std::string& json, std::string_view text) {
  const std::string quoted = json_string(text);
  json.append(quoted, 1, quoted.size() - 2);
}

}  // namespace

std::unique_ptr<ArgumentReader> ArgumentReader::make(const grammar::Notation& notation, const Json& schema) {
  if (notation.inside().is_untyped()) return std::make_unique<ElementReader>(notation, schema);
  if (notation.keys.is_escaped) return std::make_unique<JsonReader>();
  return std::make_unique<BareKeyReader>(notation);
}

bool ArgumentReader::read_string(std::string_view& text, std::string_view close, Finish finish,
                                 std::string& json) {
  const std::string_view mark = without_leading_space(close);
  const bool is_last = finish != Finish::none;
  const size_t length = std::min(find_start(text, close, is_last), find_start(text, mark, is_last));
  append_escaped(json, text.substr(0, length));
  text.remove_prefix(length);
  for (const std::string_view ending : {close, mark}) {
    if (!text.starts_with(ending)) continue;
    text.remove_prefix(ending.size());
    return true;
  }
  return false;
}

std::optional<std::string> ArgumentReader::as_value(std::string_view word, unsigned kinds) try {
  word = without_leading_space(word);
  word = grammar::json_literal(word.substr(0, word.find_last_not_of(json_white_space) + 1));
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
      append_escaped(json, text.substr(0, 1));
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
