#include "actors/session/backends/upstream/engine_call.hpp"

#include <fmt/format.h>

#include "actors/text/chat/call_arguments.hpp"

namespace reprise {

void EngineCall::add(std::string_view id, std::string_view name, std::string_view arguments) {
  if (id_.empty()) id_ = id;
  // A name comes once, with every piece, or in pieces of its own. So it is whole only when arguments follow.
  if (name_.empty() || (arguments_.empty() && name_ != name)) name_ += name;
  if (arguments_.empty()) arguments = without_leading_space(arguments);
  arguments_ += arguments;
  for (const char byte : arguments) {
    if (status_ == JsonScanner::Status::open) status_ = scanner_.push(byte);
  }
  if (status_ == JsonScanner::Status::open) open_bytes_ = arguments_.size();
}

std::optional<ToolCallDelta> EngineCall::take_so_far(uint32_t index) {
  return take_until(open_bytes_, index);
}

std::optional<ToolCallDelta> EngineCall::take_rest(uint32_t index) {
  if (arguments_.empty()) arguments_ = "{}";
  if (name_.empty() || !is_json_object(arguments_)) {
    throw Error::invalid(fmt::format(
        "the model's call of {} has no name, or its arguments are not a JSON object", in_quotes(name_)));
  }
  return take_until(without_trailing_space(arguments_).size(), index);
}

std::optional<ToolCallDelta> EngineCall::take_rest_unclosed(uint32_t index) {
  if (!is_open()) {
    arguments_.resize(arguments_.find_last_not_of("}] \t\r\n") + 1);
    if (arguments_.ends_with('"')) arguments_.pop_back();
    if (arguments_.empty() && taken_bytes_ == 0) arguments_ = unfinished_arguments;
  }
  return take_until(arguments_.size(), index);
}

std::optional<ToolCallDelta> EngineCall::take_until(size_t end, uint32_t index) {
  if (name_.empty() || end <= taken_bytes_) return std::nullopt;
  const size_t start = std::exchange(taken_bytes_, end);
  ToolCallDelta piece{.index = index, .arguments = arguments_.substr(start, end - start)};
  if (start == 0) {
    piece.name = name_;
    piece.engine_id = id_;
  }
  return piece;
}

}  // namespace reprise
