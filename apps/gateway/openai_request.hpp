#pragma once

#include <string>
#include <vector>

#include "schema/call.hpp"
#include "schema/json.hpp"

namespace reprise {

enum class Endpoint { chat, completions };

/// A request to one of OpenAI's APIs: the neutral calls in it, and how their reply is to look.
struct OpenAiRequest {
  Endpoint endpoint = Endpoint::chat;
  /// One for each prompt. Their flows are not filled in.
  std::vector<Call> calls;
  std::string user;
  bool stream = false;
  bool include_usage = false;
  /// For each call, the text that its choices begin with: its prompt if `echo` is set, else nothing.
  std::vector<std::string> echoes;
};

/// `defaults` stand in for the sampling fields that the request leaves out, its seed among them. Unknown
/// fields are ignored. Throws an `Error` that names a field that is wrong, or that cannot be honoured.
OpenAiRequest parse_openai_request(Endpoint endpoint, const Json& body, const Sampling& defaults);

}  // namespace reprise
