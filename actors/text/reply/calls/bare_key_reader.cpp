#include "actors/text/reply/calls/bare_key_reader.hpp"

#include <utility>

#include "actors/text/grammar/value_kinds.hpp"
#include "actors/text/reply/frame_match.hpp"
#include "schema/util/json_strings.hpp"

namespace reprise {

ArgumentReader::Status BareKeyReader::read(std::string_view& text, Finish finish, std::string& json) {
  for (;;) {
    if (is_in_string_) {
      const auto [start, mark] = find_mark(text, {quoting_.close}, finish != Finish::none);
      move_escaped(text, start, json);
      if (mark.empty()) return Status::open;
      text.remove_prefix(mark.size());
      json += '"';
      is_in_string_ = false;
    }
    text = without_leading_space(text);
    if (text.starts_with(quoting_.open)) {
      text.remove_prefix(quoting_.open.size());
      json += '"';
      is_in_string_ = true;
      expects_key_ = false;
      continue;
    }
    if (quoting_.open.starts_with(text)) return Status::open;
    const bool is_punctuation = std::string_view(expects_key_ ? "}" : "{}[],:").contains(text.front());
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
  // A key is read together with a bare value after it, since either may have a colon.
  if (expects_key_ && colon_ == std::string_view::npos) {
    if (!search(text, ":}<")) return Status::open;
    if (text[searched_bytes_] != ':') return Status::broken;
    colon_ = searched_bytes_;
  }
  if (!search(text, expects_key_ ? ",}<{[" : ",}]<")) return Status::open;
  // A marker after a value means that a quote or a bracket is missing.
  if (!expects_key_ && text[searched_bytes_] == '<') return Status::broken;
  std::string_view word = text.substr(0, std::exchange(searched_bytes_, 0));
  const bool is_key = std::exchange(expects_key_, false);
  if (is_key) {
    const std::string_view value = without_leading_space(word.substr(word.rfind(':') + 1));
    word = word.substr(0, value.empty() || as_value(value, grammar::kind::any) ? word.rfind(':') : colon_);
    colon_ = std::string_view::npos;
  }
  text.remove_prefix(word.size());
  word = without_trailing_space(word);
  json += as_value(word, is_key ? grammar::kind::string : grammar::kind::any).value_or(json_string(word));
  return std::nullopt;
}

bool BareKeyReader::search(std::string_view text, std::string_view delimiters) {
  searched_bytes_ = std::min(text.find_first_of(delimiters, searched_bytes_), text.size());
  return searched_bytes_ < text.size();
}

}  // namespace reprise
