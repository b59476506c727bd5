#include "apps/gateway/api/api_request.hpp"

#include <algorithm>
#include <set>

#include "apps/gateway/api/request_readers.hpp"
#include "schema/util/sampling_json.hpp"

namespace reprise {
namespace {

bool has_anthropic_block(const Json& message) {
  static const std::set<std::string_view> types{"tool_use", "tool_result", "thinking", "redacted_thinking"};
  const auto content = message.find("content");
  return content && content->is(Json::Type::array) &&
         std::ranges::any_of(content->items(),
                             [](const Json& block) { return types.contains(view_at(block, "type")); });
}

bool is_anthropic(const Json& body) {
  const auto is_present = [&](const char* key) { return body.find(key).has_value(); };
  const auto has_input_schema = [](const Json& tool) { return tool.find("input_schema").has_value(); };
  return std::ranges::any_of(std::array{"system", "stop_sequences", "output_config"}, is_present) ||
         std::ranges::any_of(items_at(body, "tools"), has_input_schema) ||
         std::ranges::any_of(items_at(body, "messages"), has_anthropic_block);
}

/// Reads the fields that are the same in every API, including our extensions.
Call read_shared_fields(const Json& body, const Sampling& defaults) {
  Call call{.cache_salt = text_at(body, "cache_salt"),
            .generation = {.sampling = defaults, .ignore_eos = flag_at(body, "ignore_eos")}};
  read_common_sampling(body, call.generation.sampling);
  if (const auto seed = body.find("seed")) call.generation.sampling.seed = seed->as_bits();
  return call;
}

}  // namespace

ApiRequest read_request(Api api, const Json& body, const ReadOptions& options) {
  ApiRequest request{.api = api,
                     .calls = {read_shared_fields(body, options.defaults)},
                     .user = read_user(body),
                     .stream = flag_at(body, "stream")};
  switch (api) {
    case Api::chat:
      read_chat_request(body, request);
      break;
    case Api::completions:
      read_completions_request(body, request);
      break;
    case Api::responses:
      read_responses_request(body, options, request);
      break;
    case Api::messages:
      read_messages_request(body, options, request);
      break;
  }
  check_limits(request.calls.front());
  return request;
}

Api detect_api(const Json& body) {
  if (body.find("messages")) return is_anthropic(body) ? Api::messages : Api::chat;
  return body.find("input") || !body.find("prompt") ? Api::responses : Api::completions;
}

}  // namespace reprise
