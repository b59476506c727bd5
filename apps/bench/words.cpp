#include "apps/bench/words.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace reprise::bench {
namespace {

constexpr auto common_words = std::to_array<std::string_view>(
    {"about", "after", "back",  "base",  "block", "book",  "box",   "case",  "city",  "color", "count",
     "day",   "down",  "each",  "end",   "event", "field", "form",  "free",  "group", "hand",  "head",
     "high",  "home",  "house", "image", "index", "item",  "key",   "left",  "level", "life",  "light",
     "link",  "long",  "main",  "map",   "model", "night", "note",  "order", "page",  "part",  "place",
     "point", "power", "right", "room",  "side",  "size",  "state", "step",  "table", "text",  "top",
     "tree",  "under", "view",  "water", "way",   "word",  "work",  "world", "year"});

}  // namespace

Words::Words() : words_(common_words) {
  std::ranges::shuffle(words_, std::mt19937(std::random_device()()));
}

std::string Words::render(std::span<const Token> tokens) const {
  std::string text;
  for (const Token token : tokens) (text += text.empty() ? "" : " ") += words_.at(token);
  return text;
}

std::string Words::all() const {
  return fmt::to_string(fmt::join(words_, " "));
}

std::string Words::draw(std::mt19937_64& random, size_t count) {
  std::string text;
  for (; count > 0; --count)
    (text += text.empty() ? "" : " ") += common_words.at(random() % common_words.size());
  return text;
}

}  // namespace reprise::bench
