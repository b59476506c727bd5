#include "actors/text/grammar/json_numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace reprise::grammar {
namespace {

/// The number 0.`digits` * 10^`scale`. Its digits neither start nor end with 0.
struct Decimal {
  explicit Decimal(long double number) {
    // A bound is either an integer of up to 64 bits, or a double, whose shortest text stands for it.
    const bool is_exact = number == std::trunc(number) && number < 0x1p64L;
    digits = is_exact ? fmt::to_string(static_cast<uint64_t>(number))
                      : fmt::to_string(static_cast<double>(number));
    if (const size_t mark = digits.find('e'); mark != std::string::npos) {
      scale = std::stoi(digits.substr(mark + 1));
      digits.resize(mark);
    }
    scale += static_cast<int>(std::min(digits.find('.'), digits.size()));
    std::erase(digits, '.');
    const size_t zeros = digits.find_first_not_of('0');
    scale -= static_cast<int>(zeros);
    digits = digits.substr(zeros, digits.find_last_not_of('0') + 1 - zeros);
  }

  std::string digits;
  int scale = 0;
};

}  // namespace

Node JsonNumbers::integer(NumberRange range) {
  return number({std::ceil(range.least), std::floor(range.most)}, false);
}

Node JsonNumbers::number(NumberRange range, bool has_fraction) {
  const auto [known, is_new] = numbers_.try_emplace({range, has_fraction});
  if (!is_new) return known->second;
  const auto magnitude = [&](long double least, long double most) {
    least = std::max(least, has_fraction ? 0.0L : 1.0L);
    return builder_.either({plain(least, most, has_fraction), scientific(least, most, has_fraction)});
  };
  const Node start = builder_.either(
      {magnitude(range.least, range.most), builder_.text("-", magnitude(-range.most, -range.least))});
  if (range.least <= 0 && range.most >= 0) {
    const Node nought = zero(has_fraction);
    builder_.add_jump(start, range.least < 0 ? builder_.optional_text("-", nought) : nought);
  }
  return known->second = start;
}

Node JsonNumbers::zero(bool has_fraction) {
  constexpr int highest_power = 99;
  const Node rest = has_fraction ? builder_.either({end, exponent(-highest_power, highest_power)}) : end;
  return builder_.text("0", digits({"", "", 0, has_fraction, rest}));
}

std::vector<JsonNumbers::Band> JsonNumbers::bands(long double least, long double most) {
  if (most <= 0 || least > most || std::isinf(least)) return {};
  std::vector<Band> found;
  Band between{-any_scale, any_scale};
  if (least > 0) {
    const Decimal low(least);
    found.push_back({low.scale, low.scale, low.digits});
    between.least_scale = low.scale + 1;
  }
  if (std::isfinite(most)) {
    const Decimal high(most);
    if (found.empty() || found.back().most_scale != high.scale) found.push_back({high.scale, high.scale});
    found.back().most_digits = high.digits;
    between.most_scale = high.scale - 1;
  }
  if (between.least_scale <= between.most_scale) found.push_back(between);
  return found;
}

Node JsonNumbers::plain(long double least, long double most, bool has_fraction) {
  const Node start = builder_.node();
  for (const Band& band : bands(least, most)) {
    const bool has_one_scale = band.least_scale == band.most_scale;
    builder_.add_jump(start, has_one_scale ? significand(band, band.least_scale, has_fraction, end)
                                           : any_digits_in(band, has_fraction));
  }
  return start;
}

Node JsonNumbers::any_digits_in(const Band& band, bool has_fraction) {
  const Node start = builder_.node();
  if (band.most_scale > 0) {
    const Node fraction = digits({.whole = 0, .has_fraction = has_fraction});
    builder_.add_bytes(start, '1', '9',
                       run_of('9', std::max(band.least_scale - 1, 0), band.most_scale - 1, fraction));
  }
  if (band.least_scale <= 0) {
    const Node fraction = digits({.least = "1", .whole = -1, .has_fraction = true});
    builder_.add_jump(
        start, builder_.text("0.", run_of('0', std::max(-band.most_scale, 0), -band.least_scale, fraction)));
  }
  return start;
}

