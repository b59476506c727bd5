#include "actors/text/jinja/parser/lexer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "actors/text/jinja/unicode.hpp"

namespace reprise::jinja {

namespace {

constexpr std::string_view decimal_digits = "0123456789";

bool is_digit_at(std::string_view text, size_t offset) {
  return offset < text.size() && decimal_digits.contains(text[offset]);
}

bool is_name_byte(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_' ||
         decimal_digits.contains(byte);
}

/// Jinja reads every line break as `\n`, and drops one at the very end.
std::string with_plain_line_breaks(std::string_view source) {
  std::string plain;
  for (size_t offset = 0; offset < source.size(); ++offset) {
    if (!source.substr(offset).starts_with("\r\n")) plain += source[offset] == '\r' ? '\n' : source[offset];
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

/// Decodes the Python escape that follows a backslash, and takes it off `rest`.
std::string take_escape(std::string_view& rest) {
  const char letter = rest.front();
  if (const size_t index = std::string_view("\\'\"abfnrtv\n").find(letter); index != std::string_view::npos) {
    rest.remove_prefix(1);
    return std::string(std::string_view("\\'\"\a\b\f\n\r\t\v").substr(index, 1));
  }
  if (letter == 'N') throw Error::invalid("the escape \\N is not supported");
  const bool is_octal = letter >= '0' && letter <= '7';
  const size_t hex_index = std::string_view("xuU").find(letter);
  if (!is_octal && hex_index == std::string_view::npos) return "\\";

  const size_t width = is_octal ? 3 : size_t{2} << hex_index;
  const std::string_view digits = rest.substr(is_octal ? 0 : 1, width);
  uint32_t code = 0;
  const char* end = std::from_chars(digits.begin(), digits.end(), code, is_octal ? 8 : 16).ptr;
  const bool is_character = code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
  if (!is_character || (!is_octal && std::cmp_not_equal(end - digits.begin(), width))) {
    throw Error::invalid("a string has a bad escape");
  }
  rest.remove_prefix(static_cast<size_t>(end - rest.begin()));
  return to_utf8(code);
}

/// Splits a template into lexemes.
class Lexer {
 public:
  explicit Lexer(std::string_view source) : rest_(source) {}

  std::vector<Lexeme> run() {
    try {
      while (!rest_.empty()) read_data_and_tag();
    } catch (const Error& error) {
      throw at_line(line_, error);
    }
    emit(Lexeme::Kind::end, "");
    return std::move(lexemes_);
  }

 private:
  using Kind = Lexeme::Kind;

  void emit(Kind kind, std::string_view text) { lexemes_.push_back({kind, std::string(text), line_}); }

  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<size_t>(std::ranges::count(taken, '\n'));
    if (!taken.empty()) starts_line_ = taken.back() == '\n';
    return taken;
  }

  bool accept(std::string_view wanted) { return rest_.starts_with(wanted) && !take(wanted.size()).empty(); }
  void skip_space() { take(rest_.size() - without_leading_space(rest_).size()); }

  void read_data_and_tag() {
    size_t offset = rest_.find('{');
    while (offset < rest_.size() - 1 && !std::string_view("{%#").contains(rest_[offset + 1])) {
      offset = rest_.find('{', offset + 1);
    }
    if (offset >= rest_.size() - 1) return emit(Kind::data, take(rest_.size()));

    const char opener = rest_[offset + 1];
    const bool is_raw = is_bare_tag(rest_.substr(offset), "raw");
    read_data_and_opener(offset);
    if (is_raw) return read_raw();
    if (opener == '#') return skip_comment();
    if (opener == '{') return read_code(Kind::open_print, Kind::close_print, "}}");
    read_code(Kind::open_tag, Kind::close_tag, "%}");
  }

  /// Reads `size` bytes of data, then the two bytes that open a tag and their sign.
  void read_data_and_opener(size_t size) {
    const bool data_starts_line = starts_line_;
    std::string_view data = take(size);
    const bool is_print = take(2) == "{{";
    if (accept("-")) {
      data = without_trailing_space(data);
    } else if (!accept("+") && !is_print) {
      const size_t line_start = data.rfind('\n') + 1;
      if ((line_start > 0 || data_starts_line) && without_leading_space(data.substr(line_start)).empty()) {
        data = data.substr(0, line_start);
      }
    }
    if (!data.empty()) emit(Kind::data, data);
  }

  /// Takes the end of a tag, if it is next, and the white space that goes with it.
  bool accept_closer(const std::string& closer) {
    const bool is_print = closer == "}}";
    if (accept("-" + closer)) {
      skip_space();
    } else if (accept(closer)) {
      if (!is_print) accept("\n");
    } else {
      return !is_print && accept("+" + closer);
    }
    return true;
  }

  static bool is_bare_tag(std::string_view text, std::string_view name) {
    const auto after_sign = [](std::string_view rest) {
      return rest.substr(rest.starts_with('-') || rest.starts_with('+') ? 1 : 0);
    };
    if (!text.starts_with("{%")) return false;
    text = without_leading_space(after_sign(text.substr(2)));
    return text.starts_with(name) &&
           after_sign(without_leading_space(text.substr(name.size()))).starts_with("%}");
  }

  void read_raw() {
    if (take(rest_.find("%}") + 2).ends_with("-%}")) skip_space();
    size_t offset = rest_.find("{%");
    while (offset != std::string_view::npos && !is_bare_tag(rest_.substr(offset), "endraw")) {
      offset = rest_.find("{%", offset + 1);
    }
    if (offset == std::string_view::npos) throw Error::invalid("a raw block is never closed");
    read_data_and_opener(offset);
    while (!accept_closer("%}")) take(1);
  }

  void skip_comment() {
    const size_t offset = rest_.find("#}");
    if (offset == std::string_view::npos) throw Error::invalid("a comment is never closed");
    take(offset == 0 ? 0 : offset - 1);
    while (!accept_closer("#}")) take(1);
  }

  void read_code(Kind open, Kind close, const std::string& closer) {
    emit(open, "");
    open_braces_ = 0;
    for (skip_space(); open_braces_ > 0 || !accept_closer(closer); skip_space()) {
      if (rest_.empty()) throw Error::invalid("the template ends inside a tag");
      if (is_digit_at(rest_, 0)) {
        read_number();
      } else if (is_name_byte(rest_.front())) {
        emit(Kind::name,
             take(static_cast<size_t>(std::ranges::find_if_not(rest_, is_name_byte) - rest_.begin())));
      } else if (rest_.front() == '"' || rest_.front() == '\'') {
        read_string();
      } else {
        read_symbol();
      }
    }
    emit(close, closer);
  }

  /// Where the digits end that follow `prefix` at `offset`; `offset` if there are none.
  size_t digits_after(size_t offset, std::string_view prefix) const {
    if (!rest_.substr(offset).starts_with(prefix) || !is_digit_at(rest_, offset + prefix.size()))
      return offset;
    return std::min(rest_.find_first_not_of("0123456789_", offset + prefix.size()), rest_.size());
  }

  void read_number() {
    const size_t whole_size = digits_after(0, "");
    size_t size = whole_size;
    // In `rows.0.1` the numbers are indices.
    if (lexemes_.back().kind != Kind::symbol || lexemes_.back().text != ".") {
      for (const std::string_view prefix : {".", "e", "e+", "e-", "E", "E+", "E-"})
        size = digits_after(size, prefix);
    }
    emit(size == whole_size ? Kind::integer : Kind::real, take(size));
    std::erase(lexemes_.back().text, '_');
  }

  void read_string() {
    const char quote = rest_.front();
    std::string_view inside = rest_.substr(1);
    std::string decoded;
    while (!inside.starts_with(quote)) {
      if (inside.size() < 2) throw Error::invalid("a string is never closed");
      const char byte = inside.front();
      inside.remove_prefix(1);
      decoded += byte == '\\' ? take_escape(inside) : std::string(1, byte);
    }
    emit(Kind::string, decoded);
    take(rest_.size() - inside.size() + 1);
  }

  void read_symbol() {
    constexpr std::array<std::string_view, 6> pairs{"==", "!=", "<=", ">=", "//", "**"};
    if (std::ranges::contains(pairs, rest_.substr(0, 2))) return emit(Kind::symbol, take(2));
    if (!std::string_view("+-*/%~<>=()[]{}.,:|").contains(rest_.front())) {
      throw Error::invalid("unexpected character " + in_quotes(rest_.substr(0, first_character(rest_).size)));
    }
    if (rest_.front() == '{') ++open_braces_;
    if (rest_.front() == '}') --open_braces_;
    emit(Kind::symbol, take(1));
  }

  std::string_view rest_;
  std::vector<Lexeme> lexemes_;
  size_t line_ = 1;
  bool starts_line_ = true;
  /// Inside a dict literal, `}}` does not end the tag.
  int open_braces_ = 0;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) {
  return Lexer(with_plain_line_breaks(source)).run();
}

Error at_line(size_t line, const Error& error) {
  return error.within("line " + std::to_string(line));
}

}  // namespace reprise::jinja
