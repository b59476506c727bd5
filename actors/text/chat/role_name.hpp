#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "schema/chat.hpp"

namespace reprise {

/// As templates and OpenAI's APIs spell it.
constexpr std::string_view role_name(Role role) {
  constexpr std::array names{"system", "user", "assistant", "tool"};
  return names.at(std::to_underlying(role));
}

}  // namespace reprise
