#pragma once

#include <random>
#include <string>

namespace reprise::fuzz {

/// Changes one number, string or bracketed group, so that JSON, TOML and Jinja mostly stay well formed.
std::string mutate_values(std::string text, std::mt19937& random);

/// Changes, removes or repeats a few bytes.
std::string mutate_bytes(std::string bytes, std::mt19937& random);

}  // namespace reprise::fuzz
