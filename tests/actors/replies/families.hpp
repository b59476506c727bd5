#pragma once

#include <gmock/gmock.h>

#include <map>

#include "actors/session/backends/tokens/token_backend.hpp"
#include "tests/support/toy_model.hpp"

/// Toy models that write calls as the supported families do, with some tokens of several bytes.
namespace reprise::toy {

/// How each family's template writes the calls of the message `m`.
inline const std::map<std::string, std::string> families{
    {"hermes", R"({% for c in m.tool_calls %}{{ '\n' if m.content or not loop.first }}<tool_call>
{{ c.function | tojson }}
</tool_call>{% endfor %})"},
    {"llama", R"({{ raise_exception('one call') if m.tool_calls | length > 1 }}{% for c in m.tool_calls %}
{{ {'name': c.function.name, 'parameters': c.function.arguments} | tojson }}{% endfor %})"},
    {"mistral", R"([TOOL_CALLS]{{ m.tool_calls | map(attribute='function') | list | tojson }})"},
    {"devstral", R"({% for c in m.tool_calls %}
[TOOL_CALLS]{{ c.function.name }}[ARGS]{{ c.function.arguments | tojson }}{% endfor %})"},
    {"qwen", R"({% for c in m.tool_calls %}{{ '\n' if not loop.first else '\n\n' if m.content }}<tool_call>
<function={{ c.function.name }}>
{% for key, value in c.function.arguments.items() %}<parameter={{ key }}>
{{ value | tojson if value is iterable and value is not string else value }}
</parameter>
{% endfor %}</function>
</tool_call>{% endfor %})"},
    {"glm45", R"({% for c in m.tool_calls %}{{ '\n<tool_call>' + c.function.name }}
{% for key, value in c.function.arguments.items() %}<arg_key>{{ key }}</arg_key>
<arg_value>{{ value if value is string else value | tojson }}</arg_value>
{% endfor %}</tool_call>{% endfor %})"},
    {"glm47", R"({% for c in m.tool_calls %}<tool_call>{{ c.function.name }}
{%- for key, value in c.function.arguments.items() %}<arg_key>{{ key }}</arg_key><arg_value>
{{- value if value is string else value | tojson }}</arg_value>{% endfor %}</tool_call>{% endfor %})"},
    {"gemma",
     R"({% macro write(value) %}{% if value is string %}<|"|>{{ value }}<|"|>{% elif value is mapping %}
{{- '{' }}{% for key, member in value | dictsort %}{{ ',' if not loop.first }}{{ key }}:{{ write(member) }}
{%- endfor %}}{% elif value is iterable %}[{% for item in value %}{{ ',' if not loop.first }}{{ write(item) }}
{%- endfor %}]{% else %}{{ value | tojson }}{% endif %}{% endmacro %}{% for c in m.tool_calls %}
<|tool_call>call:{{ c.function.name }}{{ write(c.function.arguments) }}<tool_call|>{% endfor %})"},
    {"harmony",
     R"({% for c in m.tool_calls %} to=functions.{{ c.function.name }}<|channel|>commentary json<|message|>
{{- c.function.arguments | tojson }}{% endfor %})"},
    {"inlined", ""}};

inline std::string chat_template_of(const std::string& family) {
  const std::map<std::string, std::string> reasoning{
      {"hermes", R"('<think>\n' + m.reasoning_content + '\n</think>\n\n')"},
      {"qwen", R"('<think>\n' + m.reasoning_content + '\n</think>\n\n')"},
      {"glm45", R"('\n<think>' + m.reasoning_content + '</think>' + ('\n' if m.content else ''))"},
      {"glm47", "'<think>' + m.reasoning_content + '</think>'"},
      {"gemma", R"('<|channel>thought\n' + m.reasoning_content + '\n<channel|>')"},
      {"harmony", "'<|channel|>analysis<|message|>' + m.reasoning_content + '<|end|><|start|>assistant'"}};
  const bool has_channels = family == "harmony";
  const auto turn = [&](const std::string& role) {
    return has_channels ? "<|start|>" + role : "<|im_start|>" + role + "\n";
  };
  return (family == "inlined" ? "" : "{{ tools | tojson }}") +
         ("{% for m in messages %}" + turn("{{ m.role }}")) +
         (reasoning.contains(family) ? "{{ " + reasoning.at(family) + " if m.reasoning_content }}" : "") +
         (has_channels ? "{{ '<|channel|>final<|message|>' if m.content }}" : "") + "{{ m.content }}" +
         (has_channels ? "{{ '<|end|><|start|>assistant' if m.content and m.tool_calls }}" : "") +
         "{% if m.tool_calls %}" + families.at(family) + "{% endif %}<|im_end|>{% endfor %}" +
         turn("assistant") + "{{ opening }}";
}

