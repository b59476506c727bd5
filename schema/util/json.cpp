#include "schema/util/json.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "schema/limits.hpp"
#include "schema/util/file.hpp"
#include "schema/util/number_placeholders.hpp"

namespace reprise {

using simdjson::dom::element;
using simdjson::dom::element_type;

struct ParsedJson {
  simdjson::dom::document tree;
  std::string source;
  NumberPlaceholders placeholders;

  static element unwrap(const Json& value) { return std::bit_cast<element>(value.element_); }

  Json wrap(element inner) const {
    Json value;
    value.document_ = this;
    value.element_ = std::bit_cast<decltype(Json::element_)>(inner);
    return value;
  }

  /// The path from `from` down to `target`. Only errors need it, so it is searched for and not carried along.
  static std::optional<std::string> path_to(const Json& target, const Json& from) {
    if (from.element_ == target.element_) return "";
    if (from.is(Json::Type::array)) {
      for (size_t index = 0; const Json& item : from.items()) {
        if (const auto rest = path_to(target, item)) return fmt::format("[{}]{}", index, *rest);
        ++index;
      }
    } else if (from.is(Json::Type::object)) {
      for (const auto& [key, member] : from.members()) {
        if (const auto rest = path_to(target, member)) return fmt::format(".{:.64}{}", key, *rest);
      }
    }
    return std::nullopt;
  }

  Error error_at(const Json& value, std::string_view below, std::string_view problem) const {
    std::string path = path_to(value, wrap(tree.root())).value_or("").append(below);
    if (path.starts_with('.')) path.erase(0, 1);
    return error(fmt::format("{} {}", path.empty() ? "the top level" : path, problem), path);
  }

