#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "schema/chat.hpp"

namespace reprise {

/// A role's name in chat templates and OpenAI's APIs.
constexpr std::string_view role_name(Role role) {
  constexpr std::array names{"system", "user", "assistant", "tool"};
  return names.at(std::to_underlying(role));
}

}  // namespace reprise
