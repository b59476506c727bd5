#include "actors/text/jinja/builtins/builtins.hpp"

#include <fmt/format.h>

namespace reprise::jinja {

namespace {

const Builtin& builtin_named(std::string_view kind, std::string_view name,
                             std::initializer_list<std::span<const Builtin>> tables) {
  for (const auto table : tables) {
    if (const Builtin* builtin = find_builtin(table, name)) return *builtin;
  }
  throw unsupported(kind, name);
}

}  // namespace

const Value* Arguments::keyword(std::string_view name) const {
  const auto index = static_cast<size_t>(std::ranges::find(keywords, name) - keywords.begin());
  return index < keywords.size() ? &keyword_values[index] : nullptr;
}

const Value* BuiltinCall::find(std::string_view parameter) const {
  const auto& parameters = builtin.parameters;
  const auto index = static_cast<size_t>(std::ranges::find(parameters, parameter) - parameters.begin());
  ensure(index < parameters.size(), "a builtin reads only the parameters that it declares");
  return index < arguments.positional.size() ? &arguments.positional[index] : arguments.keyword(parameter);
}

const Value& BuiltinCall::at(std::string_view parameter) const {
  if (const Value* argument = find(parameter)) return *argument;
  throw Error::invalid(
      fmt::format("{} needs the argument {}", in_quotes(builtin.name), in_quotes(parameter)));
}

const Value* BuiltinCall::optional(std::string_view parameter) const {
  const Value* argument = find(parameter);
  return argument != nullptr && !argument->is<None>() ? argument : nullptr;
}

std::optional<Text> BuiltinCall::optional_text(std::string_view parameter) const {
  const Value* argument = optional(parameter);
  return argument != nullptr ? std::optional(argument->as_text()) : std::nullopt;
}

int64_t BuiltinCall::integer_or(std::string_view parameter, int64_t otherwise) const {
  const Value* argument = optional(parameter);
  return argument != nullptr ? argument->as_integer() : otherwise;
}

bool BuiltinCall::flag(std::string_view parameter) const {
  const Value* argument = find(parameter);
  return argument != nullptr && argument->is_true();
}

void Builtin::check(size_t positional_count, std::span<const std::string_view> keywords) const {
  if (parameters.front() == any) return;
  const auto max =
      static_cast<size_t>(std::ranges::find(parameters, std::string_view()) - parameters.begin());
  if (positional_count > max) {
    throw Error::invalid(
        fmt::format("{} is not supported with {} arguments", in_quotes(name), positional_count));
  }
  for (const std::string_view keyword : keywords) {
    if (!std::ranges::contains(std::span(parameters).subspan(positional_count), keyword)) {
      throw unsupported("argument", keyword).within(name);
    }
  }
}

const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name) {
  const auto builtin = std::ranges::find(table, name, &Builtin::name);
  return builtin == table.end() ? nullptr : &*builtin;
}

const Builtin& filter_named(std::string_view name) {
  return builtin_named("filter", name, {value_filters(), sequence_filters()});
}

const Builtin& test_named(std::string_view name) {
  return builtin_named("test", name, {predicates()});
}

const Builtin& method_named(std::string_view name) {
  return builtin_named("method", name, {text_methods(), container_methods()});
}

bool is_foreign_filter(std::string_view name) {
  constexpr auto only_in_python = std::to_array<std::string_view>(
      {"attr", "batch", "center", "filesizeformat", "forceescape", "groupby", "pprint", "random", "round",
       "slice", "striptags", "truncate", "urlencode", "urlize", "wordcount", "wordwrap", "xmlattr"});
  return find_builtin(value_filters(), name) == nullptr &&
         find_builtin(sequence_filters(), name) == nullptr && !std::ranges::contains(only_in_python, name);
}

const Builtin& foreign_filter() {
  static constexpr Builtin filter{"foreign",
                                  [](const BuiltinCall& call) -> Value {
                                    throw unsupported("filter",
                                                      call.arguments.positional.front().as_text().bytes());
                                  },
                                  {Builtin::any}};
  return filter;
}

Error unsupported(std::string_view kind, std::string_view name) {
  return Error::invalid(fmt::format("the {} {} is not supported", kind, in_quotes(name)));
}

}  // namespace reprise::jinja