inline std::string tokenizer_with_words() {
  std::string added;
  Token next = vocabulary_size;
  const auto add = [&](std::initializer_list<std::string_view> words, bool is_control) {
    for (const std::string_view word : words) {
      JsonWriter json;
      json.value(word);
      added += fmt::format(R"(, {{"id": {}, "content": {}, "special": {}, "normalized": false}})", next++,
                           json.text(), is_control);
    }
  };
  add({"[TOOL_CALLS]", "[ARGS]", "<|python_tag|>", "<|start|>", "<|channel|>", "<|message|>", "<|end|>",
       "<|constrain|>", "<|channel>", "<|tool_call>", "<tool_call|>", R"(<|"|>)", "<arg_key>", "</arg_key>",
       "<arg_value>", "</arg_value>"},
      true);
  add({"<tool_call>",
       "</tool_call>",
       "{\"",
       "\": ",
       "\": \"",
       "\", \"",
       "\"}",
       "}}",
       "}\n",
       "\"]",
       "[[",
       "name",
       "arguments",
       "null",
       "123",
       " the",
       "é€",
       "\\n",
       "a word that is longer than plain text",
       "\n</parameter>"},
      false);
  std::string json = tokenizer_json();
  return json.insert(json.find("}],") + 1, added);
}

inline std::shared_ptr<const TextModel> model_with_template(const std::string& name,
                                                            const std::string& source) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::temp_directory_path() / fmt::format("reprise-family-{}", getpid());
  fs::create_directories(folder);
  std::ofstream(folder / "chat_template.jinja") << source;
  std::ofstream(folder / "tokenizer.json") << tokenizer_with_words();
  std::ofstream(folder / "tokenizer_config.json") << R"({"eos_token": "<|im_end|>", "bos_token": ""})";
  auto model = TextModel::load(name, folder, 32'768);
  fs::remove_all(folder);
  return model;
}

inline const std::shared_ptr<const TextModel>& family(const std::string& name) {
  static std::map<std::string, std::shared_ptr<const TextModel>> loaded;
  if (!loaded.contains(name)) loaded[name] = model_with_template(name, chat_template_of(name));
  return loaded[name];
}

/// The session's side of one call, with the test acting as the worker.
struct ToyCall {
  ToyCall(const std::string& family_name, const Chat& chat, const Generation& generation = {})
      : ToyCall(family(family_name), chat, generation) {}
  ToyCall(std::shared_ptr<const TextModel> text_model, const Chat& chat, const Generation& generation = {})
      : model(std::move(text_model)),
        state(std::make_unique<SessionState>(nullptr, model)),
        backend({}, {.prompt = chat, .generation = generation}, {}, *state, {}) {}

  Job job() { return backend.request(0).job; }
  bool finished() const { return error || backend.is_finished(0); }
  Tokens encode(const std::string& text) const {
    return model->tokenizer->encode({text}, AddSpecialTokens::no);
  }

  void take(Token token, Finish finish) {
    const auto deltas = backend.accept({{{}, backend.position(0), {{token}}, finish}}, {});
    if (!deltas) error = deltas.error();
    for (const Delta& delta : deltas.value_or(std::vector<Delta>())) {
      whole.reasoning += delta.reasoning;
      whole.text += delta.text;
      for (const ToolCallDelta& piece : delta.tool_calls) {
        if (!piece.name.empty()) whole.tool_calls.push_back({piece.index, piece.name});
        whole.tool_calls.at(piece.index).arguments += piece.arguments;
      }
      whole.finish = delta.finish;
      whole.stop_string = delta.stop_string;
    }
  }

  /// Takes the tokens of `reply`, as a model with no masks would give them.
  ToyCall& write(const std::string& reply) {
    for (const Token token : encode(reply)) {
      if (!finished()) take(token, token == end_of_message ? Finish::stop : Finish::none);
    }
    return *this;
  }

  std::shared_ptr<const TextModel> model;
  std::unique_ptr<SessionState> state;
  TokenBackend backend;
  Delta whole;
  std::optional<Error> error;
};

}  // namespace reprise::toy
