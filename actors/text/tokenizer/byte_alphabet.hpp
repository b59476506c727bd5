#pragma once

#include <optional>
#include <string>
#include <string_view>

/// The two ways in which a vocabulary represents raw bytes as text.
namespace reprise::tokenizing {

/// A byte-level vocabulary has a printable character for each byte, such as `Ġ` for a space.
/// Gives nothing if `spelling` has any other character.
std::optional<std::string> from_byte_alphabet(std::string_view spelling);

/// A byte-fallback vocabulary has a token for each byte, such as `<0x0A>`.
std::optional<char> from_byte_token(std::string_view spelling);
std::string to_byte_token(char byte);

}  // namespace reprise::tokenizing
