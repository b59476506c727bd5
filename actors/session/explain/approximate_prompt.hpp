#pragma once

#include <string>
#include <string_view>

#include "schema/chat.hpp"
#include "schema/token.hpp"

/// Approximations of a chat template and a tokenizer. Prompts with a common prefix get approximate tokens
/// with a common prefix, and about as many as their real tokens.
namespace reprise {

/// A chat's tools and then its messages, whole.
std::string approximate_render(const Chat& chat);
Tokens approximate_tokens(std::string_view text);

}  // namespace reprise
