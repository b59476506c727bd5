#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "apps/gateway/api/content.hpp"
#include "apps/gateway/api/tool_set.hpp"
#include "schema/call.hpp"
#include "schema/util/json.hpp"

namespace reprise {

/// OpenAI's Chat Completions, Completions and Responses, and Anthropic's Messages.
enum class Api { chat, completions, responses, messages };

/// Whether a request wants a reply, or only the number of its prompt's tokens.
enum class Purpose { reply, count };

/// What only a request to the Responses API has.
struct ResponsesDetails {
  /// The chat lacks this response's conversation, which belongs after its instructions.
  std::string previous_id;
  bool has_instructions = false;
  bool store = false;
  /// Its reply is a summary of the conversation, to stand for that from now on.
  bool compacts = false;
  /// The fields that a response repeats, as JSON.
  std::vector<std::pair<std::string, std::string>> repeated;
};

/// A request to any of the APIs: the neutral calls in it, and how their reply is to look.
struct ApiRequest {
  Api api = Api::chat;
  /// One for each prompt; a chat has one. Their flows are not filled in.
  std::vector<Call> calls;
  /// For each message of a chat, where it begins in the body, such as `system` or `input[4]`.
  std::vector<std::string> places;
  std::string user;
  bool stream = false;
  bool include_usage = false;
  /// For each call, the text that its choices begin with: its prompt if `echo` is set, else nothing.
  std::vector<std::string> echoes;
  /// The prompt is to be cached, and nothing said.
  bool only_warms = false;
  ToolAliases tools;
  LeftOut left_out;
  ResponsesDetails responses;
};

struct ReadOptions {
  /// They stand in for the sampling fields that the request leaves out, its seed among them.
  Sampling defaults;
  Purpose purpose = Purpose::reply;
  Media media = Media::text_only;
  /// Gives what the model said in the stored response of an id, or null. It may be empty.
  std::function<const ChatMessage*(const std::string&)> find_reply;
};

/// Unknown fields are ignored. Throws an `Error` that names a field that is wrong, or that cannot be
/// honoured.
///
/// One conversation gives one `Chat`, whatever its API and however it is spelt.
ApiRequest read_request(Api api, const Json& body, const ReadOptions& options = {});

/// The API that a body was written for, from its shape alone.
Api guess_api(const Json& body);

}  // namespace reprise
