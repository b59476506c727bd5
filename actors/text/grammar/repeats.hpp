#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/text/grammar/grammar_builder.hpp"

namespace reprise::grammar {

/// A rule that is matched up to so many times, such as a string's characters or an array's items. Large
/// counts go in runs, so a maximum of a million takes a few thousand nodes.
class Repeats {
 public:
  /// `close` follows the last repeat. `is_plain_text` says that `rule` is any one character of a string.
  Repeats(Builder& builder, Node rule, Node close, bool is_plain_text = false)
      : builder_(builder), rule_(rule), close_(close), is_plain_text_(is_plain_text) {}

  /// With no maximum, any number.
  Node at_most(std::optional<uint32_t> most);

 private:
  static constexpr uint32_t run_length = 1024;

  Node any_number();
  Node within_a_run(uint32_t most);
  Node whole_run();
  /// One repeat and then `next`, in a place where `room` of them may still come.
  Node repeat(Node next, uint32_t room);

  Builder& builder_;
  Node rule_;
  Node close_;
  bool is_plain_text_;
  std::optional<Node> any_number_;
  std::optional<Node> whole_run_;
  /// Both by the maximum.
  std::vector<Node> short_{close_};
  std::map<uint32_t, Node> long_;
};

}  // namespace reprise::grammar
