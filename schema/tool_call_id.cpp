#include "schema/tool_call_id.hpp"

#include <fmt/format.h>

#include <cctype>
#include <charconv>

namespace reprise {
namespace {

/// The engine's id follows it, with `-` and two hexadecimal digits for each character but letters, digits and
/// `_`.
constexpr std::string_view engine_id_mark = "-e-";

}  // namespace

std::string tool_call_id(std::string own, std::string_view engine_id) {
  if (!engine_id.empty()) own += engine_id_mark;
  for (const unsigned char byte : engine_id) {
    const bool is_plain = std::isalnum(byte) != 0 || byte == '_';
    own += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("-{:02x}", byte);
  }
  return own;
}

std::string engine_call_id(std::string_view id) {
  const size_t mark = id.find(engine_id_mark);
  if (mark == id.npos || !(id.starts_with("call_") || id.starts_with("toolu_"))) return std::string(id);
  std::string decoded;
  for (size_t at = mark + engine_id_mark.size(); at < id.size(); ++at) {
    unsigned char byte = id[at];
    if (byte == '-') {
      const std::string_view digits = id.substr(at + 1, 2);
      if (digits.size() < 2 || std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end())
        return std::string(id);
      at += digits.size();
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

}  // namespace reprise
