#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "schema/grammar.hpp"

namespace reprise {

/// A lazily built deterministic automaton for a grammar. A state is the set of all parses of the text so far.
/// What a state allows never depends on which others have been built.
class Automaton {
 public:
  using State = uint32_t;
  static constexpr State dead = 0;

  /// Throws an `Error` if the grammar refers to what it does not have.
  explicit Automaton(std::shared_ptr<const Grammar> grammar);

  const std::shared_ptr<const Grammar>& grammar() const { return grammar_; }
  size_t memory_bytes() const { return memory_bytes_; }

  State start() { return state_of({{grammar_->start, no_stack}}); }
  /// The same state as `theirs`, in an automaton of the same grammar.
  State adopt(const Automaton& other, State theirs);
  State next(State state, uint8_t byte) {
    const State known = transitions_[state][byte];
    return known == unknown ? find_next(state, byte) : known;
  }
  State next(State state, std::string_view bytes);

  /// The fewest bytes that complete the text.
  uint64_t distance(State state) const { return states_[state].distance; }
  bool takes_plain_text(State state) const { return states_[state].takes_plain_text; }
  /// Whether the text is nested too deep, or has too many parses, to be followed further.
  bool is_past_limits(State state) const { return states_[state].is_past_limits; }

 private:
  static constexpr State unknown = UINT32_MAX;
  static constexpr uint32_t no_stack = 0;

  /// One parse: a node, and the stack of the nodes that its rules will return to.
  struct Parse {
    uint32_t node = 0;
    uint32_t stack = no_stack;

    auto operator<=>(const Parse&) const = default;
  };

  /// Stacks share their tails, and equal ones have one number. A stack may stand for several, as in a GLR
  /// parser: it is the one that has `top`, or any of `others`. Nested unions would otherwise double the
  /// parses at each level.
  struct Stack {
    Parse top;
    uint32_t others = no_stack;
    /// Of the deepest, and of the nearest to the end.
    uint32_t depth = 0;
    uint64_t distance = 0;
  };

  struct StateInfo {
    /// The parses that a byte can continue, nearest the end first.
    std::vector<Parse> parses;
    uint64_t distance = UINT64_MAX;
    bool takes_plain_text = false;
    bool is_past_limits = false;

    auto operator<=>(const StateInfo&) const = default;
  };

  State find_next(State state, uint8_t byte);
  State state_of(std::vector<Parse> pending);
  void follow_calls(Parse parse, std::vector<Parse>& pending);
  State intern(StateInfo info);
  uint32_t push(Parse top, uint32_t others = no_stack);
  /// Leaves one parse for each node, and one more if it is also reached with no stack.
  void merge_parses(StateInfo& info);
  /// Puts those nearest the end first. Returns whether there were too many, and some were dropped.
  bool keep_nearest(std::vector<Parse>& parses) const;
  void append_tops(uint32_t stack, std::vector<Parse>& tops) const;
  uint64_t distance_of(Parse parse) const {
    return grammar_->nodes[parse.node].distance + stacks_[parse.stack].distance;
  }

  std::shared_ptr<const Grammar> grammar_;
  std::vector<Stack> stacks_{1};
  std::map<std::pair<Parse, uint32_t>, uint32_t> stack_numbers_;
  std::vector<StateInfo> states_;
  std::map<StateInfo, State> state_numbers_;
  std::vector<std::array<State, 256>> transitions_;
  size_t memory_bytes_ = 0;
};

}  // namespace reprise
