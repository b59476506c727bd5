// Renders templates for the Python tests. Each line of input is a JSON job, and gets one line of output.
//
//   {"source": ..., "variables": {...}}                        a bare template
//   {"folder": ..., "messages": [...], "tools": ..., ...}      a model's chat template; "tools" is JSON text
//
// The answer is {"text": ..., "from_request": [[begin, end], ...]}, {"absent": true}, or
// {"error": ..., "at": "load" or "render"}.

#include <iostream>
#include <map>

#include "actors/text/chat/chat_template.hpp"
#include "actors/text/jinja/template.hpp"
#include "schema/util/json.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

constexpr std::chrono::sys_seconds fixed_time{std::chrono::seconds(1'709'251'199)};

std::string text_of(const Json& object, std::string_view key) {
  const auto member = object.find(key);
  return std::string(member ? member->as_string() : "");
}

ChatMessage message_of(const Json& json) {
  static const std::map<std::string_view, Role> roles{
      {"system", Role::system}, {"user", Role::user}, {"assistant", Role::assistant}, {"tool", Role::tool}};
  ChatMessage message{.role = roles.at(text_of(json, "role")),
                      .content = text_of(json, "content"),
                      .name = text_of(json, "name"),
                      .reasoning = text_of(json, "reasoning_content"),
                      .tool_call_id = text_of(json, "tool_call_id")};
  if (const auto calls = json.find("tool_calls")) {
    for (const Json& call : calls->items()) {
      const Json function = call.at("function");
      message.tool_calls.push_back(
          {text_of(call, "id"), text_of(function, "name"), text_of(function, "arguments")});
    }
  }
  return message;
}

Chat chat_of(const Json& job) {
  Chat chat{.tools = text_of(job, "tools"),
            .variables = text_of(job, "variables"),
            .add_generation_prompt = job.at("add_generation_prompt").as_bool(),
            .continue_final_message = job.at("continue_final_message").as_bool()};
  for (const Json& message : job.at("messages").items()) chat.messages.push_back(message_of(message));
  return chat;
}

void write_prompt(JsonWriter& answer, const PromptText& prompt) {
  answer.field("text", prompt.text);
  answer.key("from_request").array([&] {
    for (const ByteRange& range : prompt.from_request) {
      answer.array([&] {
        answer.value(range.begin);
        answer.value(range.end);
      });
    }
  });
}

void run_job(JsonWriter& answer, const Json& job) {
  std::string_view stage = "load";
  try {
    if (const auto source = job.find("source")) {
      const jinja::Template bare(source->as_string());
      stage = "render";
      jinja::Arena arena(fixed_time);
      const jinja::Value variables = arena.from_request(JsonDocument(text_of(job, "variables")));
      write_prompt(answer, bare.render(arena, variables.as_dict()));
    } else if (const auto loaded = ChatTemplate::load(text_of(job, "folder"))) {
      stage = "render";
      write_prompt(answer, loaded->render(chat_of(job), fixed_time));
    } else {
      answer.field("absent", true);
    }
  } catch (const Error& error) {
    ensure(error.remedy() == Remedy::fix_request, "a template's errors are for the sender to fix");
    answer.field("error", error.what());
    answer.field("at", stage);
  }
}

}  // namespace
}  // namespace reprise

int main() try {
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    reprise::JsonWriter answer;
    answer.object([&] { reprise::run_job(answer, reprise::JsonDocument(line).root()); });
    std::cout << answer.text() << '\n' << std::flush;
  }
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
