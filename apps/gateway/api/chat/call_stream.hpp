#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/gateway/api/custom_input.hpp"
#include "apps/gateway/api/tool_set.hpp"

namespace reprise {

/// A tool call, or the next piece of one, as Chat Completions writes it.
struct CallPiece {
  uint32_t index = 0;
  /// Only in a call's first piece.
  std::string name;
  /// Of a function's arguments, or of a custom tool's input.
  std::string text;
  bool is_custom = false;
};

/// Turns the tool calls of one choice's deltas into the pieces of its chunks.
class CallStream {
 public:
  /// Gives at most one piece for each call, since clients merge pieces only between chunks.
  std::vector<CallPiece> add(const Delta& delta, const ToolAliases& tools);
  /// Whether a custom tool's input was broken off. Unlike JSON, it does not show that by itself.
  bool has_cut_input() const { return has_cut_input_; }

 private:
  struct OpenCall {
    uint32_t index = 0;
    std::optional<CustomInputStream> custom;
    bool has_arguments = false;
  };

  void extend(std::string_view text, std::vector<CallPiece>& pieces) const;
  void close(std::vector<CallPiece>& pieces);

  std::optional<OpenCall> open_;
  bool has_cut_input_ = false;
};

}  // namespace reprise
