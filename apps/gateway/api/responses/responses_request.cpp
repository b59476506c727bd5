#include <map>

#include "apps/gateway/api/chat_builder.hpp"
#include "apps/gateway/api/request_readers.hpp"
#include "apps/gateway/api/responses/responses_readers.hpp"

namespace reprise {
namespace {

void read_responses_generation(const Json& body, ToolSet& tools, Generation& generation) {
  if (const auto tokens = body.find("max_output_tokens")) generation.max_tokens = tokens->as_uint32(1);
  generation.stop = read_stops(body.find("stop"));
  if (const auto choice = body.find("tool_choice"))
    generation.tool_choice = read_responses_choice(*choice, tools);
  if (const auto flag = body.find("parallel_tool_calls")) generation.parallel_tool_calls = flag->as_bool();
  if (const auto format = body.find("text").and_then([](const Json& text) { return text.find("format"); }))
    generation.response_schema = read_response_schema(*format);
}

void refuse_hosted_features(const Json& body) {
  refuse_unsupported(
      body, {{"background", "false"}, {"conversation"}, {"moderation"}, {"prompt"}, {"top_logprobs", "0"}});
  if (const auto options = body.find("prompt_cache_options"))
    refuse_unsupported(*options, {{"prewarm", "false"}});
  for (const Json& extra : items_at(body, "include")) {
    if (extra.as_string() == "message.output_text.logprobs")
      throw extra.invalid("asks for logprobs, which only Chat Completions and Completions give");
  }
}

void read_echoed_fields(const Json& body, ResponsesDetails& details) {
  static const std::map<std::string, std::string> absent_values{{"instructions", "null"},
                                                                {"max_output_tokens", "null"},
                                                                {"metadata", "{}"},
                                                                {"parallel_tool_calls", "true"},
                                                                {"previous_response_id", "null"},
                                                                {"prompt_cache_key", "null"},
                                                                {"temperature", "null"},
                                                                {"text", R"({"format":{"type":"text"}})"},
                                                                {"tool_choice", R"("auto")"},
                                                                {"top_p", "null"}};
  for (const auto& [key, absent] : absent_values)
    details.echoed_fields.emplace_back(key, body.find(key).transform(&Json::dump).value_or(absent));
}

}  // namespace

void read_responses_request(const Json& body, const ReadOptions& options, ApiRequest& request) {
  refuse_hosted_features(body);
  ResponsesDetails& details = request.responses;
  details.previous_id = text_at(body, "previous_response_id");
  details.store = body.find("store").transform(&Json::as_bool).value_or(true);

  ChatBuilder chat(options.media, request);
  chat.leave_out(body, {{"context_management", "[]"}, {"truncation", R"("disabled")"}});
  if (const auto reasoning = body.find("reasoning")) chat.set_effort(reasoning->find("effort"));
  details.echoed_fields.emplace_back("tools", read_responses_tools(items_at(body, "tools"), chat));
  if (std::string instructions = text_at(body, "instructions"); !instructions.empty())
    chat.add({.role = Role::system, .content = std::move(instructions)}, "instructions");
  details.has_instructions = !chat.messages.empty();

  std::optional<Json> updated_format;
  const auto input = details.previous_id.empty() ? body.at("input") : body.find("input");
  if (input && input->is(Json::Type::string)) {
    chat.add({.role = Role::user, .content = std::string(input->as_string())}, "input");
  } else if (input) {
    if (!input->is(Json::Type::array)) throw input->wrong_type("a string or an array of items");
    updated_format = read_responses_input(*input, options, chat);
  }
  if (chat.messages.empty() && details.previous_id.empty()) throw input->invalid("must not be empty");

  Generation& generation = request.calls.front().generation;
  read_responses_generation(body, chat.tools, generation);
  if (updated_format) generation.response_schema = read_response_schema(*updated_format);
  if (details.compacts) {
    generation.tool_choice = {ToolChoice::Mode::none};
    generation.response_schema.clear();
  }
  read_echoed_fields(body, details);
  std::move(chat).finish(body);
}

}  // namespace reprise
