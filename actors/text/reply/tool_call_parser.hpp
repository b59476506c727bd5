#pragma once

#include <string_view>
#include <vector>

#include "actors/text/json_text.hpp"
#include "actors/text/reply/reply_rules.hpp"

namespace reprise {

/// An incremental parser of the text after a tool call's opening marker: one call, or a list of them.
class ToolCallParser {
 public:
  enum class Status { incomplete, complete, malformed };

  explicit ToolCallParser(const ReplyRules& rules) : rules_(&rules) {}

  /// `text` must extend the text of the previous call. With `is_last`, the result is never `incomplete`.
  Status read(std::string_view text, bool is_last);

  /// The part of an incomplete call that has arrived, if it has named a tool.
  std::optional<ToolCall> truncated_call(std::string_view text) const;

  // Valid once `read` has returned `complete`.
  const std::vector<ToolCall>& calls() const { return calls_; }
  size_t length() const { return at_; }

 private:
  enum class Part { name, blank, json, closer };

  Status read_name(std::string_view text);
  Status read_json(std::string_view text);
  Status read_closer(std::string_view text, bool is_last);
  bool take_calls(std::string_view json);
  bool take_call(const Json& call, std::string_view text);
  bool take_call(std::string_view name, std::string_view arguments);

  const ReplyRules* rules_;
  Part part_ = rules_->format.calls == ToolCallFormat::named ? Part::name : Part::blank;
  size_t at_ = 0;
  std::string name_;
  size_t json_start_ = 0;
  JsonScanner scanner_;
  std::vector<ToolCall> calls_;
};

}  // namespace reprise
