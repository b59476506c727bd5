#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace reprise::validation {

/// A JSON number, exactly. As doubles, 0.07 is no multiple of 0.01, and 2^63 - 1 is not below 2^63.
class Decimal {
 public:
  Decimal() = default;
  /// `text` must be a valid JSON number.
  explicit Decimal(std::string_view text);

  /// -1, 0 or 1.
  int sign() const { return sign_; }
  bool is_integer() const { return exponent_ >= 0; }
  /// A non-negative integer's value, or the largest that there is room for.
  uint64_t saturated() const;
  /// Nothing if the divisor is zero, or its significant digits do not fit 64 bits.
  std::optional<bool> is_multiple_of(const Decimal& divisor) const;

  std::strong_ordering operator<=>(const Decimal& other) const;
  bool operator==(const Decimal&) const = default;

 private:
  /// The value is sign * digits * 10^exponent. The digits neither start nor end with 0.
  int sign_ = 0;
  std::string digits_;
  int64_t exponent_ = 0;
};

}  // namespace reprise::validation
