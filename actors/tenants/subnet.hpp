#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace reprise {

/// A range of IP addresses. An IPv4 address is the same as its mapped form, `::ffff:a.b.c.d`, which is how a
/// socket that listens on `::` sees it.
class Subnet {
 public:
  /// Reads a numeric address, alone or with `/bits`.
  static std::optional<Subnet> parse(std::string_view text);

  /// False if `address` is not numeric.
  bool contains(std::string_view address) const;

 private:
  std::array<uint8_t, 16> bytes_{};
  unsigned prefix_bits_ = 128;
};

}  // namespace reprise
