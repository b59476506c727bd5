#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <random>
#include <span>
#include <string>

#include "apps/workload/load_generator.hpp"

namespace reprise::bench {

inline constexpr auto common_words = std::to_array<std::string_view>(
    {"about", "after", "back",  "base",  "block", "book",  "box",   "case",  "city",  "color", "count",
     "day",   "down",  "each",  "end",   "event", "field", "form",  "free",  "group", "hand",  "head",
     "high",  "home",  "house", "image", "index", "item",  "key",   "left",  "level", "life",  "light",
     "link",  "long",  "main",  "map",   "model", "night", "note",  "order", "page",  "part",  "place",
     "point", "power", "right", "room",  "side",  "size",  "state", "step",  "table", "text",  "top",
     "tree",  "under", "view",  "water", "way",   "word",  "work",  "world", "year"});

/// Renders a workload's tokens as words that common tokenizers keep whole.
class Words {
 public:
  /// Shuffles the words, so that no server has an earlier run's text in its cache.
  Words() : words_(common_words) { std::ranges::shuffle(words_, std::mt19937(std::random_device()())); }

  std::string render(std::span<const Token> tokens) const {
    std::string text;
    for (const Token token : tokens) (text += text.empty() ? "" : " ") += words_.at(token);
    return text;
  }

  /// Every word once.
  std::string all() const { return fmt::to_string(fmt::join(words_, " ")); }
  /// Text that depends on `random` alone.
  static std::string draw(std::mt19937_64& random, size_t count) {
    std::string text;
    for (; count > 0; --count)
      (text += text.empty() ? "" : " ") += common_words.at(random() % common_words.size());
    return text;
  }

 private:
  std::array<std::string_view, workload::Request::vocab_size> words_;
};

}  // namespace reprise::bench
