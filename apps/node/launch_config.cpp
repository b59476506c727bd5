#include "apps/node/launch_config.hpp"

#include <fmt/format.h>

#include "schema/error.hpp"

namespace reprise {

// The secret is last, since it alone may hold a zero byte.
std::string LaunchConfig::encode() const {
  return fmt::format("{1}{0}{2}{0}{3}", '\0', file.string(), text, secret);
}

LaunchConfig LaunchConfig::decode(std::string_view bytes) {
  const auto take_field = [&] {
    const size_t end = bytes.find('\0');
    if (end == std::string_view::npos)
      throw Error::invalid("the file `-` is for `reprise up`; name a cluster file");
    std::string field(bytes.substr(0, end));
    bytes.remove_prefix(end + 1);
    return field;
  };
  return {.file = take_field(), .text = take_field(), .secret = std::string(bytes)};
}

}  // namespace reprise
