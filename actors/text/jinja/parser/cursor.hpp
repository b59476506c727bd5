#pragma once

#include <span>

#include "actors/text/jinja/parser/lexer.hpp"

namespace reprise::jinja {

/// The parsers' position in the list of lexemes. A `word` is a name or a symbol.
class LexemeCursor {
 public:
  explicit LexemeCursor(std::span<Lexeme> lexemes) : lexemes_(lexemes) {}

  const Lexeme& peek(size_t ahead = 0) const;
  Lexeme& next();

  bool at(Lexeme::Kind kind) const { return peek().kind == kind; }
  bool at(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);

  void expect(std::string_view word);
  /// `wanted` describes the kind, for the error.
  std::string_view expect(Lexeme::Kind kind, std::string_view wanted);
  std::string_view expect_name() { return expect(Lexeme::Kind::name, "a name"); }
  /// The error `expected <wanted>, not <what is next>`.
  [[nodiscard]] Error unexpected(std::string_view wanted);

  /// The line to report in an error: that of the last lexeme consumed or rejected.
  size_t line() const { return line_; }

  /// An RAII guard that limits the depth of the syntax tree.
  class NestingGuard {
   public:
    explicit NestingGuard(LexemeCursor& cursor) : cursor_(cursor), outer_depth_(cursor.depth_) {}
    NestingGuard(const NestingGuard&) = delete;
    NestingGuard& operator=(const NestingGuard&) = delete;
    ~NestingGuard() { cursor_.depth_ = outer_depth_; }

    void deepen();

   private:
    LexemeCursor& cursor_;
    size_t outer_depth_;
  };

 private:
  std::span<Lexeme> lexemes_;
  size_t position_ = 0;
  size_t line_ = 1;
  size_t depth_ = 0;
};

}  // namespace reprise::jinja
