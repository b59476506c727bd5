#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "actors/text/jinja/builtins/builtins.hpp"
#include "actors/text/jinja/operators.hpp"
#include "actors/text/jinja/parser/lexer.hpp"

namespace reprise::jinja {

struct Statement;
using Body = std::vector<Statement>;

/// A variable's name, as an index into `Program::names`.
using SymbolId = size_t;

/// An expression in a template's syntax tree.
struct Expression {
  enum class Kind {
    literal,
    variable,
    list,
    tuple,
    /// The operands are keys and values in turn.
    dict,
    /// The literal is its name.
    attribute,
    /// The owner and the key.
    item,
    /// The owner, the start, the stop and the step.
    slice,
    /// A filter, a test or a method: the subject, then the arguments.
    builtin,
    /// The function, then the arguments.
    call,
    negative,
    logical_not,
    logical_and,
    logical_or,
    /// Operands with an operator between each two, from left to right.
    arithmetic,
    comparison,
    /// The value, the condition, and the value otherwise.
    conditional,
    /// The text that the body prints.
    block,
  };

  Kind kind = Kind::literal;
  std::vector<Expression> operands;
  std::vector<Operator> operators;
  /// The names of the last arguments.
  std::vector<std::string_view> keywords;
  Value literal;
  SymbolId symbol = 0;
  const Builtin* builtin = nullptr;
  Body body;
};

struct Print {
  Expression value;
};

struct If {
  struct Branch {
    size_t line = 0;
    Expression condition;
    Body body;
  };

  std::vector<Branch> branches;
  Body otherwise;
};

struct For {
  Expression target;
  Expression items;
  std::optional<Expression> condition;
  Body body;
  Body otherwise;
};

struct Set {
  /// A variable, an attribute of a namespace, or a tuple of targets.
  Expression target;
  Expression value;
};

struct Macro {
  struct Parameter {
    SymbolId name = 0;
    std::optional<Expression> fallback;
  };

  SymbolId name = 0;
  std::vector<Parameter> parameters;
  Body body;
};

/// The control flow after a statement. As a statement itself, it is `break` or `continue`.
enum class ControlFlow { normal, continue_loop, break_loop };

struct Statement {
  size_t line = 0;
  std::variant<Print, If, For, Set, Macro, ControlFlow> action;
};

/// A parsed template.
struct Program {
  static constexpr SymbolId loop_symbol = 0;

  /// Holds all the text that the rest of the program views.
  std::vector<Lexeme> lexemes;
  std::vector<std::string_view> names{"loop"};
  Body body;
};

/// Throws an `Error` with the line of the first syntax error or unsupported construct.
std::unique_ptr<const Program> parse(std::string_view source);

}  // namespace reprise::jinja
