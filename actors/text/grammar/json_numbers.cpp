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
  return number({std::ceil(range.least), std::floor(range.most)}, 0);
}

Node JsonNumbers::number(NumberRange range, int decimals) {
  const auto [known, is_new] = numbers_.try_emplace({range, decimals});
  if (!is_new) return known->second;
  const auto magnitude = [&](long double least, long double most) {
    least = std::max(least, decimals == any_scale ? 0.0L : 1.0L);
    return builder_.either({plain(least, most, decimals), scientific(least, most, decimals)});
  };
  const Node start = builder_.either(
      {magnitude(range.least, range.most), builder_.text("-", magnitude(-range.most, -range.least))});
  if (range.least <= 0 && range.most >= 0) {
    const Node nought = zero(decimals);
    builder_.add_jump(start, range.least < 0 ? builder_.optional_text("-", nought) : nought);
  }
  return known->second = start;
}

Node JsonNumbers::zero(int decimals) {
  return builder_.text(
      "0", digits({"", "", 0, decimals, builder_.either({end, exponent(-any_scale, any_scale)})}));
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

Node JsonNumbers::plain(long double least, long double most, int decimals) {
  const Node start = builder_.node();
  for (const Band& band : bands(least, most)) {
    const bool has_one_scale = band.least_scale == band.most_scale;
    builder_.add_jump(start, has_one_scale ? significand(band, band.least_scale, decimals, end)
                                           : any_digits_in(band, decimals));
  }
  return start;
}

Node JsonNumbers::any_digits_in(const Band& band, int decimals) {
  const Node start = builder_.node();
  if (band.most_scale > 0) {
    const Node fraction = digits({.whole = 0, .decimals = decimals});
    builder_.add_bytes(start, '1', '9',
                       run_of('9', std::max(band.least_scale - 1, 0), band.most_scale - 1, fraction));
  }
  if (band.least_scale <= 0) {
    const Node fraction = digits({.least = "1", .whole = -1, .decimals = any_scale});
    builder_.add_jump(
        start, builder_.text("0.", run_of('0', std::max(-band.most_scale, 0), -band.least_scale, fraction)));
  }
  return start;
}

Node JsonNumbers::scientific(long double least, long double most, int decimals) {
  const auto [known, is_new] = scientific_.try_emplace({least, most, decimals});
  if (!is_new) return known->second;
  const Node start = known->second = builder_.node();
  const bool is_real = decimals == any_scale;
  // Which exponents are in range depends on where the first digit stands, so each place has its own nodes.
  // These are the places from 0.01 to 100.
  constexpr int least_scale = -1;
  constexpr int most_scale = 3;
  for (const Band& band : bands(least, most)) {
    for (int scale = is_real ? least_scale : 1; scale <= most_scale; ++scale) {
      builder_.add_jump(start, is_real
                                   ? significand(band, scale, decimals,
                                                 exponent(band.least_scale - scale, band.most_scale - scale))
                                   : whole_scientific(band, scale));
    }
  }
  // With no bound on its size, the first digit may stand anywhere.
  if (least <= (is_real ? 0 : 1) && std::isinf(most) && most > 0)
    builder_.add_call(start, plain(least, most, decimals), exponent(is_real ? -any_scale : 0, any_scale));
  return start;
}

/// The exponent must make up for the decimals, which are followed only after one digit, as printers write
/// them.
Node JsonNumbers::whole_scientific(const Band& band, int scale) {
  const int most_decimals = scale == 1 ? 9 : 0;
  const int least_power = std::max(band.least_scale - scale, 0);
  const int most_power = band.most_scale - scale;
  const Node start = builder_.node();
  for (int power = least_power; power <= std::min(most_power, std::max(least_power, most_decimals)); ++power)
    builder_.add_jump(start, significand(band, scale, power, exponent(power, most_power)));
  return start;
}

Node JsonNumbers::significand(const Band& band, int scale, int decimals, Node next) {
  const Node start = digits({band.least_digits, band.most_digits, scale > 0 ? scale : -1, decimals, next});
  return scale > 0 ? start : builder_.text("0." + std::string(-scale, '0'), start);
}

/// Among digits of one scale, the order of their values is that of their texts.
Node JsonNumbers::digits(const Digits& rest) {
  const auto [known, is_new] = digits_.try_emplace(rest);
  if (!is_new) return known->second;
  const Node start = known->second = builder_.node();
  if (rest.whole <= 0 && rest.least.empty()) builder_.add_jump(start, rest.next);
  if (rest.whole == 0 && rest.decimals == no_point) return start;
  const Node at_digit = rest.whole == 0 ? builder_.node() : start;
  if (rest.whole == 0) builder_.add_bytes(start, '.', '.', at_digit);

  const auto head = [](const std::string& text) { return text.empty() ? '0' : text.front(); };
  const auto tail = [](const std::string& text) { return text.empty() ? text : text.substr(1); };
  const char lowest = head(rest.least);
  const char bound = rest.most ? head(*rest.most) : '9';
  const bool is_decimal = rest.whole <= 0;
  const char highest = is_decimal && rest.decimals == 0 ? '0' : bound;
  const int decimals = rest.decimals - (is_decimal && rest.decimals > 0 && rest.decimals < any_scale ? 1 : 0);
  const auto after = [&](char digit) {
    return digits({digit == lowest ? tail(rest.least) : "",
                   digit == bound ? rest.most.transform(tail) : std::nullopt, std::max(rest.whole - 1, -1),
                   decimals, rest.next});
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
    const Node power = plain(std::max(low, 1), high, no_point);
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
