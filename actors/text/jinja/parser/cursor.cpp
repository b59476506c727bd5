#include "actors/text/jinja/parser/cursor.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/limits.hpp"

namespace reprise::jinja {

const Lexeme& LexemeCursor::peek(size_t ahead) const {
  return lexemes_[std::min(position_ + ahead, lexemes_.size() - 1)];
}

Lexeme& LexemeCursor::next() {
  Lexeme& lexeme = lexemes_[position_];
  if (lexeme.kind != Lexeme::Kind::end) ++position_;
  line_ = lexeme.line;
  return lexeme;
}

bool LexemeCursor::at(std::string_view word, size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.kind == Lexeme::Kind::name || lexeme.kind == Lexeme::Kind::symbol) && lexeme.text == word;
}

bool LexemeCursor::accept(std::string_view word) {
  if (!at(word)) return false;
  next();
  return true;
}

void LexemeCursor::expect(std::string_view word) {
  if (!accept(word)) throw unexpected(in_quotes(word));
}

std::string_view LexemeCursor::expect(Lexeme::Kind kind, std::string_view wanted) {
  if (!at(kind)) throw unexpected(wanted);
  return next().text;
}

Error LexemeCursor::unexpected(std::string_view wanted) {
  line_ = peek().line;
  const std::string found = at(Lexeme::Kind::end) ? "the end of the template" : in_quotes(peek().text);
  return Error::invalid(fmt::format("expected {}, not {}", wanted, found));
}

void LexemeCursor::NestingGuard::deepen() {
  if (++cursor_.depth_ > limits::template_syntax_depth) {
    throw Error::invalid(
        fmt::format("the template nests deeper than {} levels", limits::template_syntax_depth));
  }
}

}  // namespace reprise::jinja
