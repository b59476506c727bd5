#include "actors/text/grammar/validation/decimal.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

namespace reprise::validation {
namespace {

/// Saturates far beyond the length of any text, so that sums of the two cannot overflow.
int64_t read_exponent(std::string_view text) {
  constexpr int64_t largest = int64_t{1} << 56;
  int64_t magnitude = 0;
  for (const char digit : text.substr(text.find_first_not_of("+-")))
    magnitude = std::min(largest, magnitude * 10 + (digit - '0'));
  return text.starts_with('-') ? -magnitude : magnitude;
}

std::optional<uint64_t> read_digits(std::string_view digits) {
  uint64_t value = 0;
  if (std::from_chars(digits.begin(), digits.end(), value).ec != std::errc()) return std::nullopt;
  return value;
}

}  // namespace

Decimal::Decimal(std::string_view text) {
  const std::string_view mantissa = text.substr(0, text.find_first_of("eE"));
  const size_t first = mantissa.find_first_not_of("-0.");
  if (first == std::string_view::npos) return;
  const size_t last = mantissa.find_last_not_of("0.");
  const size_t point = std::min(mantissa.find('.'), mantissa.size());

  sign_ = text.starts_with('-') ? -1 : 1;
  digits_ = mantissa.substr(first, last + 1 - first);
  std::erase(digits_, '.');
  exponent_ = static_cast<int64_t>(point) - static_cast<int64_t>(last) - (last < point ? 1 : 0);
  if (mantissa.size() < text.size()) exponent_ += read_exponent(text.substr(mantissa.size() + 1));
}

uint64_t Decimal::saturated() const {
  constexpr uint64_t largest = std::numeric_limits<uint64_t>::max();
  if (sign_ == 0) return 0;
  if (exponent_ > std::numeric_limits<uint64_t>::digits10) return largest;
  return read_digits(digits_ + std::string(exponent_, '0')).value_or(largest);
}

std::optional<bool> Decimal::is_multiple_of(const Decimal& divisor) const {
  const auto modulus = read_digits(divisor.digits_);
  if (!modulus) return std::nullopt;
  if (sign_ == 0) return true;
  if (exponent_ < divisor.exponent_) return false;

  // The modulus has fewer than 64 factors of 2 or 5, so further zeros change nothing.
  const int64_t zeros = std::min<int64_t>(exponent_ - divisor.exponent_, 64);
  __uint128_t remainder = 0;
  for (const char digit : digits_ + std::string(zeros, '0'))
    remainder = (remainder * 10 + (digit - '0')) % *modulus;
  return remainder == 0;
}

std::strong_ordering Decimal::operator<=>(const Decimal& other) const {
  if (sign_ != other.sign_) return sign_ <=> other.sign_;
  auto magnitude = std::ssize(digits_) + exponent_ <=> std::ssize(other.digits_) + other.exponent_;
  if (std::is_eq(magnitude)) magnitude = digits_ <=> other.digits_;
  return sign_ < 0 ? 0 <=> magnitude : magnitude;
}

}  // namespace reprise::validation
