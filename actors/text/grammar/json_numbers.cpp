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

NodeId JsonNumbers::integer(NumberRange range, bool is_plain) {
  return number({std::ceil(range.min), std::floor(range.max)}, is_plain ? no_point : 0);
}

NodeId JsonNumbers::number(NumberRange range, int decimals) {
  const auto [known, is_new] = numbers_.try_emplace({range, decimals});
  if (!is_new) return known->second;
  const auto magnitude = [&](long double min, long double max) {
    min = std::max(min, decimals == any_scale ? 0.0L : 1.0L);
    if (decimals == no_point) return plain(min, max, decimals);
    return builder_.either({plain(min, max, decimals), scientific(min, max, decimals)});
  };
  const NodeId start = builder_.either(
      {magnitude(range.min, range.max), builder_.text("-", magnitude(-range.max, -range.min))});
  if (range.min <= 0 && range.max >= 0) {
    const NodeId zero_node = zero(decimals);
    builder_.add_jump(start, range.min < 0 ? builder_.optional_text("-", zero_node) : zero_node);
  }
  return known->second = start;
}

NodeId JsonNumbers::zero(int decimals) {
  if (decimals == no_point) return builder_.text("0", end);
  return builder_.text(
      "0", digits({"", "", 0, decimals, builder_.either({end, exponent(-any_scale, any_scale)})}));
}

std::vector<JsonNumbers::Band> JsonNumbers::bands(long double min, long double max) {
  if (max <= 0 || min > max || std::isinf(min)) return {};
  std::vector<Band> found;
  Band between{-any_scale, any_scale};
  if (min > 0) {
    const Decimal low(min);
    found.push_back({low.scale, low.scale, low.digits});
    between.min_scale = low.scale + 1;
  }
  if (std::isfinite(max)) {
    const Decimal high(max);
    if (found.empty() || found.back().max_scale != high.scale) found.push_back({high.scale, high.scale});
    found.back().max_digits = high.digits;
    between.max_scale = high.scale - 1;
  }
  if (between.min_scale <= between.max_scale) found.push_back(between);
  return found;
}

NodeId JsonNumbers::plain(long double min, long double max, int decimals) {
  const NodeId start = builder_.node();
  for (const Band& band : bands(min, max)) {
    const bool has_one_scale = band.min_scale == band.max_scale;
    builder_.add_jump(start, has_one_scale ? significand(band, band.min_scale, decimals, end)
                                           : any_digits_in(band, decimals));
  }
  return start;
}

NodeId JsonNumbers::any_digits_in(const Band& band, int decimals) {
  const NodeId start = builder_.node();
  if (band.max_scale > 0) {
    const NodeId fraction = digits({.whole = 0, .decimals = decimals});
    builder_.add_bytes(start, '1', '9',
                       run_of('9', std::max(band.min_scale - 1, 0), band.max_scale - 1, fraction));
  }
  if (band.min_scale <= 0) {
    const NodeId fraction = digits({.min = "1", .whole = -1, .decimals = any_scale});
    builder_.add_jump(
        start, builder_.text("0.", run_of('0', std::max(-band.max_scale, 0), -band.min_scale, fraction)));
  }
  return start;
}

NodeId JsonNumbers::scientific(long double min, long double max, int decimals) {
  const auto [known, is_new] = scientific_.try_emplace({min, max, decimals});
  if (!is_new) return known->second;
  const NodeId start = known->second = builder_.node();
  const bool is_real = decimals == any_scale;
  // Which exponents are in range depends on where the first digit stands, so each place has its own nodes.
  // These are the places from 0.01 to 100.
  constexpr int min_scale = -1;
  constexpr int max_scale = 3;
  // Clients read a number with an exponent as a double, so a larger one would reach them as infinity.
  using Double = std::numeric_limits<double>;
  for (const Band& band : bands(min, std::min<long double>(max, Double::max()))) {
    for (int scale = is_real ? min_scale : 1; scale <= max_scale; ++scale) {
      builder_.add_jump(start, is_real ? significand(band, scale, decimals,
                                                     exponent(band.min_scale - scale, band.max_scale - scale))
                                       : integer_scientific(band, scale));
    }
  }
  // With no bound on its size, the first digit may stand in any place up to 10^20.
  if (min <= (is_real ? 0 : 1) && std::isinf(max) && max > 0) {
    builder_.add_call(start, plain(min, 1e20L, decimals),
                      exponent(is_real ? -any_scale : 0, Double::max_exponent10 - 20));
  }
  return start;
}

/// An integer in scientific notation. The exponent must cover the decimals, which are allowed only after a
/// single leading digit, as printers write them.
NodeId JsonNumbers::integer_scientific(const Band& band, int scale) {
  const int max_decimals = scale == 1 ? 9 : 0;
  const int min_power = std::max(band.min_scale - scale, 0);
  const int max_power = band.max_scale - scale;
  const NodeId start = builder_.node();
  for (int power = min_power; power <= std::min(max_power, std::max(min_power, max_decimals)); ++power)
    builder_.add_jump(start, significand(band, scale, power, exponent(power, max_power)));
  return start;
}

