#include "actors/upstream/proxy/engine_fields.hpp"

#include <fmt/format.h>

#include "actors/text/grammar_syntax.hpp"
#include "schema/util/json_writer.hpp"

namespace reprise {
namespace {

Error cannot_enforce(EngineKind kind, std::string_view what, std::string param) {
  return Error::invalid(fmt::format("the upstream engine ({}) cannot enforce {}", to_string(kind), what),
                        std::move(param));
}

std::string gbnf_of_choices(const Json& choices) {
  std::string grammar = "root";
  for (std::string_view separator = " ::= "; const Json& choice : choices.items()) {
    grammar.append(std::exchange(separator, " | ")).push_back('"');
    for (const char byte : choice.as_string()) {
      if (byte == '"' || byte == '\\') grammar += '\\';
      const auto code = static_cast<unsigned char>(byte);
      grammar += code < ' ' ? fmt::format("\\u{:04x}", code) : std::string(1, byte);
    }
    grammar += '"';
  }
  return grammar;
}

void write_engine_grammar(JsonWriter& json, EngineKind kind, const Json& outputs) {
  const auto refusal = [&](std::string_view what) {
    return cannot_enforce(kind, what, "structured_outputs");
  };
  if (kind == EngineKind::other) throw refusal("a grammar");
  if (const auto regex = outputs.find("regex")) {
    if (kind != EngineKind::sglang) throw refusal("a regex");
    return json.field("regex", regex->as_string());
  }
  const auto choices = outputs.find("choice");
  const std::string grammar =
      choices ? gbnf_of_choices(*choices) : std::string(outputs.at("grammar").as_string());
  if (syntax_of_grammar(grammar) == TextGrammar::Syntax::lark) throw refusal("a Lark grammar");
  json.field(kind == EngineKind::sglang ? "ebnf" : "grammar", grammar);
}

}  // namespace

std::string fields_for_engine(EngineKind kind, const std::string& fields) {
  if (kind == EngineKind::vllm || (!fields.contains("structured_outputs") && !fields.contains("min_tokens")))
    return fields;
  const JsonDocument document(fmt::format("{{{}}}", std::string_view(fields).substr(1)));
  if (kind != EngineKind::sglang && document.root().find("min_tokens"))
    throw cannot_enforce(kind, "min_tokens", "min_tokens");
  JsonWriter json;
  json.object([&] {
    json.members(document.root(), {"structured_outputs"});
    if (const auto outputs = document.root().find("structured_outputs"))
      write_engine_grammar(json, kind, *outputs);
  });
  const std::string_view object = json.text();
  return fmt::format(",{}", object.substr(1, object.size() - 2));
}

}  // namespace reprise
