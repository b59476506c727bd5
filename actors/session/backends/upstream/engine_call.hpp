#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "actors/text/json_text.hpp"
#include "schema/call.hpp"

namespace reprise {

/// One tool call in an engine's stream. It passes the arguments on as they come, except for the piece that
/// closes them: some engines close a call that was cut, and agents run any call that parses, whatever the
/// finish reason.
class EngineCall {
 public:
  const std::string& name() const { return name_; }
  const std::string& id() const { return id_; }
  /// Whether the arguments have begun, and are so far the start of an object.
  bool is_open() const { return open_bytes_ > 0 && status_ == JsonScanner::Status::open; }
  bool is_closed() const { return status_ == JsonScanner::Status::closed; }

  void add(std::string_view id, std::string_view name, std::string_view arguments);

  // Each gives the next piece of the call, which is the reply's `index`th, if there is one.

  std::optional<ToolCallDelta> take_so_far(uint32_t index);
  /// For a call that the model has finished. Throws an `Error` if it is not valid.
  std::optional<ToolCallDelta> take_rest(uint32_t index);
  /// For a call that was cut. The pieces will not add up to JSON.
  std::optional<ToolCallDelta> take_rest_unclosed(uint32_t index);

 private:
  std::optional<ToolCallDelta> take_until(size_t end, uint32_t index);

  std::string id_;
  std::string name_;
  std::string arguments_;
  JsonScanner scanner_;
  JsonScanner::Status status_ = JsonScanner::Status::open;
  /// The length of the pieces that left the object open.
  size_t open_bytes_ = 0;
  size_t taken_bytes_ = 0;
};

}  // namespace reprise
