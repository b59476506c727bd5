#include "schema/util/byte_size.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "schema/error.hpp"

namespace reprise {
namespace {

constexpr std::string_view size_prefixes = "KMGTPE";

std::optional<double> bytes_in_unit(std::string_view written) {
  std::string unit;
  for (const unsigned char letter : written) {
    if (letter != ' ') unit += static_cast<char>(std::toupper(letter));
  }
  if (unit == "B") return 1;
  const size_t place = unit.empty() ? std::string_view::npos : size_prefixes.find(unit.front());
  if (place == std::string_view::npos) return std::nullopt;
  const std::string_view rest = std::string_view(unit).substr(1);
  if (rest != "B" && rest != "IB" && rest != "I" && !rest.empty()) return std::nullopt;
  return std::pow(rest == "B" ? 1000 : 1024, place + 1);
}

}  // namespace

uint64_t parse_byte_size(std::string_view text) {
  constexpr double max_bytes = 0x1p50;
  double number = 0;
  const std::string_view amount = text.substr(std::min(text.find_first_not_of(' '), text.size()));
  if (amount == "0") return 0;
  const auto [end, failure] = std::from_chars(amount.begin(), amount.end(), number, std::chars_format::fixed);
  const std::optional<double> unit = bytes_in_unit({end, amount.end()});
  if (failure != std::errc() || !unit || !(number >= 0)) {
    throw Error::invalid(
        fmt::format("is {}; write a number and a unit, such as 512MiB or 20GB", in_quotes(text)));
  }
  if (number * *unit > max_bytes)
    throw Error::invalid(fmt::format("is {}; it must be at most 1024TiB", in_quotes(text)));
  return static_cast<uint64_t>(number * *unit);
}

std::string format_byte_size(uint64_t bytes) {
  auto number = static_cast<double>(bytes);
  size_t place = 0;
  // What would round to four digits takes the next unit.
  for (; number >= 999.5; ++place) number /= 1024;
  return place == 0 ? fmt::format("{} B", bytes)
                    : fmt::format("{:.3g} {}iB", number, size_prefixes[place - 1]);
}

}  // namespace reprise
