#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/text/grammar/grammar_builder.hpp"

namespace reprise::grammar {

/// Builds bounded repetitions of a rule, such as a string's characters or an array's items. Large counts are
/// built from runs of `run_length`, so a maximum of a million takes a few thousand nodes.
class Repeats {
 public:
  /// `close` follows the last repeat. `is_plain_text` says that `rule` is any one character of a string.
  Repeats(GrammarBuilder& builder, NodeId rule, NodeId close, bool is_plain_text = false)
      : builder_(builder), rule_(rule), close_(close), is_plain_text_(is_plain_text) {}

  /// Up to `max` repeats, or any number if there is no `max`.
  NodeId at_most(std::optional<uint32_t> max);

 private:
  static constexpr uint32_t run_length = 1024;

  NodeId any_number();
  NodeId within_a_run(uint32_t max);
  NodeId whole_run();
  /// One repeat and then `next`, at a position where `room` repeats are still allowed.
  NodeId repeat(NodeId next, uint32_t room);

  GrammarBuilder& builder_;
  NodeId rule_;
  NodeId close_;
  bool is_plain_text_;
  std::optional<NodeId> any_number_;
  std::optional<NodeId> whole_run_;
  /// Both are indexed by the maximum count.
  std::vector<NodeId> short_{close_};
  std::map<uint32_t, NodeId> long_;
};

}  // namespace reprise::grammar
