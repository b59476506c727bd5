#include "actors/text/reply/calls/bare_key_reader.hpp"

#include <utility>

#include "actors/text/grammar/value_kinds.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise {

ArgumentReader::Status BareKeyReader::read(std::string_view& text, Finish finish, std::string& json) {
  for (;;) {
    if (is_in_string_) {
      if (!read_string(text, quoting_.close, finish, json)) return Status::open;
      json += '"';
      is_in_string_ = false;
    }
    text = without_leading_space(text);
    if (text.starts_with(quoting_.open)) {
      text.remove_prefix(quoting_.open.size());
      json += '"';
      is_in_string_ = true;
      continue;
    }
    if (quoting_.open.starts_with(text)) return Status::open;
    const bool is_punctuation = std::string_view("{}[],:").contains(text.front());
    if (const auto status = is_punctuation ? read_punctuation(text, json) : read_word(text, json))
      return *status;
  }
}

std::optional<ArgumentReader::Status> BareKeyReader::read_punctuation(std::string_view& text,
                                                                      std::string& json) {
  const char mark = text.front();
  if (mark == '{' || mark == '[') {
    brackets_ += mark == '{' ? '}' : ']';
  } else if (mark == '}' || mark == ']') {
    if (!brackets_.ends_with(mark)) return Status::broken;
    brackets_.pop_back();
  }
  expects_key_ = mark == '{' || (mark == ',' && brackets_.ends_with('}'));
  json += mark;
  if (mark == ',' || mark == ':') json += ' ';
  text.remove_prefix(1);
  return brackets_.empty() ? std::optional(Status::closed) : std::nullopt;
}

std::optional<ArgumentReader::Status> BareKeyReader::read_word(std::string_view& text, std::string& json) {
  // A marker in a word means that a quote or a bracket is missing.
  searched_bytes_ = std::min(text.find_first_of(expects_key_ ? ":}<" : ",}]<", searched_bytes_), text.size());
  if (searched_bytes_ == text.size()) return Status::open;
  if (text[searched_bytes_] == '<') return Status::broken;
  std::string_view word = text.substr(0, std::exchange(searched_bytes_, 0));
  text.remove_prefix(word.size());
  word = word.substr(0, word.find_last_not_of(json_white_space) + 1);
  json +=
      as_value(word, expects_key_ ? grammar::kind::string : grammar::kind::any).value_or(json_string(word));
  return std::nullopt;
}

}  // namespace reprise
