#include "actors/worker/grammar/character_run.hpp"

#include <algorithm>

namespace reprise {
namespace {

using States = std::vector<Automaton::State>;

/// With fewer characters than an alphabet, a walk leaves nearly all of the trie out anyway.
constexpr size_t fewest_run_groups = 24;
/// The states that the search for a run may expand.
constexpr size_t run_search_states = 512;

/// The characters of `bytes` bytes whose first two bytes are in these ranges.
struct WideGroup {
  uint8_t first_lead;
  uint8_t last_lead;
  size_t bytes;
  uint8_t first_second = 0x80;
  uint8_t last_second = 0xBF;
};

/// Well-formed UTF-8. The leads of Unicode's spaces and line breaks stand alone, as patterns treat them
/// apart.
constexpr auto wide_groups = std::to_array<WideGroup>({{0xC2, 0xC2, 2},
                                                       {0xC3, 0xDF, 2},
                                                       {0xE0, 0xE0, 3, 0xA0},
                                                       {0xE1, 0xE1, 3},
                                                       {0xE2, 0xE2, 3},
                                                       {0xE3, 0xE3, 3},
                                                       {0xE4, 0xEC, 3},
                                                       {0xED, 0xED, 3, 0x80, 0x9F},
                                                       {0xEE, 0xEE, 3},
                                                       {0xEF, 0xEF, 3},
                                                       {0xF0, 0xF0, 4, 0x90},
                                                       {0xF1, 0xF3, 4},
                                                       {0xF4, 0xF4, 4, 0x80, 0x8F}});

/// An ASCII character's group is its code, and the wide groups take the codes of control characters.
constexpr size_t first_ascii_group = ' ';
constexpr size_t unmatched_group = wide_groups.size();
constexpr size_t group_count = CharacterGroups().size();

bool is_continuation(uint8_t byte) {
  return (byte & 0xC0) == 0x80;
}

size_t leading_group(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead >= first_ascii_group && lead < group_count) return lead;
  const auto found = std::ranges::find_if(wide_groups, [&](const WideGroup& group) {
    if (lead < group.first_lead || lead > group.last_lead || text.size() < group.bytes) return false;
    const auto second = static_cast<uint8_t>(text[1]);
    return second >= group.first_second && second <= group.last_second &&
           std::ranges::all_of(text.substr(1, group.bytes - 1), is_continuation);
  });
  return found - wide_groups.begin();
}

void sort_uniquely(States& states) {
  std::ranges::sort(states);
  states.erase(std::ranges::unique(states).begin(), states.end());
}

States after_bytes(Automaton& automaton, const States& from, int first, int last) {
  States reached;
  for (const Automaton::State state : from) {
    for (int byte = first; byte <= last; ++byte) {
      const Automaton::State next = automaton.next(state, static_cast<uint8_t>(byte));
      if (reached.empty() || reached.back() != next) reached.push_back(next);
    }
  }
  sort_uniquely(reached);
  return reached;
}

/// Where one character of `groups` leads, from any of the states. Sorted, so `dead` is first if it is there.
States after_character(Automaton& automaton, const States& from, const CharacterGroups& groups) {
  States reached;
  for (const Automaton::State state : from) {
    for (size_t group = first_ascii_group; group < group_count; ++group) {
      if (!groups[group]) continue;
      const Automaton::State next = automaton.next(state, static_cast<uint8_t>(group));
      if (reached.empty() || reached.back() != next) reached.push_back(next);
    }
  }
  // By how many bytes they still lack, so that the groups share the work on those.
  std::array<States, 3> lacking;
  for (size_t group = 0; group < wide_groups.size(); ++group) {
    if (!groups[group]) continue;
    const WideGroup& wide = wide_groups[group];
    const States led = after_bytes(automaton, from, wide.first_lead, wide.last_lead);
    std::ranges::copy(after_bytes(automaton, led, wide.first_second, wide.last_second),
                      std::back_inserter(lacking[wide.bytes - 2]));
  }
  for (size_t count = lacking.size() - 1; count > 0; --count) {
    sort_uniquely(lacking[count]);
    std::ranges::copy(after_bytes(automaton, lacking[count], 0x80, 0xBF),
                      std::back_inserter(lacking[count - 1]));
  }
  std::ranges::copy(lacking[0], std::back_inserter(reached));
  sort_uniquely(reached);
  return reached;
}

/// The live state to which the most ASCII characters lead, or `dead` if few lead anywhere.
Automaton::State usual_successor(Automaton& automaton, Automaton::State state) {
  States live;
  for (size_t group = first_ascii_group; group < group_count; ++group) {
    const Automaton::State next = automaton.next(state, static_cast<uint8_t>(group));
    if (next != Automaton::dead) live.push_back(next);
  }
  if (live.size() < fewest_run_groups) return Automaton::dead;
  // Ties go to the first character, since the numbers of states depend on what is cached.
  States candidates = live;
  candidates.erase(std::ranges::unique(candidates).begin(), candidates.end());
  return *std::ranges::max_element(candidates, {},
                                   [&](Automaton::State next) { return std::ranges::count(live, next); });
}

/// Those of `groups` whose characters lead from `state` to states that satisfy `is_wanted`.
CharacterGroups leading_to(Automaton& automaton, Automaton::State state, CharacterGroups groups,
                           const auto& is_wanted) {
  for (size_t group = 0; group < group_count; ++group) {
    if (!groups[group]) continue;
    groups[group] = group >= first_ascii_group
                        ? is_wanted(automaton.next(state, static_cast<uint8_t>(group)))
                        : std::ranges::all_of(
                              after_character(automaton, {state}, CharacterGroups().set(group)), is_wanted);
  }
  return groups;
}

CharacterRun measure_run(Automaton& automaton, Automaton::State state, const CharacterGroups& groups) {
  CharacterRun run;
  run.allowed.groups = groups;
  size_t& length = run.allowed.characters;
  States level{state};
  for (size_t expanded = 1; length < Grammar::plain_characters && expanded <= run_search_states;) {
    States next = after_character(automaton, level, groups);
    if (next.front() == Automaton::dead) {
      run.is_longest = next.size() == 1;
      break;
    }
    length = next == level ? Grammar::plain_characters : length + 1;
    expanded += next.size();
    level = std::move(next);
  }
  return run;
}

}  // namespace

