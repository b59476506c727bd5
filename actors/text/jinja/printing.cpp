#include "actors/text/jinja/printing.hpp"

#include <fmt/format.h>

#include <cmath>

#include "actors/text/jinja/operators.hpp"
#include "actors/text/jinja/unicode.hpp"

namespace reprise::jinja {

namespace {

/// fmt picks the same shortest digits as Python, and turns to an exponent at the same sizes.
std::string format_number(const Value& number) {
  const auto* real = number.get_if<Real>();
  if (real == nullptr) return std::to_string(number.as_integer());
  if (!real->digits.empty()) return std::string(real->digits);
  if (std::isnan(real->number)) return "nan";
  std::string spelling = fmt::to_string(real->number);
  if (spelling.find_first_of(".en") == std::string::npos) spelling += ".0";
  return spelling;
}

/// Writes `text` between quotes. `escape` gives the spelling of a character that needs one; it is not asked
/// about printable ASCII other than the quote and the backslash.
void write_quoted(TextBuilder& output, const Text& text, char quote, const auto& escape) {
  output.append({&quote, 1}, text.origin());
  text.for_each_run([&](std::string_view bytes, TextOrigin origin) {
    size_t written = 0;
    for (size_t offset = 0; offset < bytes.size();) {
      const char byte = bytes[offset];
      if (byte >= ' ' && byte <= '~' && byte != quote && byte != '\\') {
        ++offset;
        continue;
      }
      const auto [code, size] = first_character(bytes.substr(offset));
      if (const std::string spelling = escape(code); !spelling.empty()) {
        output.append(bytes.substr(written, offset - written), origin);
        output.append(spelling, origin);
        written = offset + size;
      }
      offset += size;
    }
    output.append(bytes.substr(written), origin);
  });
  output.append({&quote, 1}, text.origin());
}

std::string escape_for_repr(char32_t code) {
  if (const size_t index = std::u32string_view(U"\\'\"\n\r\t").find(code);
      index != std::u32string_view::npos) {
    return {'\\', std::string_view("\\'\"nrt")[index]};
  }
  if (is_printable(code)) return {};
  const auto number = static_cast<uint32_t>(code);
  if (number <= 0xFF) return fmt::format("\\x{:02x}", number);
  return number <= 0xFFFF ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
}

std::string escape_for_json(char32_t code, bool ascii_only) {
  if (code > '~' && !ascii_only) return {};
  if (const size_t index = std::u32string_view(U"\\\"\n\r\t\b\f").find(code);
      index != std::u32string_view::npos) {
    return {'\\', std::string_view("\\\"nrtbf")[index]};
  }
  const auto number = static_cast<uint32_t>(code);
  if (number <= 0xFFFF) return fmt::format("\\u{:04x}", number);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((number - 0x10000) >> 10U), 0xDC00 + (number & 0x3FFU));
}

class ReprPrinter {
 public:
  explicit ReprPrinter(Arena& arena) : arena_(arena), output_(arena) {}

  Text print(const Value& value) {
    write(value);
    return output_.finish();
  }

 private:
  void write(const Value& value) {
    const Arena::DepthGuard depth_guard(arena_);
    const TextOrigin origin = value.origin();
    if (const auto* text = value.get_if<Text>()) {
      const bool prefers_double = text->bytes().contains('\'') && !text->bytes().contains('"');
      write_quoted(output_, *text, prefers_double ? '"' : '\'', escape_for_repr);
    } else if (const auto* list = value.get_if<List>()) {
      write_list(*list, origin);
    } else if (const Dict* dict = value.dict()) {
      write_dict(*dict, origin);
    } else if (value.is<bool>()) {
      output_.append(value.is_true() ? "True" : "False", origin);
    } else if (value.is_number()) {
      output_.append(format_number(value), origin);
    } else if (value.is<None>() || value.is<Undefined>()) {
      output_.append(value.is<None>() ? "None" : "Undefined", origin);
    } else {
      throw value.wrong_type("a value that can be printed");
    }
  }

