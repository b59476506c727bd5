// The filters that take one value: a string, a number, or anything.

#include <charconv>
#include <cmath>

#include "actors/text/jinja/access.hpp"
#include "actors/text/jinja/builtins/builtins.hpp"
#include "actors/text/jinja/builtins/formatting.hpp"
#include "actors/text/jinja/operators.hpp"
#include "actors/text/jinja/printing.hpp"
#include "actors/text/jinja/strings.hpp"

namespace reprise::jinja {

namespace {

Text subject_text(const BuiltinCall& call) {
  return to_text(call.arena, call.subject);
}

/// An indent is given as a string, or as a number of spaces.
Text indent_from(Arena& arena, const Value& width) {
  return width.is<Text>() ? width.as_text() : operate(arena, Operator::multiply, Text(" "), width).as_text();
}

template <class Number>
std::optional<Number> parse_number(Arena& arena, const Text& text) {
  arena.spend_on_bytes(text.size());
  std::string_view digits = without_trailing_space(without_leading_space(text.bytes()));
  if (digits.starts_with('+')) digits.remove_prefix(1);
  Number number{};
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), number);
  return failure == std::errc{} && end == digits.end() ? std::optional(number) : std::nullopt;
}

std::optional<double> to_real(const BuiltinCall& call) {
  if (call.subject.is<Undefined>() || call.subject.is_number()) return call.subject.as_number();
  if (const auto* text = call.subject.get_if<Text>()) return parse_number<double>(call.arena, *text);
  return std::nullopt;
}

Value filter_float(const BuiltinCall& call) {
  if (const auto number = to_real(call)) return {Real{*number}, call.subject.origin()};
  return call.find("default") != nullptr ? call.at("default") : Real{};
}

Value filter_int(const BuiltinCall& call) {
  const TextOrigin origin = call.subject.origin();
  if (call.subject.is_integer()) return {call.subject.as_integer(), origin};
  if (const auto* text = call.subject.get_if<Text>()) {
    if (const auto integer = parse_number<int64_t>(call.arena, *text)) return {*integer, origin};
  }
  if (const auto number = to_real(call); number && std::isfinite(*number)) {
    if (std::abs(*number) >= 0x1p63) throw Error::invalid("an integer outgrows 64 bits");
    return {static_cast<int64_t>(*number), origin};
  }
  return call.find("default") != nullptr ? call.at("default") : int64_t{0};
}

Value filter_abs(const BuiltinCall& call) {
  return std::signbit(call.subject.as_number()) ? negate(call.subject) : negate(negate(call.subject));
}

Value filter_default(const BuiltinCall& call) {
  const bool is_missing = call.subject.is<Undefined>() || (call.flag("boolean") && !call.subject.is_true());
  if (!is_missing) return call.subject;
  return call.find("default_value") != nullptr ? call.at("default_value") : Text();
}

template <Casing casing>
Value filter_case(const BuiltinCall& call) {
  return change_case(call.arena, subject_text(call), casing);
}

Value filter_escape(const BuiltinCall& call) {
  return escape_html(call.arena, subject_text(call));
}

Value filter_format(const BuiltinCall& call) {
  return format_percent(call.arena, subject_text(call),
                        call.arena.new_list(call.arguments.positional, List::Kind::tuple));
}

Value filter_indent(const BuiltinCall& call) {
  const Value* width = call.optional("width");
  const Text indent = width != nullptr ? indent_from(call.arena, *width) : Text("    ");
  // With one more line break, a last line that is empty still counts.
  const List lines =
      split_lines(call.arena, concatenate(call.arena, call.subject.as_text(), Text("\n")), true);
  TextBuilder result(call.arena);
  TextOrigin break_origin = TextOrigin::model;
  for (const Value& item : lines.items) {
    const Text& line = item.as_text();
    const size_t length =
        line.size() - (line.bytes().ends_with("\r\n") ? 2 : last_character(line.bytes()).size);
    const bool is_first = &item == &lines.items.front();
    if (!is_first) result.append("\n", break_origin);
    if (is_first ? call.flag("first") : length > 0 || call.flag("blank")) result.append(indent);
    result.append(line.substr(0, length));
    break_origin = line.substr(length).origin();
  }
  return result.finish();
}

Value filter_replace(const BuiltinCall& call) {
  return replace(call.arena, subject_text(call), to_text(call.arena, call.at("old")),
                 to_text(call.arena, call.at("new")), call.integer_or("count", -1));
}

Value filter_trim(const BuiltinCall& call) {
  return strip(call.arena, subject_text(call), Side::both, call.optional_text("chars"));
}

/// The filter that transformers puts in place of Jinja's own, which escapes HTML and sorts keys.
Value filter_tojson(const BuiltinCall& call) {
  JsonStyle style{.ascii_only = call.flag("ensure_ascii"), .sort_keys = call.flag("sort_keys")};
  if (const Value* indent = call.optional("indent")) {
    style.indent = indent_from(call.arena, *indent);
    style.after_item = Text(",");
  }
  if (const Value* separators = call.optional("separators")) {
    const auto pair = items_of(call.arena, *separators);
    if (pair.size() != 2) throw Error::invalid("tojson takes two separators");
    style.after_item = pair[0].as_text();
    style.after_key = pair[1].as_text();
  }
  return to_json(call.arena, call.subject, style);
}

}  // namespace

std::span<const Builtin> value_filters() {
  static constexpr auto table = std::to_array<Builtin>({
      {"abs", filter_abs},
      {"capitalize", filter_case<Casing::capitalized>},
      {"d", filter_default, {"default_value", "boolean"}},
      {"default", filter_default, {"default_value", "boolean"}},
      {"e", filter_escape},
      {"escape", filter_escape},
      {"float", filter_float, {"default"}},
      {"format", filter_format, {Builtin::any}},
      {"indent", filter_indent, {"width", "first", "blank"}},
      {"int", filter_int, {"default"}},
      {"lower", filter_case<Casing::lower>},
      {"replace", filter_replace, {"old", "new", "count"}},
      {"safe", [](const BuiltinCall& call) -> Value { return subject_text(call).as_markup(); }},
      {"string", [](const BuiltinCall& call) -> Value { return subject_text(call); }},
      {"title", filter_case<Casing::title_filter>},
      {"tojson", filter_tojson, {"ensure_ascii", "indent", "separators", "sort_keys"}},
      {"trim", filter_trim, {"chars"}},
      {"upper", filter_case<Casing::upper>},
  });
  return table;
}

}  // namespace reprise::jinja