TextSummary::TextSummary(std::string_view bytes) {
  for (; !bytes.empty(); ++characters) {
    const size_t group = leading_group(bytes);
    groups.set(group);
    bytes.remove_prefix(group < unmatched_group ? wide_groups[group].bytes : 1);
  }
}

void TextSummary::merge(const TextSummary& other) {
  groups |= other.groups;
  characters = std::max(characters, other.characters);
}

const TextSummary& plain_text() {
  static const TextSummary summary = [] {
    TextSummary plain;
    plain.characters = Grammar::plain_characters;
    plain.groups.set().reset('"').reset('\\');
    for (size_t group = unmatched_group; group < first_ascii_group; ++group) plain.groups.reset(group);
    return plain;
  }();
  return summary;
}

std::optional<CharacterRun> find_run(Automaton& automaton, Automaton::State state) {
  const Automaton::State second = usual_successor(automaton, state);
  if (second == Automaton::dead) return std::nullopt;
  const CharacterGroups taken = leading_to(automaton, state, plain_text().groups,
                                           [](Automaton::State next) { return next != Automaton::dead; });
  const CharacterRun wide = measure_run(automaton, state, taken);
  if (wide.is_longest || wide.allowed.characters == Grammar::plain_characters) return wide;

  // Some characters end the run, as `@` does in an address. Those that the next state treats alike may not.
  const Automaton::State third = usual_successor(automaton, second);
  const CharacterGroups usual =
      leading_to(automaton, second, taken, [&](Automaton::State next) { return next == third; });
  if (third == Automaton::dead || usual == taken || usual.count() < fewest_run_groups) return wide;
  return measure_run(automaton, state, usual);
}

}  // namespace reprise
