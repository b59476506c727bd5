#pragma once

#include <string_view>
#include <vector>

#include "actors/text/json_text.hpp"
#include "actors/text/reply/reply_rules.hpp"

namespace reprise {

/// Reads what follows a call's opener, as it grows: one call, or a list of them.
class CallReader {
 public:
  enum class Verdict { unfinished, whole, malformed };

  explicit CallReader(const ReplyRules& rules) : rules_(&rules) {}

  /// `text` starts with that of the last time. Once it `is_last`, the verdict is not `unfinished`.
  Verdict read(std::string_view text, bool is_last);

  /// For one that is unfinished: as much as there is of it, if it has named a tool.
  std::optional<ToolCall> cut_call(std::string_view text) const;

  // Once it is whole.
  const std::vector<ToolCall>& calls() const { return calls_; }
  size_t length() const { return at_; }

 private:
  enum class Part { name, blank, json, closer };

  Verdict read_name(std::string_view text);
  Verdict read_json(std::string_view text);
  Verdict read_closer(std::string_view text, bool is_last);
  bool take_calls(std::string_view json);
  bool take_call(const Json& call, std::string_view text);
  bool take_call(std::string_view name, std::string_view arguments);

  const ReplyRules* rules_;
  Part part_ = rules_->format.calls == CallFormat::named ? Part::name : Part::blank;
  size_t at_ = 0;
  std::string name_;
  size_t json_start_ = 0;
  JsonScanner scanner_;
  std::vector<ToolCall> calls_;
};

}  // namespace reprise
