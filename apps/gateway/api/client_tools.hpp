#pragma once

#include <string_view>

namespace reprise {

/// A tool that a provider defines and its client runs, so that requests give no schema for it. The model is
/// offered it as a function.
struct ClientTool {
  /// In the Messages API this is a prefix, which a date follows.
  std::string_view type;
  std::string_view description;
  std::string_view schema;
  /// On Responses, the member of a `TYPE_call` item that has the arguments.
  std::string_view arguments_key;
};

/// Each returns null for an unknown type.
const ClientTool* responses_client_tool(std::string_view type);
const ClientTool* messages_client_tool(std::string_view type);

}  // namespace reprise
