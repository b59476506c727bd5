#include "apps/gateway/api/custom_input.hpp"

#include <fmt/format.h>

#include "actors/text/json_text.hpp"
#include "schema/call.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

/// The length of the JSON escape that `text` begins with, or more than its size if that is yet unknown. A
/// surrogate pair counts as one escape.
size_t escape_bytes(std::string_view text) {
  constexpr size_t unicode_bytes = 6;
  if (!text.starts_with("\\u")) return 2;
  const bool is_high_surrogate = text.size() >= unicode_bytes && std::string_view("dD").contains(text[2]) &&
                                 std::string_view("89abAB").contains(text[3]);
  return is_high_surrogate ? 2 * unicode_bytes : unicode_bytes;
}

}  // namespace

std::string wrap_custom_input(std::string_view input) {
  JsonWriter json;
  json.object([&] { json.field(ToolGrammar::argument, input); });
  return json.take();
}

std::optional<std::string> custom_input_in(std::string_view arguments) try {
  return std::string(JsonDocument(arguments).root().at(ToolGrammar::argument).as_string());
} catch (const Error&) {
  return std::nullopt;
}

std::string unwrap_custom_input(std::string_view arguments) {
  return custom_input_in(arguments).value_or(std::string(arguments));
}

std::string CustomInputStream::push(std::string_view piece) {
  arguments_ += piece;
  read_opening();
  if (place_ != Place::input) return {};
  std::string text = read_input();
  has_given_text_ = has_given_text_ || !text.empty();
  return text;
}

std::string CustomInputStream::finish() const {
  return has_given_text_ ? std::string() : unwrap_custom_input(arguments_);
}

void CustomInputStream::read_opening() {
  static const std::string opening = fmt::format(R"({{"{}":")", ToolGrammar::argument);
  while (place_ == Place::opening && read_bytes_ < arguments_.size()) {
    const char byte = arguments_[read_bytes_++];
    if (byte == opening[matched_opening_bytes_]) {
      if (++matched_opening_bytes_ == opening.size()) place_ = Place::input;
    } else if (!json_white_space.contains(byte)) {
      place_ = Place::elsewhere;
    }
  }
}

std::string CustomInputStream::read_input() try {
  const std::string_view unread = std::string_view(arguments_).substr(read_bytes_);
  size_t end = 0;
  while (end < unread.size() && unread[end] != '"') {
    const size_t bytes = unread[end] == '\\' ? escape_bytes(unread.substr(end)) : 1;
    if (end + bytes > unread.size()) break;
    end += bytes;
  }
  read_bytes_ += end;
  if (unread.substr(end).starts_with('"')) place_ = Place::elsewhere;
  return std::string(JsonDocument(fmt::format("\"{}\"", unread.substr(0, end))).root().as_string());
} catch (const Error&) {
  place_ = Place::elsewhere;
  return {};
}

}  // namespace reprise