  Error error(const std::string& message, const std::string& param = {}) const {
    const Error plain = Error::invalid(message, param);
    return source.empty() ? plain : plain.within(source);
  }
};

namespace {

template <class Value>
Value checked(const Json& value, std::string_view wanted) {
  Value result{};
  if (ParsedJson::unwrap(value).get(result) != simdjson::SUCCESS) throw value.wrong_type(wanted);
  return result;
}

/// The UTF-16 unit of the escape `\uXXXX` at the start of `text`, or 0.
uint16_t escaped_unit(std::string_view text) {
  uint16_t unit = 0;
  if (text.size() >= 6 && text.starts_with("\\u")) std::from_chars(&text[2], &text[2] + 4, unit, 16);
  return unit;
}

/// JavaScript writes half of a surrogate pair when a string was cut in the middle of a character. That is
/// legal JSON, but not Unicode, so it becomes U+FFFD.
std::string repair_surrogates(std::string_view original) {
  const auto is_high = [](uint16_t unit) { return (unit & 0xFC00) == 0xD800; };
  const auto is_low = [](uint16_t unit) { return (unit & 0xFC00) == 0xDC00; };
  std::string text(original);
  for (size_t at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    const uint16_t unit = escaped_unit(original.substr(at));
    if (is_high(unit) && is_low(escaped_unit(original.substr(at + 6)))) {
      at += 6;
    } else if (is_high(unit) || is_low(unit)) {
      text.replace(at + 2, 4, "fffd");
    }
  }
  return text;
}

template <class Container>
Container bounded(const Json& value, std::string_view wanted) {
  const auto container = checked<Container>(value, wanted);
  if (container.size() > limits::json_items)
    throw value.invalid(fmt::format("has more than {} items", limits::json_items));
  return container;
}

}  // namespace

Json::Type Json::type() const {
  switch (ParsedJson::unwrap(*this).type()) {
    case element_type::NULL_VALUE:
      return Type::null;
    case element_type::BOOL:
      return Type::boolean;
    case element_type::INT64:
      return Type::integer;
    case element_type::STRING:
      return Type::string;
    case element_type::ARRAY:
      return Type::array;
    case element_type::OBJECT:
      return Type::object;
    default:
      return Type::real;
  }
}

bool Json::as_bool() const {
  return checked<bool>(*this, "true or false");
}

double Json::as_number() const {
  if (ParsedJson::unwrap(*this).is_bigint()) {
    constexpr double largest = std::numeric_limits<double>::max();
    return std::clamp(std::strtod(dump().c_str(), nullptr), -largest, largest);
  }
  return checked<double>(*this, "a number");
}

double Json::as_number(double min, double max) const {
  const double number = as_number();
  if (number < min || number > max) {
    throw invalid(fmt::format("must be from {} to {}, not {}", min, max, number));
  }
  return number;
}

int64_t Json::as_int(int64_t min, int64_t max) const {
  std::optional<int64_t> whole;
  if (is(Type::integer)) {
    whole = checked<int64_t>(*this, "an integer");
  } else {
    constexpr double exact_up_to = 0x1p53;
    if (!is(Type::real)) throw wrong_type("an integer");
    const double number = as_number();
    if (number != std::trunc(number)) throw invalid(fmt::format("must be an integer, not {}", number));
    if (std::abs(number) <= exact_up_to) whole = static_cast<int64_t>(number);
  }
  if (!whole || *whole < min || *whole > max) {
    throw invalid(fmt::format("must be from {} to {}, not {}", min, max, dump()));
  }
  return *whole;
}

uint64_t Json::as_bits() const {
  uint64_t bits = 0;
  return ParsedJson::unwrap(*this).get(bits) == simdjson::SUCCESS ? bits : static_cast<uint64_t>(as_int());
}

std::string_view Json::as_string() const {
  return checked<std::string_view>(*this, "a string");
}

std::vector<Json> Json::items() const {
  const auto array = bounded<simdjson::dom::array>(*this, "an array");
  std::vector<Json> items;
  items.reserve(array.size());
  for (const element item : array) items.push_back(document_->wrap(item));
  return items;
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  const auto object = bounded<simdjson::dom::object>(*this, "an object");
  std::vector<std::pair<std::string_view, Json>> members;
  members.reserve(object.size());
  for (const auto [key, value] : object) members.emplace_back(key, document_->wrap(value));
  return members;
}

std::optional<Json> Json::find(std::string_view key) const {
  const auto object = checked<simdjson::dom::object>(*this, "an object");
  element member;
  if (object.at_key(key).get(member) != simdjson::SUCCESS || member.is_null()) return std::nullopt;
  return document_->wrap(member);
}

Json Json::at(std::string_view key) const {
  if (const auto member = find(key)) return *member;
  throw document_->error_at(*this, fmt::format(".{}", key), "is required");
}

std::string Json::dump() const {
  return document_->placeholders.restore(simdjson::minify(ParsedJson::unwrap(*this)));
}

Error Json::invalid(std::string_view problem) const {
  return document_->error_at(*this, "", problem);
}

Error Json::wrong_type(std::string_view wanted) const {
  constexpr std::array names{"null",     "a boolean", "a number", "a number",
                             "a string", "an array",  "an object"};
  return invalid(fmt::format("must be {}, not {}", wanted, names.at(std::to_underlying(type()))));
}

JsonDocument::JsonDocument(std::string_view text, std::string source) {
  text = without_byte_order_mark(text);

  auto parsed = std::make_shared<ParsedJson>();
  parsed->source = std::move(source);
  simdjson::dom::parser parser;
  parser.number_as_string(true);  // Or an integer beyond 64 bits would be an error.
  auto failure = parser.allocate(text.size(), limits::json_depth);
  if (failure == simdjson::SUCCESS) {
    failure = parser.parse_into_document(parsed->tree, text.data(), text.size()).error();
  }
  if (failure == simdjson::STRING_ERROR) {
    const std::string repaired = repair_surrogates(text);
    failure = parser.parse_into_document(parsed->tree, repaired).error();
  }
  if (failure == simdjson::NUMBER_ERROR) {
    const std::string repaired = parsed->placeholders.substitute(repair_surrogates(text));
    failure = parser.parse_into_document(parsed->tree, repaired).error();
  }
  if (failure == simdjson::DEPTH_ERROR) {
    throw parsed->error(fmt::format("JSON is nested deeper than {} levels", limits::json_depth));
  }
  if (failure != simdjson::SUCCESS) {
    if (!simdjson::validate_utf8(text)) failure = simdjson::UTF8_ERROR;  // The parser may stop at a symptom.
    throw parsed->error(fmt::format("not valid JSON ({})", simdjson::error_message(failure)));
  }
  parsed_ = std::move(parsed);
}

JsonDocument JsonDocument::load(const std::filesystem::path& path) {
  return JsonDocument(read_file(path), path.string());
}

Json JsonDocument::root() const {
  return parsed_->wrap(parsed_->tree.root());
}

}  // namespace reprise
