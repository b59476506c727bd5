#include "actors/text/chat/chat_template.hpp"

#include "actors/text/chat/continuation.hpp"
#include "actors/text/chat/message_values.hpp"
#include "actors/text/chat/reasoning_effort.hpp"
#include "actors/text/chat/template_files.hpp"
#include "schema/limits.hpp"

namespace reprise {

namespace {

/// Parses a field of the request that is JSON text, and names it in any error.
jinja::Value parse_field(jinja::Arena& arena, std::string_view text, const std::string& name,
                         Json::Type type) {
  try {
    const JsonDocument document(text);
    if (!document.root().is(type))
      throw document.root().wrong_type(type == Json::Type::array ? "an array" : "an object");
    return arena.from_request(document);
  } catch (const Error& error) {
    throw Error::invalid(error.what(), name).within(name);
  }
}

void add_request_variables(jinja::Arena& arena, std::string_view text, jinja::Dict& variables) {
  const std::string field = "chat_template_kwargs";
  const jinja::Value given = parse_field(arena, text, field, Json::Type::object);
  for (const auto& [key, value] : given.as_dict().members()) {
    const std::string_view name = key.as_text().bytes();
    if (name == "messages" || name == "tools" || name == "add_generation_prompt" ||
        std::ranges::contains(special_token_names, name)) {
      throw Error::invalid(field + " cannot set " + in_quotes(name), field);
    }
    variables.set(arena, key, value);
  }
}

jinja::Dict& copy_without(jinja::Arena& arena, const jinja::Dict& original, std::string_view unwanted) {
  jinja::Dict& copy = arena.new_dict();
  for (const auto& [key, value] : original.members()) {
    if (key.as_text().bytes() != unwanted) copy.set(arena, key, value);
  }
  return copy;
}

/// Drops a tool's `strict`, which only affects constrained decoding. Clients differ in sending it, so in the
/// prompt it would cause prefix cache misses.
jinja::Value shown_tool(jinja::Arena& arena, const jinja::Value& tool,
                        const TemplateCapabilities& capabilities) {
  const jinja::Value* function = tool.dict() != nullptr ? tool.dict()->find("function") : nullptr;
  if (function == nullptr || function->dict() == nullptr) return tool;
  const bool needs_description =
      capabilities.requires_tool_descriptions && function->dict()->find("description") == nullptr;
  if (!needs_description && function->dict()->find("strict") == nullptr) return tool;
  jinja::Dict& members = copy_without(arena, *function->dict(), "strict");
  if (needs_description) members.set(arena, "description", jinja::Text());
  const jinja::Value plain(&members, jinja::TextOrigin::request);
  jinja::Dict& copy = arena.new_dict();
  for (const auto& [key, value] : tool.dict()->members())
    copy.set(arena, key, &value == function ? plain : value);
  return {&copy, jinja::TextOrigin::request};
}

jinja::List template_tools(jinja::Arena& arena, std::string_view text,
                           const TemplateCapabilities& capabilities) {
  jinja::List shown;
  if (text.empty()) return shown;
  const jinja::Value given = parse_field(arena, text, "tools", Json::Type::array);
  for (const jinja::Value& tool : given.get_if<jinja::List>()->items)
    arena.append(shown, shown_tool(arena, tool, capabilities));
  return shown;
}

size_t expected_prompt_bytes(const Chat& chat) {
  constexpr size_t bytes_around_message = 64;
  size_t bytes = 2 * chat.tools.size();
  for (const ChatMessage& message : chat.messages) {
    bytes += message.content.size() + message.reasoning.size() + bytes_around_message;
    for (const ToolCall& call : message.tool_calls) bytes += call.arguments.size() + 2 * bytes_around_message;
  }
  return bytes;
}

PromptText render_chat(const TemplateFiles& files, const TemplateCapabilities& without_tools,
                       const TemplateCapabilities& with_tools, const Chat& chat, WallTime now, size_t steps) {
  jinja::Arena arena(now, steps);
  const jinja::List offered = template_tools(arena, chat.tools, with_tools);
  const auto tools = offered.items;
  const TemplateCapabilities& capabilities = tools.empty() ? without_tools : with_tools;

  jinja::Dict& variables = arena.new_dict();
  variables.set(arena, "messages", message_values(arena, chat.messages, tools, capabilities));
  variables.set(arena, "tools",
                !tools.empty() && capabilities.supports_tools
                    ? jinja::Value(offered, jinja::TextOrigin::request)
                    : jinja::None{});
  variables.set(arena, "documents", jinja::None{});
  variables.set(arena, "add_generation_prompt", chat.add_generation_prompt);
  for (const auto& [name, token] : files.special_tokens) variables.set(arena, name, jinja::Text(token));
  if (!chat.variables.empty()) add_request_variables(arena, chat.variables, variables);

  try {
    return (tools.empty() ? files.without_tools : files.with_tools)
        .render(arena, variables, expected_prompt_bytes(chat));
  } catch (const Error& error) {
    throw Error::invalid(error.what(), "messages").within("the model's chat template refuses this chat");
  }
}

}  // namespace

struct ChatTemplate::Loaded {
  TemplateFiles files;
  TemplateCapabilities without_tools;
  TemplateCapabilities with_tools;
};

std::optional<ChatTemplate> ChatTemplate::load(const std::filesystem::path& folder) {
  const auto files = read_template_files(folder);
  return files ? std::optional(ChatTemplate(*files)) : std::nullopt;
}

ChatTemplate ChatTemplate::from_source(std::string_view source) {
  const jinja::Template parsed(source);
  return ChatTemplate(TemplateFiles{parsed, parsed});
}

ChatTemplate::ChatTemplate(const TemplateFiles& files) {
  const ProbeRenderer render_probe = [&](const Chat& chat, const TemplateCapabilities& capabilities) {
    return render_chat(files, capabilities, capabilities, chat, WallTime{}, limits::template_trial_steps)
        .text;
  };
  loaded_ = std::make_shared<const Loaded>(files, probe_capabilities(render_probe, false),
                                           probe_capabilities(render_probe, true));
}

ChatTemplate ChatTemplate::without_inlining() const {
  ChatTemplate plain = *this;
  plain.loaded_ = std::make_shared<const Loaded>(loaded_->files);
  return plain;
}

PromptText ChatTemplate::render(const Chat& chat, WallTime now, size_t steps) const {
  if (!chat.continue_final_message) return render_whole(chat, now, steps);
  PromptText marked = render_whole(with_end_mark(chat), now, steps);
  return cut_at_end_mark(std::move(marked), chat.messages.back().content);
}

PromptText ChatTemplate::render_whole(const Chat& chat, WallTime now, size_t steps) const try {
  return render_chat(loaded_->files, loaded_->without_tools, loaded_->with_tools, chat, now, steps);
} catch (const Error& refusal) {
  std::optional<std::string> variables = with_fallback_effort(chat.variables, refusal);
  if (!variables) throw;
  Chat fallback = chat;
  fallback.variables = *std::move(variables);
  return render_whole(fallback, now, steps);
}

}  // namespace reprise
