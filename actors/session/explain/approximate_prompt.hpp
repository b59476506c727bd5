#pragma once

#include <string>
#include <string_view>

#include "schema/chat.hpp"
#include "schema/token.hpp"

/// Stand-ins for a template and a tokenizer. Prompts that begin alike have sketches that do, and of much the
/// same length as their tokens.
namespace reprise {

/// A chat's tools and then its messages, whole.
std::string approximate_render(const Chat& chat);
Tokens approximate_tokens(std::string_view text);

}  // namespace reprise
