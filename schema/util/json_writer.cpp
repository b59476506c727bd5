#include "schema/util/json_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "schema/util/json.hpp"

namespace reprise {
namespace {

bool needs_escape(char byte) {
  return byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < 0x20;
}

std::string escape(char byte) {
  constexpr std::string_view plain = "\"\\\b\f\n\r\t";
  constexpr std::string_view letters = "\"\\bfnrt";
  const size_t index = plain.find(byte);
  if (index == std::string_view::npos) return fmt::format("\\u{:04x}", static_cast<int>(byte));
  return {'\\', letters[index]};
}

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  text_ += ':';
  return *this;
}

void JsonWriter::value(std::string_view text) {
  separate();
  text_ += '"';
  for (auto rest = text.begin(); rest != text.end();) {
    const auto special = std::find_if(rest, text.end(), needs_escape);
    text_.append(rest, special);
    if (special == text.end()) break;
    text_ += escape(*special);
    rest = special + 1;
  }
  text_ += '"';
}

void JsonWriter::value(double number) {
  raw(std::isfinite(number) ? fmt::format("{}", number) : "null");
}

void JsonWriter::raw(std::string_view json) {
  separate();
  text_ += json;
}

void JsonWriter::separate() {
  if (!text_.empty() && !std::string_view("{[:").contains(text_.back())) text_ += ',';
}

void JsonWriter::members(const Json& object, std::initializer_list<std::string_view> left_out) {
  for (const auto& [name, member] : object.members()) {
    if (!std::ranges::contains(left_out, name)) key(name).raw(member.dump());
  }
}

}  // namespace reprise
