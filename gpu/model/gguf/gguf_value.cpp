#include "gpu/model/gguf/gguf_value.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <utility>

#include "gpu/model/gguf/bytes.hpp"

namespace reprise {

size_t GgufValue::size_of(Type type) {
  constexpr std::array<size_t, 13> sizes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  return sizes.at(std::to_underlying(type));
}

bool GgufValue::is_zero() const {
  return size_of(type_) > 0 && !is(Type::boolean) && bytes_.find_first_not_of('\0') == std::string_view::npos;
}

bool GgufValue::as_bool() const {
  if (!is(Type::boolean)) throw wrong_type("a boolean");
  return bytes_.front() != 0;
}

std::optional<int64_t> GgufValue::integer() const {
  switch (type_) {
    case Type::u8:
      return number_in<uint8_t>(bytes_);
    case Type::i8:
      return number_in<int8_t>(bytes_);
    case Type::u16:
      return number_in<uint16_t>(bytes_);
    case Type::i16:
      return number_in<int16_t>(bytes_);
    case Type::u32:
      return number_in<uint32_t>(bytes_);
    case Type::i32:
      return number_in<int32_t>(bytes_);
    case Type::u64:
      if (number_in<int64_t>(bytes_) < 0) throw invalid("is too large");
      [[fallthrough]];
    case Type::i64:
      return number_in<int64_t>(bytes_);
    default:
      return std::nullopt;
  }
}

int64_t GgufValue::as_int(int64_t min, int64_t max) const {
  const auto value = integer();
  if (!value) throw wrong_type("an integer");
  if (*value < min || *value > max)
    throw invalid(fmt::format("must be between {} and {}, not {}", min, max, *value));
  return *value;
}

double GgufValue::as_number() const {
  if (const auto whole = integer()) return static_cast<double>(*whole);
  if (!is(Type::f32) && !is(Type::f64)) throw wrong_type("a number");
  const double value = is(Type::f32) ? number_in<float>(bytes_) : number_in<double>(bytes_);
  if (!std::isfinite(value)) throw invalid("must be finite");
  return value;
}

std::string_view GgufValue::as_string() const {
  if (!is(Type::string)) throw wrong_type("a string");
  return bytes_.substr(sizeof(uint64_t));
}

std::vector<GgufValue> GgufValue::items() const {
  if (!is(Type::array)) throw wrong_type("an array");
  const auto type = number_in<Type>(bytes_);
  const auto count = number_in<uint64_t>(bytes_.substr(sizeof type));
  std::string_view rest = bytes_.substr(sizeof type + sizeof count);

  std::vector<GgufValue> items;
  items.reserve(count);
  for (uint32_t index = 0; index < count; ++index) {
    const size_t size = type == Type::string ? sizeof(uint64_t) + number_in<uint64_t>(rest) : size_of(type);
    items.emplace_back(*source_, key_, type, rest.substr(0, size)).index_ = index;
    rest.remove_prefix(size);
  }
  return items;
}

Error GgufValue::invalid(std::string_view problem) const {
  return Error::invalid(
      fmt::format("{}: {}{} {}", *source_, key_, index_ ? fmt::format("[{}]", *index_) : "", problem));
}

Error GgufValue::wrong_type(std::string_view wanted) const {
  std::string_view actual = "an integer";
  if (is(Type::f32) || is(Type::f64)) actual = "a real number";
  if (is(Type::boolean)) actual = "a boolean";
  if (is(Type::string)) actual = "a string";
  if (is(Type::array)) actual = "an array";
  return invalid(fmt::format("must be {}, not {}", wanted, actual));
}

}  // namespace reprise
