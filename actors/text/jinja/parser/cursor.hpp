#pragma once

#include <span>

#include "actors/text/jinja/parser/lexer.hpp"

namespace reprise::jinja {

/// The parsers' place in the lexemes. A word is a name or a symbol.
class Cursor {
 public:
  explicit Cursor(std::span<Lexeme> lexemes) : lexemes_(lexemes) {}

  const Lexeme& peek(size_t ahead = 0) const;
  Lexeme& next();

  bool at(Lexeme::Kind kind) const { return peek().kind == kind; }
  bool at(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);

  void expect(std::string_view word);
  /// `wanted` describes the kind, for the error.
  std::string_view expect(Lexeme::Kind kind, std::string_view wanted);
  std::string_view expect_name() { return expect(Lexeme::Kind::name, "a name"); }
  /// Reads `expected <wanted>, not <what is next>`.
  [[nodiscard]] Error unexpected(std::string_view wanted);

  /// The line of the lexeme that was last taken or rejected: where an error lies.
  size_t line() const { return line_; }

  /// Counts levels of the syntax tree against their limit, for as long as it lives.
  class Nesting {
   public:
    explicit Nesting(Cursor& cursor) : cursor_(cursor), outer_depth_(cursor.depth_) {}
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { cursor_.depth_ = outer_depth_; }

    void deepen();

   private:
    Cursor& cursor_;
    size_t outer_depth_;
  };

 private:
  std::span<Lexeme> lexemes_;
  size_t position_ = 0;
  size_t line_ = 1;
  size_t depth_ = 0;
};

}  // namespace reprise::jinja
