#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/error.hpp"

namespace reprise {

/// A value in a `GgufHeader`'s metadata, which must outlive it. Asking for what is not there throws an
/// `Error` that names the file and the key, such as `a.gguf: llama.block_count must be an integer, not a
/// string`.
class GgufValue {
 public:
  /// Numbered as in the file.
  enum class Type : uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };

  /// The bytes that a value takes, or 0 for a string or an array.
  static size_t size_of(Type type);

  /// `bytes` are the whole value as the file has it, and are known to be well formed.
  GgufValue(const std::string& source, std::string_view key, Type type, std::string_view bytes)
      : source_(&source), key_(key), bytes_(bytes), type_(type) {}

  std::string_view key() const { return key_; }
  bool is(Type wanted) const { return type_ == wanted; }
  /// Whether it is a number, of any type, that is 0.
  bool is_zero() const;

  bool as_bool() const;
  /// Takes an integer of any width.
  int64_t as_int(int64_t min = std::numeric_limits<int64_t>::min(),
                 int64_t max = std::numeric_limits<int64_t>::max()) const;
  uint32_t as_uint32(uint32_t min = 0, uint32_t max = std::numeric_limits<uint32_t>::max()) const {
    return static_cast<uint32_t>(as_int(min, max));
  }
  /// Takes an integer too. It is finite.
  double as_number() const;
  /// It need not be valid UTF-8.
  std::string_view as_string() const;
  std::vector<GgufValue> items() const;

  /// An error that reads `<file>: <key> <problem>`.
  Error invalid(std::string_view problem) const;

 private:
  std::optional<int64_t> integer() const;
  Error wrong_type(std::string_view wanted) const;

  const std::string* source_;
  std::string_view key_;
  std::string_view bytes_;
  Type type_;
  /// For an item of an array.
  std::optional<uint32_t> index_;
};

}  // namespace reprise
