#pragma once

#include <functional>
#include <string>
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

/// The fields that only a Responses request has.
struct ResponsesDetails {
  /// The response whose conversation must be inserted after the instructions.
  std::string previous_id;
  bool has_instructions = false;
  bool store = false;
  /// The reply is to be a summary that replaces the conversation.
  bool compacts = false;
  /// The fields that the response echoes, as JSON.
  std::vector<std::pair<std::string, std::string>> echoed_fields;
};

/// A parsed request to any API: its API-neutral calls, and the options that shape the reply.
struct ApiRequest {
  Api api = Api::chat;
  /// One for each prompt; a chat has one. Their flows are not filled in.
  std::vector<Call> calls;
  /// For each message of a chat, where it begins in the body, such as `system` or `input[4]`.
  std::vector<std::string> places;
  std::string user;
  /// The name that a reply must give its model, or empty for the served model's own.
  std::string reply_model;
  bool stream = false;
  bool include_usage = false;
  /// For each call, the text that its choices begin with: its prompt if `echo` is set, else nothing.
  std::vector<std::string> echoes;
  /// The request only warms the prefix cache, and its reply is empty.
  bool is_cache_warmup = false;
  ToolAliases tools;
  LeftOut left_out;
  ResponsesDetails responses;
};

struct ReadOptions {
  /// The values of the sampling fields that the request omits, including the seed.
  Sampling defaults;
  Purpose purpose = Purpose::reply;
  Media media = Media::text_only;
  /// Returns the assistant message of a stored response, or null. The function may be unset.
  std::function<const ChatMessage*(const std::string&)> find_reply;
};

/// Unknown fields are ignored. Throws an `Error` that names a field that is wrong, or that cannot be
/// honoured.
///
/// One conversation gives one `Chat`, whatever its API and however it is spelt.
ApiRequest read_request(Api api, const Json& body, const ReadOptions& options = {});

/// Detects a body's API from its shape.
Api detect_api(const Json& body);

}  // namespace reprise
