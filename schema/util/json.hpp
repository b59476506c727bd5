#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "schema/error.hpp"

namespace reprise {

struct ParsedJson;

/// A value inside a `JsonDocument`, which must outlive it. Asking for what is not there throws an `Error`
/// that names the place, such as `messages[2].content must be a string, not a number`.
class Json {
 public:
  enum class Type { null, boolean, integer, real, string, array, object };

  Type type() const;
  bool is(Type wanted) const { return type() == wanted; }

  bool as_bool() const;
  double as_number() const;
  double as_number(double min, double max) const;
  /// Takes a whole number that is spelt as a real, such as `2.0`, too.
  int64_t as_int(int64_t min = std::numeric_limits<int64_t>::min(),
                 int64_t max = std::numeric_limits<int64_t>::max()) const;
  uint32_t as_uint32(uint32_t min = 0, uint32_t max = std::numeric_limits<uint32_t>::max()) const {
    return static_cast<uint32_t>(as_int(min, max));
  }
  /// Any signed or unsigned 64-bit integer.
  uint64_t as_bits() const;
  /// Always valid UTF-8.
  std::string_view as_string() const;

  std::vector<Json> items() const;
  /// In the order of the text.
  std::vector<std::pair<std::string_view, Json>> members() const;
  /// A member of this object; nothing if it is absent or null.
  std::optional<Json> find(std::string_view key) const;
  /// A member that must be there.
  Json at(std::string_view key) const;

  /// This value as compact JSON text.
  std::string dump() const;

  /// An error that reads `<the place of this value> <problem>`.
  Error invalid(std::string_view problem) const;
  /// An error that reads `<the place of this value> must be <wanted>, not <its type>`.
  Error wrong_type(std::string_view wanted) const;

 private:
  friend struct ParsedJson;

  const ParsedJson* document_ = nullptr;
  /// A simdjson element. It is opaque here so that only one file pays for compiling simdjson's header.
  std::array<uint64_t, 2> element_{};
};

/// Owns parsed JSON. Moving it leaves its values valid.
class JsonDocument {
 public:
  /// `source` starts the message of every error about this document; it may be empty.
  explicit JsonDocument(std::string_view text, std::string source = {});
  static JsonDocument load(const std::filesystem::path& path);

  Json root() const;

 private:
  std::shared_ptr<const ParsedJson> parsed_;
};

}  // namespace reprise
