#include "actors/text/jinja/builtins/formatting.hpp"

#include <charconv>

#include "actors/text/jinja/printing.hpp"

namespace reprise::jinja {

namespace {

Error unsupported_format(std::string_view field) {
  return Error::invalid("the format " + in_quotes(field) + " is not supported, or has no argument");
}

const Value& argument_for(std::string_view field, size_t& next_index, const Arguments& arguments) {
  const std::string_view name = field.substr(1, field.size() - 2);
  if (const Value* named = arguments.keyword(name)) return *named;
  size_t index = next_index++;
  const auto [end, failure] = std::from_chars(name.begin(), name.end(), index);
  const bool is_index = name.empty() || (failure == std::errc{} && end == name.end());
  if (!is_index || index >= arguments.positional.size()) throw unsupported_format(field);
  return arguments.positional[index];
}

}  // namespace

Text format_percent(Arena& arena, Text pattern, const Value& arguments) {
  const auto* list = arguments.get_if<List>();
  auto unused = list != nullptr && list->kind == List::Kind::tuple ? list->items : std::span(&arguments, 1);
  TextBuilder result(arena);
  for (size_t offset = 0; (offset = pattern.bytes().find('%')) != std::string_view::npos;) {
    result.append(pattern.substr(0, offset));
    const Text field = pattern.substr(offset, 2);
    pattern = pattern.substr(offset + field.size());
    if (field.bytes() == "%%") {
      result.append(field.substr(1));
      continue;
    }
    if (unused.empty()) throw unsupported_format(field.bytes());
    const Value& argument = unused.front();
    unused = unused.subspan(1);
    if (field.bytes() == "%s") {
      result.append(to_text(arena, argument));
    } else if (field.bytes() == "%r") {
      result.append(to_repr(arena, argument));
    } else if (field.bytes() == "%d") {
      result.append(std::to_string(argument.as_integer()), argument.origin());
    } else {
      throw unsupported_format(field.bytes());
    }
  }
  if (!unused.empty()) throw Error::invalid("a format has more arguments than fields");
  result.append(pattern);
  return result.finish();
}

Text format_braces(Arena& arena, Text pattern, const Arguments& arguments) {
  TextBuilder result(arena);
  size_t next_index = 0;
  for (size_t offset = 0; (offset = pattern.bytes().find_first_of("{}")) != std::string_view::npos;) {
    result.append(pattern.substr(0, offset));
    pattern = pattern.substr(offset);
    const std::string_view rest = pattern.bytes();
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      result.append(pattern.substr(0, 1));
      pattern = pattern.substr(2);
      continue;
    }
    const size_t close = rest.find('}');
    if (close == 0 || close == std::string_view::npos) throw unsupported_format(rest);
    arena.spend_on_bytes(close);
    result.append(to_text(arena, argument_for(rest.substr(0, close + 1), next_index, arguments)));
    pattern = pattern.substr(close + 1);
  }
  result.append(pattern);
  return result.finish();
}

}  // namespace reprise::jinja
