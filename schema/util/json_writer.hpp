#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace reprise {

class Json;

/// Builds compact JSON text from left to right, and places the commas.
///
///     JsonWriter json;
///     json.object([&] {
///       json.field("id", 7);
///       json.key("tags").array([&] { json.value("new"); });
///     });
class JsonWriter {
 public:
  JsonWriter& key(std::string_view name);

  /// `text` must be valid UTF-8.
  void value(std::string_view text);
  void value(const char* text) { value(std::string_view(text)); }
  void value(std::nullptr_t) { raw("null"); }
  void value(bool flag) { raw(flag ? "true" : "false"); }
  /// JSON has no infinities and no NaN: they are written as null.
  void value(double number);
  void value(std::integral auto number) { raw(std::to_string(number)); }
  /// A value that is JSON text already.
  void raw(std::string_view json);

  /// The members of `object`, but for those of these names.
  void members(const Json& object, std::initializer_list<std::string_view> left_out = {});

  void field(std::string_view name, const auto& content) { key(name).value(content); }
  void object(std::invocable auto write_members) { enclose('{', write_members, '}'); }
  void array(std::invocable auto write_items) { enclose('[', write_items, ']'); }

  const std::string& text() const { return text_; }
  std::string take() { return std::move(text_); }

 private:
  void separate();

  void enclose(char open, auto& write_inside, char close) {
    separate();
    text_ += open;
    write_inside();
    text_ += close;
  }

  std::string text_;
};

}  // namespace reprise