Node JsonNumbers::scientific(long double least, long double most, bool has_fraction) {
  const auto [known, is_new] = scientific_.try_emplace({least, most, has_fraction});
  if (!is_new) return known->second;
  const Node start = known->second = builder_.node();
  // Which exponents are in range depends on where the first digit stands, so each place has its own nodes.
  // These are the places from 0.01 to 100.
  constexpr int least_scale = -1;
  constexpr int most_scale = 3;
  using Double = std::numeric_limits<double>;
  for (const Band& band : bands(std::max<long double>(least, Double::denorm_min()),
                                std::min<long double>(most, Double::max()))) {
    for (int scale = has_fraction ? least_scale : 1; scale <= most_scale; ++scale) {
      const int least_power = std::max(band.least_scale - scale, has_fraction ? -any_scale : 0);
      if (least_power > band.most_scale - scale) continue;
      builder_.add_jump(
          start, significand(band, scale, has_fraction, exponent(least_power, band.most_scale - scale)));
    }
  }
  // With no bound on its size, the first digit may stand anywhere.
  if (least <= (has_fraction ? 0 : 1) && std::isinf(most) && most > 0) {
    constexpr int highest_power = 99;
    builder_.add_call(start, plain(least, most, has_fraction),
                      exponent(has_fraction ? -highest_power : 0, highest_power));
  }
  return start;
}

Node JsonNumbers::significand(const Band& band, int scale, bool has_fraction, Node next) {
  const Node start =
      digits({band.least_digits, band.most_digits, scale > 0 ? scale : -1, has_fraction, next});
  return scale > 0 ? start : builder_.text("0." + std::string(-scale, '0'), start);
}

/// Among digits of one scale, the order of their values is that of their texts.
Node JsonNumbers::digits(const Digits& rest) {
  const auto [known, is_new] = digits_.try_emplace(rest);
  if (!is_new) return known->second;
  const Node start = known->second = builder_.node();
  if (rest.whole <= 0 && rest.least.empty()) builder_.add_jump(start, rest.next);
  if (rest.whole == 0 && !rest.has_fraction) return start;
  const Node at_digit = rest.whole == 0 ? builder_.node() : start;
  if (rest.whole == 0) builder_.add_bytes(start, '.', '.', at_digit);

  const auto head = [](const std::string& bound) { return bound.empty() ? '0' : bound.front(); };
  const auto tail = [](const std::string& bound) { return bound.empty() ? bound : bound.substr(1); };
  const char lowest = head(rest.least);
  const char highest = rest.most ? head(*rest.most) : '9';
  const auto after = [&](char digit) {
    return digits({digit == lowest ? tail(rest.least) : "",
                   digit == highest ? rest.most.transform(tail) : std::nullopt, std::max(rest.whole - 1, -1),
                   rest.has_fraction, rest.next});
  };
  for (char first = lowest; first <= highest;) {
    char last = first;
    while (last < highest && after(static_cast<char>(last + 1)) == after(first)) ++last;
    builder_.add_bytes(at_digit, first, last, after(first));
    first = static_cast<char>(last + 1);
  }
  return start;
}

Node JsonNumbers::exponent(int least, int most) {
  const auto [known, is_new] = exponents_.try_emplace({least, most});
  if (!is_new) return known->second;
  // Printers pad it with zeros.
  const auto padded = [&](int low, int high) {
    const Node power = plain(std::max(low, 1), high, false);
    if (low <= 0 && high >= 0) builder_.add_bytes(power, '0', '0', end);
    return run_of('0', 0, 2, power);
  };
  const Node sign = builder_.optional_text("+", padded(least, most));
  builder_.add_bytes(sign, '-', '-', padded(-most, -least));
  const Node start = builder_.text("e", sign);
  builder_.add_bytes(start, 'E', 'E', sign);
  return known->second = start;
}

Node JsonNumbers::run_of(char highest, int least, int most, Node next) {
  Node start = builder_.either({next});
  if (most > any_scale / 2) {
    builder_.add_bytes(start, '0', highest, start);
    most = least;
  }
  for (int count = most; count-- > 0;) {
    start = builder_.bytes('0', highest, start);
    if (count >= least) builder_.add_jump(start, next);
  }
  return start;
}

}  // namespace reprise::grammar
