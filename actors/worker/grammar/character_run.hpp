#pragma once

#include <bitset>

#include "actors/worker/grammar/automaton.hpp"

namespace reprise {

/// A set of groups of characters. Each printable ASCII character is a group, and so is each of a few ranges
/// of the rest of Unicode. One more group, which no run has, stands for control characters and broken UTF-8.
using CharacterGroups = std::bitset<128>;

/// The groups of the characters in a text, and how many characters it has.
struct TextSummary {
  CharacterGroups groups;
  size_t characters = 0;

  TextSummary() = default;
  explicit TextSummary(std::string_view bytes);
  /// Takes the groups of both, and the larger count.
  void merge(const TextSummary& other);
};

/// Of all plain text, as `Grammar::Node` has it.
const TextSummary& plain_text();

/// Says that a state allows every text that fits a summary. A mask can then allow all
/// such tokens at once, which in a string or a pattern is most of the vocabulary.
struct CharacterRun {
  /// Of at most `Grammar::plain_characters` characters.
  TextSummary allowed;
  /// Whether the state allows no longer text from those groups.
  bool is_longest = false;

  /// Whether it decides each of the texts that `summary` was merged from.
  bool decides(const TextSummary& summary) const {
    return (is_longest || summary.characters <= allowed.characters) &&
           (summary.groups & ~allowed.groups).none();
  }
};

/// Nothing if the state takes so few characters that to try the tokens is quick.
std::optional<CharacterRun> find_run(Automaton& automaton, Automaton::State state);

}  // namespace reprise