NodeId JsonNumbers::significand(const Band& band, int scale, int decimals, NodeId next) {
  const NodeId start = digits({band.min_digits, band.max_digits, scale > 0 ? scale : -1, decimals, next});
  return scale > 0 ? start : builder_.text("0." + std::string(-scale, '0'), start);
}

/// Among digits of one scale, the order of their values is that of their texts.
NodeId JsonNumbers::digits(const Digits& rest) {
  const auto [known, is_new] = digits_.try_emplace(rest);
  if (!is_new) return known->second;
  const NodeId start = known->second = builder_.node();
  if (rest.whole <= 0 && rest.min.empty()) builder_.add_jump(start, rest.next);
  if (rest.whole == 0 && rest.decimals == no_point) return start;
  const NodeId at_digit = rest.whole == 0 ? builder_.node() : start;
  if (rest.whole == 0) builder_.add_bytes(start, '.', '.', at_digit);

  const auto head = [](const std::string& text) { return text.empty() ? '0' : text.front(); };
  const auto tail = [](const std::string& text) { return text.empty() ? text : text.substr(1); };
  const char lowest = head(rest.min);
  const char bound = rest.max ? head(*rest.max) : '9';
  const bool is_decimal = rest.whole <= 0;
  const char highest = is_decimal && rest.decimals == 0 ? '0' : bound;
  const int decimals = rest.decimals - (is_decimal && rest.decimals > 0 && rest.decimals < any_scale ? 1 : 0);
  const auto after = [&](char digit) {
    return digits({digit == lowest ? tail(rest.min) : "",
                   digit == bound ? rest.max.transform(tail) : std::nullopt, std::max(rest.whole - 1, -1),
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

NodeId JsonNumbers::exponent(int min, int max) {
  const auto [known, is_new] = exponents_.try_emplace({min, max});
  if (!is_new) return known->second;
  // Printers pad it with zeros.
  const auto padded = [&](int low, int high) {
    const NodeId power = plain(std::max(low, 1), high, no_point);
    if (low <= 0 && high >= 0) builder_.add_bytes(power, '0', '0', end);
    return run_of('0', 0, 2, power);
  };
  const NodeId sign = builder_.optional_text("+", padded(min, max));
  builder_.add_bytes(sign, '-', '-', padded(-max, -min));
  const NodeId start = builder_.text("e", sign);
  builder_.add_bytes(start, 'E', 'E', sign);
  return known->second = start;
}

NodeId JsonNumbers::run_of(char highest, int min, int max, NodeId next) {
  NodeId start = builder_.either({next});
  if (max > any_scale / 2) {
    builder_.add_bytes(start, '0', highest, start);
    max = min;
  }
  for (int count = max; count-- > 0;) {
    start = builder_.bytes('0', highest, start);
    if (count >= min) builder_.add_jump(start, next);
  }
  return start;
}

std::optional<NodeId> JsonNumbers::multiples(uint64_t step, NumberRange range) {
  constexpr int max_listed = 1024;
  constexpr uint64_t max_step = 256;
  const long double first = std::ceil(range.min / step);
  const long double last = std::floor(range.max / step);
  std::vector<std::pair<std::string, NodeId>> texts;
  if (last - first < max_listed && std::abs(first) < INT32_MAX && std::abs(last) < INT32_MAX) {
    for (auto factor = static_cast<int64_t>(first); factor <= static_cast<int64_t>(last); ++factor)
      texts.emplace_back(std::to_string(factor * static_cast<int64_t>(step)), end);
    return builder_.one_of(texts);
  }
  // A remainder cannot tell a number's size, so the only bound may be on its sign.
  const auto is_a_sign = [](long double bound) { return std::isinf(bound) || std::abs(bound) <= 1; };
  if (step > max_step || !is_a_sign(first) || !is_a_sign(last) || first == -1 || last == 1)
    return std::nullopt;
  const NodeId positive = positive_multiples(static_cast<uint32_t>(step));
  if (first <= 0 && last >= 0) texts.emplace_back("0", end);
  if (first < 0) texts.emplace_back("-", positive);
  if (last > 0) texts.emplace_back("", positive);
  return builder_.one_of(texts);
}

/// There is a node for each remainder of the digits so far.
NodeId JsonNumbers::positive_multiples(uint32_t step) {
  std::vector<NodeId> remainders(step);
  std::ranges::generate(remainders, [&] { return builder_.node(); });
  builder_.add_jump(remainders[0], end);
  const NodeId start = builder_.node();
  for (uint32_t digit = 0; digit < 10; ++digit) {
    const uint8_t byte = '0' + digit;
    if (digit > 0) builder_.add_bytes(start, byte, byte, remainders[digit % step]);
    for (uint32_t remainder = 0; remainder < step; ++remainder)
      builder_.add_bytes(remainders[remainder], byte, byte, remainders[(10 * remainder + digit) % step]);
  }
  return start;
}

}  // namespace reprise::grammar