  void write_list(const List& list, TextOrigin origin) {
    const bool is_tuple = list.kind == List::Kind::tuple;
    output_.append(is_tuple ? "(" : "[", origin);
    for (std::string_view separator; const Value& item : list.items) {
      output_.append(std::exchange(separator, ", "), origin);
      write(item);
    }
    if (is_tuple && list.items.size() == 1) output_.append(",", origin);
    output_.append(is_tuple ? ")" : "]", origin);
  }

  void write_dict(const Dict& dict, TextOrigin origin) {
    output_.append("{", origin);
    for (std::string_view separator; const auto& [key, value] : dict.members()) {
      output_.append(std::exchange(separator, ", "), origin);
      write(key);
      output_.append(": ", origin);
      write(value);
    }
    output_.append("}", origin);
  }

  Arena& arena_;
  TextBuilder output_;
};

class JsonPrinter {
 public:
  JsonPrinter(Arena& arena, const JsonStyle& style) : arena_(arena), style_(style), output_(arena) {}

  Text print(const Value& value) {
    write(value);
    return output_.finish();
  }

 private:
  static std::string format_scalar(const Value& value) {
    if (value.is<None>()) return "null";
    if (value.is<bool>()) return value.is_true() ? "true" : "false";
    if (!value.is_number()) throw value.wrong_type("a value that JSON can hold");
    const double number = value.as_number();
    if (std::isnan(number)) return "NaN";
    if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
    return format_number(value);
  }

  void write(const Value& value) {
    const Arena::DepthGuard depth_guard(arena_);
    if (const auto* text = value.get_if<Text>()) {
      write_quoted(output_, *text, '"',
                   [&](char32_t code) { return escape_for_json(code, style_.ascii_only); });
    } else if (const auto* list = value.get_if<List>()) {
      if (list->kind == List::Kind::generator) throw Error::invalid("JSON cannot hold a generator");
      write_all("[]", value.origin(), list->items, [&](const Value& item) { write(item); });
    } else if (const Dict* dict = value.dict()) {
      write_object(dict->members(), value.origin());
    } else {
      output_.append(format_scalar(value), value.origin());
    }
  }

  void write_object(std::span<const Dict::Member> members, TextOrigin origin) {
    std::vector<Dict::Member> sorted;
    if (style_.sort_keys) {
      sorted.assign(members.begin(), members.end());
      std::ranges::stable_sort(sorted, [&](const Dict::Member& left, const Dict::Member& right) {
        return std::is_lt(compare(arena_, left.key, right.key));
      });
      members = sorted;
    }
    write_all("{}", origin, members, [&](const Dict::Member& member) {
      const Value& key = member.key;
      write(key.is<Text>() ? key : copy_text(arena_, format_scalar(key), key.origin()));
      write_punctuation(style_.after_key, origin);
      write(member.value);
    });
  }

  void write_all(std::string_view brackets, TextOrigin origin, const auto& items, const auto& write_item) {
    output_.append(brackets.substr(0, 1), origin);
    ++depth_;
    for (const auto& item : items) {
      if (&item != &items.front()) write_punctuation(style_.after_item, origin);
      start_line(origin);
      write_item(item);
    }
    --depth_;
    if (!items.empty()) start_line(origin);
    output_.append(brackets.substr(1), origin);
  }

  void start_line(TextOrigin origin) {
    if (!style_.indent) return;
    output_.append("\n", origin);
    arena_.spend(depth_);
    for (size_t level = 0; level < depth_; ++level) write_punctuation(*style_.indent, origin);
  }

  void write_punctuation(const Text& text, TextOrigin origin) {
    output_.append(text.bytes(), origin | text.origin());
  }

  Arena& arena_;
  const JsonStyle& style_;
  TextBuilder output_;
  size_t depth_ = 0;
};

}  // namespace

Text to_text(Arena& arena, const Value& value) {
  if (const auto* text = value.get_if<Text>()) return *text;
  return value.is<Undefined>() ? Text() : to_repr(arena, value);
}

Text to_repr(Arena& arena, const Value& value) {
  return ReprPrinter(arena).print(value);
}

Text to_json(Arena& arena, const Value& value, const JsonStyle& style) {
  return JsonPrinter(arena, style).print(value);
}

}  // namespace reprise::jinja
