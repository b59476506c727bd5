#include "actors/session/backends/upstream/chat_body.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "actors/text/chat/call_arguments.hpp"
#include "actors/text/chat/continuation.hpp"
#include "actors/text/chat/reasoning_effort.hpp"
#include "actors/text/chat/role_name.hpp"
#include "actors/text/json_text.hpp"
#include "actors/text/reply_text.hpp"
#include "schema/error.hpp"
#include "schema/tool_call_id.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

void write_content(JsonWriter& json, const ChatMessage& message) {
  if (message.attachments.empty()) return json.value(message.content);
  json.array([&] {
    size_t written = 0;
    const auto write_text_until = [&](size_t end) {
      std::string_view text = std::string_view(message.content).substr(written, end - written);
      // Drop the newlines that separated the text from an attachment's placeholder.
      if (written > 0 && text.starts_with('\n')) text.remove_prefix(1);
      if (end < message.content.size() && text.ends_with('\n')) text.remove_suffix(1);
      if (text.empty()) return;
      json.object([&] {
        json.field("type", "text");
        json.field("text", text);
      });
    };
    for (const Attachment& attachment : message.attachments) {
      write_text_until(std::clamp<size_t>(attachment.at, written, message.content.size()));
      json.raw(attachment.part);
      written = std::clamp<size_t>(attachment.at + Attachment::mark_bytes, written, message.content.size());
    }
    write_text_until(message.content.size());
  });
}

void write_tool_call(JsonWriter& json, const ToolCall& call) {
  json.field("id", call.id);
  json.field("type", "function");
  json.key("function").object([&] {
    json.field("name", call.name);
    json.field("arguments", call.arguments);
  });
}

void write_chat_message(JsonWriter& json, const ChatMessage& message) {
  json.field("role", role_name(message.role));
  write_content(json.key("content"), message);
  if (!message.name.empty()) json.field("name", message.name);
  if (!message.tool_call_id.empty()) json.field("tool_call_id", message.tool_call_id);
  // vLLM reads `reasoning`; SGLang and llama-server read `reasoning_content`.
  for (const char* key : {"reasoning", "reasoning_content"}) {
    if (!message.reasoning.empty()) json.field(key, message.reasoning);
  }
  if (message.tool_calls.empty()) return;
  json.key("tool_calls").array([&] {
    for (const ToolCall& call : message.tool_calls) json.object([&] { write_tool_call(json, call); });
  });
}

void write_tool_choice(JsonWriter& json, const Generation& generation) {
  const ToolChoice& choice = generation.tool_choice;
  if (!generation.parallel_tool_calls) json.field("parallel_tool_calls", false);
  if (choice.mode == ToolChoice::Mode::automatic) return;
  if (choice.name.empty())
    return json.field("tool_choice", choice.mode == ToolChoice::Mode::none ? "none" : "required");
  json.key("tool_choice").object([&] {
    json.field("type", "function");
    json.key("function").object([&] { json.field("name", choice.name); });
  });
}

void write_chat(JsonWriter& json, const Chat& chat, const Generation& generation) {
  json.key("messages").array([&] {
    for (const ChatMessage& message : chat.messages) json.object([&] { write_chat_message(json, message); });
  });
  if (!chat.add_generation_prompt || chat.continue_final_message) json.field("add_generation_prompt", false);
  if (chat.continue_final_message) {
    check_continuation(chat);
    json.field("continue_final_message", true);
  }
  if (chat.tools.empty()) return;
  json.key("tools").raw(chat.tools);
  write_tool_choice(json, generation);
}

void write_sampling(JsonWriter& json, const Sampling& sampling) {
  json.field("temperature", double{sampling.temperature});
  json.field("top_p", double{sampling.top_p});
  json.field("seed", sampling.seed % std::numeric_limits<int32_t>::max());
  if (sampling.top_k > 0) json.field("top_k", sampling.top_k);
  const Sampling plain;
  for (const auto& [key, field] :
       {std::pair("min_p", &Sampling::min_p), std::pair("repetition_penalty", &Sampling::repetition_penalty),
        std::pair("frequency_penalty", &Sampling::frequency_penalty),
        std::pair("presence_penalty", &Sampling::presence_penalty)}) {
    if (sampling.*field != plain.*field) json.field(key, double{sampling.*field});
  }
  if (sampling.logit_bias.empty()) return;
  json.key("logit_bias").object([&] {
    for (const LogitBias& bias : sampling.logit_bias)
      json.field(std::to_string(bias.token), double{bias.bias});
  });
}

