#include "apps/workload/json_syntax.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace reprise::workload {
namespace {

/// Walks a text up to its first mistake. It lets pass a few that the parser finds, such as a bad escape.
class SyntaxWalk {
 public:
  explicit SyntaxWalk(std::string_view text) : rest_(text) {}

  /// What should have come at `rest`, or nothing if all is well.
  std::optional<std::string> missing() {
    for (;;) {
      if (const char* lack = closers_.ends_with('}') ? take_key() : nullptr) return lack;
      if (take_opener()) {
        if (!take(closers_.back())) continue;
        closers_.pop_back();
      } else if (const char* lack = take_scalar()) {
        return lack;
      }
      while (!closers_.empty() && take(closers_.back())) closers_.pop_back();
      if (closers_.empty()) break;
      if (!take(',')) return fmt::format("a comma or {}", closers_.back());
    }
    return skip_blanks().empty() ? std::nullopt : std::optional("nothing more");
  }

  std::string_view rest() const { return rest_; }

 private:
  size_t length_of(std::string_view letters) const {
    return std::min(rest_.find_first_not_of(letters), rest_.size());
  }

  std::string_view skip_blanks() { return rest_ = rest_.substr(length_of(" \t\r\n")); }

  bool take(char sign) { return skip_blanks().starts_with(sign) && skip(1); }

  bool skip(size_t bytes) {
    rest_.remove_prefix(std::min(bytes, rest_.size()));
    return bytes > 0;
  }

  bool take_opener() {
    const bool is_list = take('[');
    if (!is_list && !take('{')) return false;
    closers_ += is_list ? ']' : '}';
    return true;
  }

  /// These two say what is missing, or give null.
  const char* take_key() {
    if (!take('"')) return "a key in double quotes";
    if (!finish_string()) return "a closing double quote";
    return take(':') ? nullptr : "a colon";
  }

  const char* take_scalar() {
    if (take('"')) return finish_string() ? nullptr : "a closing double quote";
    return take_word() ? nullptr : "a value";
  }

  bool take_word() {
    for (const std::string_view word : {"true", "false", "null"}) {
      if (rest_.starts_with(word)) return skip(word.size());
    }
    return length_of("-0123456789") > 0 && skip(length_of("-+.eE0123456789"));
  }

  bool finish_string() {
    while (!rest_.empty() && rest_.front() != '"' && rest_.front() != '\n')
      skip(rest_.front() == '\\' ? 2 : 1);
    return rest_.starts_with('"') && skip(1);
  }

  std::string_view rest_;
  /// Of the lists and objects that are open.
  std::string closers_;
};

std::string what_stands_at(std::string_view rest) {
  constexpr size_t shown_bytes = 16;
  if (rest.empty()) return "where the text ends";
  rest = rest.substr(0, std::min(rest.find_first_of("\r\n"), shown_bytes));
  return rest.empty() ? "where the line ends" : "not " + in_quotes(rest);
}

}  // namespace

JsonDocument parse_json(std::string_view text, const std::string& name, std::optional<size_t> line) {
  try {
    return JsonDocument(text, line ? fmt::format("{}:{}", name, *line) : name);
  } catch (const Error&) {
    SyntaxWalk walk(text);
    const std::optional<std::string> missing = walk.missing();
    if (!missing) throw;
    const std::string_view before = text.substr(0, text.size() - walk.rest().size());
    const size_t column = before.size() - (before.rfind('\n') + 1) + 1;
    throw Error::invalid(fmt::format("{}:{}: expected {} at column {}, {}", name,
                                     line.value_or(1) + std::ranges::count(before, '\n'), *missing, column,
                                     what_stands_at(walk.rest())));
  }
}

}  // namespace reprise::workload
