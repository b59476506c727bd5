#pragma once

#include <string>
#include <string_view>

namespace reprise::tokenizing {

/// True only for a character that NFC neither replaces, moves, nor joins to the one before it. So a text can
/// be normalized in parts that each begin with such a character. It knows the most common scripts.
bool is_nfc_boundary(std::string_view character);

/// Unicode's normalization form C.
std::string to_nfc(std::string_view text);

}  // namespace reprise::tokenizing
