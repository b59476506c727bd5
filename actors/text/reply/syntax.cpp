#include "actors/text/reply/syntax.hpp"

namespace reprise {
namespace {

using grammar::Notation;
using grammar::Spacing;

/// Arguments as a series of elements, whose values are plain text or JSON.
constexpr Notation elements(grammar::Quoting keys, std::string_view before_value, const Notation& value,
                            std::string_view between, std::string_view close) {
  return {.spacing = Spacing::none,
          .keys = keys,
          .object_open = "",
          .colon = before_value,
          .after_member = between,
          .comma = "",
          .object_close = close,
          .inner = &value};
}

constexpr Notation qwen_value{
    .strings = {"", "\n</parameter>"}, .has_python_literals = true, .inner = &grammar::template_json};
constexpr Notation qwen_arguments = elements({"<parameter=", ">"}, "\n", qwen_value, "\n", "</function>");

constexpr Notation glm_value{.strings = {"", "</arg_value>"}, .inner = &grammar::template_json};
constexpr grammar::Quoting glm_keys{"<arg_key>", "</arg_key>"};
constexpr Notation glm45_arguments = elements(glm_keys, "\n<arg_value>", glm_value, "\n", "</tool_call>");
constexpr Notation glm47_arguments = elements(glm_keys, "<arg_value>", glm_value, "", "</tool_call>");

constexpr Notation gemma_arguments{.spacing = Spacing::none,
                                   .strings = {R"(<|"|>)", R"(<|"|>)"},
                                   .keys = {"", ":"},
                                   .colon = "",
                                   .has_python_literals = true,
                                   .sorts_keys = true};

}  // namespace

std::span<const CallSyntax> call_syntaxes() {
  static const std::vector<CallSyntax> syntaxes{
      {.name = "qwen_xml",
       .signature = "<tool_call><function=probe_call>",
       .opener = "<tool_call>",
       .implicit_opener = "<function=",
       .headers = {"\n<function=$name>\n"},
       .arguments = &qwen_arguments,
       .closer = "\n</tool_call>",
       .ends_reasoning = true},
      {.name = "glm45",
       .signature = "<tool_call>probe_call\n<arg_key>",
       .opener = "<tool_call>",
       .headers = {"$name\n"},
       .arguments = &glm45_arguments,
       .ends_reasoning = true,
       .lead = "\n"},
      {.name = "glm47",
       .signature = "<tool_call>probe_call<arg_key>",
       .opener = "<tool_call>",
       .headers = {"$name"},
       .arguments = &glm47_arguments,
       .ends_reasoning = true},
      {.name = "gemma4",
       .signature = "<|tool_call>call:probe_call{",
       .opener = "<|tool_call>",
       .headers = {"call:$name", ":$name"},
       .arguments = &gemma_arguments,
       .closer = "<tool_call|>",
       .ends_reasoning = true},
      // The first header is the template's. The model is trained on the second.
      {.name = "harmony",
       .signature = "to=functions.probe_call<|channel|>",
       .headers = {" to=functions.$name<|channel|>commentary json<|message|>",
                   "<|channel|>commentary to=functions.$name <|constrain|>json<|message|>",
                   " to=functions.$name<|channel|>commentary <|constrain|>json<|message|>",
                   "<|channel|>commentary to=functions.$name<|constrain|>json<|message|>",
                   "<|channel|>analysis to=functions.$name <|constrain|>json<|message|>"}},
      {.name = "mistral_list",
       .signature = R"([TOOL_CALLS][{"name":"probe_call")",
       .opener = "[TOOL_CALLS]",
       .headers = {R"({"name": "$name", "arguments": )"},
       .trailers = {"}", R"(, "id": "$id"})"},
       .is_list = true},
      {.name = "mistral",
       .signature = "[TOOL_CALLS]probe_call[",
       .opener = "[TOOL_CALLS]",
       .headers = {"$name[ARGS]", "$name[CALL_ID]$id[ARGS]"}},
      {.name = "hermes",
       .signature = "<tool_call>{",
       .opener = "<tool_call>",
       .headers = {"\n{\"name\": \"$name\", \"arguments\": "},
       .trailers = {"}"},
       .closer = "\n</tool_call>"},
      {.name = "llama3_json",
       .signature = R"({"name":"probe_call","parameters":)",
       .opener = "<|python_tag|>",
       .implicit_opener = "{",
       .headers = {R"({"name": "$name", "parameters": )"},
       .trailers = {"}"},
       .may_follow_text = false}};
  return syntaxes;
}

std::span<const ReasoningSyntax> reasoning_syntaxes() {
  static const std::vector<ReasoningSyntax> syntaxes{
      {.signature = "<|start|>assistant<|channel|>final<|message|>",
       .open = "<|channel|>analysis<|message|>",
       .close = "<|end|>",
       .text_headers = {"<|channel|>final<|message|>", "<|channel|>final <|constrain|>json<|message|>",
                        "<|channel|>commentary<|message|>"},
       .next_message = "<|start|>assistant"},
      {.signature = "<channel|>", .open = "<|channel>thought", .close = "<channel|>", .may_recur = true},
      {.signature = "<think>", .open = "<think>", .close = "</think>"}};
  return syntaxes;
}

}  // namespace reprise
