#pragma once

#include <array>
#include <optional>

#include "actors/text/jinja/arena.hpp"

namespace reprise::jinja {

struct Arguments {
  std::span<const Value> positional;
  std::span<const std::string_view> keywords;
  /// One for each keyword.
  std::span<const Value> keyword_values;

  const Value* keyword(std::string_view name) const;
};

/// One call of a builtin. Its arguments are looked up by parameter name.
struct BuiltinCall {
  Arena& arena;
  const Builtin& builtin;
  /// What is filtered or tested, or the owner of the method.
  const Value& subject;
  Arguments arguments;

  const Value* find(std::string_view parameter) const;
  /// Throws if it is not given.
  const Value& at(std::string_view parameter) const;
  /// These treat `none` as a missing argument.
  const Value* optional(std::string_view parameter) const;
  std::optional<Text> optional_text(std::string_view parameter) const;
  int64_t integer_or(std::string_view parameter, int64_t otherwise) const;
  bool flag(std::string_view parameter) const;
};

/// A filter, a test, a method or a global function.
struct Builtin {
  /// As the only parameter, it stands for any arguments at all.
  static constexpr std::string_view any = "*";

  std::string_view name;
  Value (*function)(const BuiltinCall&) = nullptr;
  std::array<std::string_view, 4> parameters{};

  /// Throws unless the builtin accepts these arguments.
  void check(size_t positional_count, std::span<const std::string_view> keywords) const;
  Value operator()(Arena& arena, const Value& subject, const Arguments& arguments) const {
    return function({arena, *this, subject, arguments});
  }
};

std::span<const Builtin> value_filters();
std::span<const Builtin> sequence_filters();
std::span<const Builtin> predicates();
std::span<const Builtin> text_methods();
std::span<const Builtin> container_methods();
std::span<const Builtin> global_functions();

const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name);

/// Each of these throws an `Error` that names what is not supported.
const Builtin& filter_named(std::string_view name);
const Builtin& test_named(std::string_view name);
const Builtin& method_named(std::string_view name);

/// Whether neither this interpreter nor Python's Jinja has the filter. In a branch of an `if`, Jinja takes
/// that for an error only if the branch runs, and so some templates have filters that only other engines
/// define.
bool is_foreign_filter(std::string_view name);
/// What stands for such a filter. Its first argument is the filter's name, and it throws.
const Builtin& foreign_filter();

/// The error `the <kind> "<name>" is not supported`.
Error unsupported(std::string_view kind, std::string_view name);

}  // namespace reprise::jinja
