#pragma once

#include <optional>
#include <string_view>

#include "schema/explanation.hpp"

/// The usual ways in which a prompt changes although its author means the same.
namespace reprise {

/// A timestamp or an id that two texts spell differently, and where it ends in each.
struct VolatileWord {
  MissCause cause = MissCause::none;
  size_t end_before = 0;
  size_t end_after = 0;
};

/// The texts agree up to `offset`, and differ there.
std::optional<VolatileWord> volatile_word_at(std::string_view before, std::string_view after, size_t offset);

/// How many leading bytes of `after` the two texts would share but for timestamps and ids.
size_t shared_bytes_but_for_volatile_words(std::string_view before, std::string_view after);

/// Whether two `Chat::tools` differ in nothing but the order of the tools, and of the keys inside them.
bool are_the_same_tools(std::string_view before, std::string_view after);

}  // namespace reprise
