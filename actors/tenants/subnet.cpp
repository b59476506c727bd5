#include "actors/tenants/subnet.hpp"

#include <arpa/inet.h>

#include <charconv>
#include <string>

namespace reprise {

std::optional<Subnet> Subnet::parse(std::string_view text) {
  constexpr unsigned mapping_bits = 96;
  const size_t slash = text.find('/');
  const bool is_v4 = !text.contains(':');
  const std::string address = (is_v4 ? "::ffff:" : "") + std::string(text.substr(0, slash));
  Subnet subnet;
  if (is_v4 && !text.contains('.')) return std::nullopt;
  if (inet_pton(AF_INET6, address.c_str(), subnet.bytes_.data()) != 1) return std::nullopt;
  if (slash == std::string_view::npos) return subnet;

  const std::string_view digits = text.substr(slash + 1);
  uint8_t bits = 0;
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), bits);
  subnet.prefix_bits_ = bits + (is_v4 ? mapping_bits : 0);
  if (failure != std::errc() || end != digits.end() || subnet.prefix_bits_ > 128) return std::nullopt;
  return subnet;
}

bool Subnet::contains(std::string_view address) const {
  const std::optional<Subnet> other = parse(address.substr(0, address.find('%')));  // Without its interface.
  if (!other) return false;
  for (unsigned bit = 0; bit < prefix_bits_; ++bit) {
    if (((bytes_.at(bit / 8) ^ other->bytes_.at(bit / 8)) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

}  // namespace reprise
