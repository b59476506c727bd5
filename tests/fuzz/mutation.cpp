#include "tests/fuzz/mutation.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

namespace reprise::fuzz {
namespace {

constexpr auto edge_values = std::to_array<std::string_view>({
    "null",
    "true",
    "false",
    "0",
    "1",
    "-1",
    "0.5",
    "1e-320",
    "1e308",
    "-1e308",
    "65536",
    "2147483648",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    R"("")",
    R"(" ")",
    R"("\u0000")",
    R"("é🙂\n")",
    R"("#")",
    R"("<|im_end|>")",
    "[]",
    "{}",
    "[null]",
    "[[]]",
    "[{}]",
    R"([""])",
});

struct Span {
  size_t begin = 0;
  size_t size = 0;
};

/// Where the string that opens at `begin` ends.
size_t end_of_string(std::string_view text, size_t begin) {
  size_t next = begin + 1;
  while (next < text.size() && text[next] != text[begin]) next += text[next] == '\\' ? 2 : 1;
  return std::min(next + 1, text.size());
}

std::vector<Span> values_in(std::string_view text) {
  constexpr std::string_view separators = " \t\r\n\"'[]{}(),:=|";
  std::vector<Span> values;
  std::vector<size_t> open;
  for (size_t begin = 0, end = 1; begin < text.size(); begin = end++) {
    const char first = text[begin];
    if (std::string_view("[{(").contains(first)) {
      open.push_back(begin);
    } else if (std::string_view("]})").contains(first) && !open.empty()) {
      values.push_back({open.back(), end - open.back()});
      open.pop_back();
    } else if (first == '"' || first == '\'') {
      end = end_of_string(text, begin);
      values.push_back({begin, end - begin});
    } else if (!separators.contains(first)) {
      end = std::min(text.find_first_of(separators, begin), text.size());
      values.push_back({begin, end - begin});
    }
  }
  return values;
}

}  // namespace

std::string mutate_values(std::string text, std::mt19937& random) {
  const std::vector<Span> values = values_in(text);
  if (values.empty()) return text;
  const auto any_of = [&](const auto& options) { return options[random() % options.size()]; };
  const Span place = any_of(values);
  const Span other = any_of(values);
  const std::string old = text.substr(place.begin, place.size);
  const std::string edge(any_of(edge_values));
  const std::array replacements{edge, edge, text.substr(other.begin, other.size), old + ", " + old,
                                "[" + old + "]"};
  return text.replace(place.begin, place.size, any_of(replacements));
}

std::string mutate_bytes(std::string bytes, std::mt19937& random) {
  if (bytes.empty()) return bytes;
  const size_t begin = random() % bytes.size();
  const size_t size = std::min<size_t>(1 + random() % 8, bytes.size() - begin);
  const std::string old = bytes.substr(begin, size);
  const std::array replacements{std::string(size, '\0'), std::string(size, '\xff'),
                                static_cast<char>(random()) + old.substr(1), old + old, std::string()};
  return bytes.replace(begin, size, replacements[random() % replacements.size()]);
}

}  // namespace reprise::fuzz
