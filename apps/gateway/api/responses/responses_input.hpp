#pragma once

#include <optional>
#include <set>
#include <string>

#include "apps/gateway/api/chat_builder.hpp"

namespace reprise {

/// Converts the Responses API's input items to chat messages, merging a reply's reasoning, text and calls
/// into one. An item of unknown type becomes a note to the model.
class ResponsesInput {
 public:
  /// Both must outlive it.
  ResponsesInput(ChatBuilder& chat, const ReadOptions& options) : chat_(chat), options_(options) {}

  void read(const Json& item, size_t index);

  /// From the last `configuration_update` that set one.
  const std::optional<Json>& text_format() const { return text_format_; }

 private:
  void read_message(const Json& item);
  void read_agent_message(const Json& item);
  void read_reasoning(const Json& item);
  void read_function_call(const Json& item);
  void read_custom_call(const Json& item);
  void read_output(const Json& item);
  void read_found_tools(const Json& item);
  void read_additional_tools(const Json& item);
  void read_update(const Json& item);
  void read_compaction(const Json& item);
  void read_compaction_trigger(const Json& item);
  void read_reference(const Json& item);
  void read_reminder(const Json& item);
  void read_other(const Json& item);

  void add_text(std::string_view text);
  void add_call(const Json& item, std::string name, std::string arguments);
  ChatMessage* open_reply();
  ChatMessage& reply();

  ChatBuilder& chat_;
  const ReadOptions& options_;
  std::string place_;
  std::optional<Json> text_format_;
  /// The stored items already inserted. Several references may name the same text.
  std::set<std::string> referred_;
};

}  // namespace reprise