void write_generation(JsonWriter& json, const Generation& generation) {
  const auto write_list = [&](const char* key, const auto& items) {
    if (!items.empty())
      json.key(key).array([&] { std::ranges::for_each(items, [&](const auto& item) { json.value(item); }); });
  };
  if (generation.choices > 1) json.field("n", generation.choices);
  write_list("stop", generation.stop);
  write_list("stop_token_ids", generation.stop_tokens);
  if (generation.ignore_eos) json.field("ignore_eos", true);
  if (generation.response_schema.empty()) return;
  json.key("response_format").object([&] {
    json.field("type", "json_schema");
    json.key("json_schema").object([&] {
      json.field("name", "reply");
      json.key("schema").raw(generation.response_schema);
    });
  });
}

}  // namespace

std::string chat_body(const Call& call, std::string_view model) {
  if (call.generation.sampling.top_logprobs)
    throw Error::invalid("from an upstream engine, only Chat Completions and Completions give logprobs",
                         "logprobs");
  JsonWriter json;
  json.object([&] {
    json.field("model", model);
    if (const auto* chat = std::get_if<Chat>(&call.prompt)) {
      write_chat(json, *chat, call.generation);
    } else if (const auto* text = std::get_if<std::string>(&call.prompt)) {
      json.field("prompt", *text);
    } else {
      json.key("prompt").array([&] {
        for (const Token token : std::get<Tokens>(call.prompt)) json.value(token);
      });
    }
    if (!call.forwarding.fields) write_sampling(json, call.generation.sampling);
    write_generation(json, call.generation);
    json.field("stream", true);
    json.key("stream_options").raw(R"({"include_usage":true})");
  });
  std::string body = json.take();
  body.pop_back();
  return body;
}

std::string constraint_fields(const Generation& generation) {
  std::string fields;
  if (generation.min_tokens > 0) fields += fmt::format(R"(,"min_tokens":{})", generation.min_tokens);
  if (!generation.response_grammar) return fields;
  const auto& [syntax, definition] = *generation.response_grammar;
  JsonWriter json;
  json.object([&] {
    if (syntax == TextGrammar::Syntax::choice) {
      json.key("choice").raw(JsonDocument(definition, "the grammar's choices").root().dump());
    } else {
      json.field(syntax == TextGrammar::Syntax::regex ? "regex" : "grammar", definition);
    }
  });
  return fields + R"(,"structured_outputs":)" + json.text();
}

std::string template_fields(const std::string& variables, std::string_view budget_field) {
  if (variables.empty()) return {};
  std::string fields = R"(,"chat_template_kwargs":)" + variables;
  const JsonDocument document(variables);
  if (const auto effort = document.root().find(reasoning_variable::effort))
    fields += R"(,"reasoning_effort":)" + effort->dump();
  if (const auto budget = document.root().find(reasoning_variable::budget); budget && !budget_field.empty())
    fields += fmt::format(R"(,"{}":{})", budget_field, budget->dump());
  return fields;
}

std::optional<std::string> repaired_arguments(std::string_view arguments) {
  if (is_json_object(arguments)) return std::nullopt;
  return arguments.find_first_not_of(json_white_space) == arguments.npos ? "{}"
                                                                         : wrap_invalid_arguments(arguments);
}

std::string only_tool(const Json& tools, std::string_view name) {
  JsonWriter json;
  json.array([&] {
    for (const Json& tool : tools.items()) {
      const auto its_name = tool.find("function").value_or(tool).find("name");
      if (its_name && its_name->as_string() == name) json.raw(tool.dump());
    }
  });
  return json.take();
}

void adapt_to_engines(Call& call, const EngineFeatures& features) {
  auto* chat = std::get_if<Chat>(&call.prompt);
  if (chat == nullptr) return;
  // Later system messages stay in place. Moving them to the top would break the cached prefix with each new
  // one.
  for (ChatMessage& message : chat->messages | std::views::drop(1)) {
    if (message.role == Role::system && !features.accepts_later_system_messages) message.role = Role::user;
  }
  if (call.forwarding.is_passthrough) return;

  const auto restore = [](std::string& id) { id = repair_utf8(engine_call_id(id)); };
  for (ChatMessage& message : chat->messages) {
    if (!message.tool_call_id.empty()) restore(message.tool_call_id);
    for (ToolCall& made : message.tool_calls) {
      restore(made.id);
      if (auto repaired = repaired_arguments(made.arguments)) made.arguments = *std::move(repaired);
    }
  }
  if (std::string& name = call.generation.tool_choice.name; !name.empty() && !features.takes_named_tool) {
    chat->tools = only_tool(JsonDocument(chat->tools, "tools").root(), std::exchange(name, {}));
    call.generation.parallel_tool_calls = false;
  }
}

}  // namespace reprise
