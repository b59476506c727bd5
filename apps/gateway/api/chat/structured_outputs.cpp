#include "apps/gateway/api/chat/structured_outputs.hpp"

#include <array>
#include <span>

#include "actors/text/chat/call_arguments.hpp"
#include "actors/text/grammar_syntax.hpp"
#include "apps/gateway/api/request_fields.hpp"

namespace reprise {
namespace {

/// An object, or its JSON text.
void read_json_constraint(const Json& schema, Generation& generation) {
  if (schema.is(Json::Type::string)) {
    if (!is_json_object(schema.as_string()))
      throw schema.invalid("must be a JSON object, or the text of one");
    generation.response_schema = schema.as_string();
  } else {
    if (!schema.is(Json::Type::object)) throw schema.wrong_type("an object or a string");
    generation.response_schema = schema.dump();
  }
}

void read_json_mode(const Json& flag, Generation& generation) {
  if (flag.as_bool()) generation.response_schema = any_object_schema;
}

void read_choice_constraint(const Json& choices, Generation& generation) {
  const std::vector<Json> items = choices.items();
  if (items.empty()) throw choices.invalid("must not be empty");
  for (const Json& item : items) {
    if (!item.is(Json::Type::string)) throw item.wrong_type("a string");
  }
  generation.response_grammar = {TextGrammar::Syntax::choice, choices.dump()};
}

void read_regex_constraint(const Json& regex, Generation& generation) {
  generation.response_grammar = {TextGrammar::Syntax::regex, std::string(regex.as_string())};
}

void read_grammar_constraint(const Json& grammar, Generation& generation) {
  if (const std::string_view definition = grammar.as_string(); !definition.empty())
    generation.response_grammar = {syntax_of_grammar(definition), std::string(definition)};
}

struct ConstraintField {
  std::string_view key;
  void (*read)(const Json&, Generation&);
};

constexpr auto structured_outputs_fields = std::to_array<ConstraintField>({
    {"json", read_json_constraint},
    {"json_object", read_json_mode},
    {"choice", read_choice_constraint},
    {"regex", read_regex_constraint},
    {"grammar", read_grammar_constraint},
});

constexpr auto top_level_fields = std::to_array<ConstraintField>({
    // vLLM's former names.
    {"guided_json", read_json_constraint},
    {"guided_choice", read_choice_constraint},
    {"guided_regex", read_regex_constraint},
    {"guided_grammar", read_grammar_constraint},
    // llama-server's.
    {"json_schema", read_json_constraint},
    {"grammar", read_grammar_constraint},
    // SGLang's.
    {"regex", read_regex_constraint},
    {"ebnf", read_grammar_constraint},
});

void read_constraints(const Json& holder, std::span<const ConstraintField> fields, Generation& generation) {
  for (const auto& [key, read] : fields) {
    const auto value = holder.find(key);
    if (!value) continue;
    Generation given;
    read(*value, given);
    if (!is_constrained(given)) continue;
    if (is_constrained(generation)) throw value->invalid("cannot be combined with another schema or grammar");
    generation.response_schema = std::move(given.response_schema);
    generation.response_grammar = std::move(given.response_grammar);
  }
}

}  // namespace

bool is_constrained(const Generation& generation) {
  return !generation.response_schema.empty() || generation.response_grammar;
}

void read_structured_outputs(const Json& body, Generation& generation) {
  if (const auto format = body.find("response_format"))
    generation.response_schema = read_response_schema(*format);
  refuse_unsupported(body, {{"guided_whitespace_pattern"}});
  read_constraints(body, top_level_fields, generation);
  const auto outputs = body.find("structured_outputs");
  if (!outputs) return;
  refuse_unsupported(*outputs, {{"disable_additional_properties", "false"},
                                {"disable_any_whitespace", "false"},
                                {"structural_tag"},
                                {"whitespace_pattern"}});
  read_constraints(*outputs, structured_outputs_fields, generation);
  if (!is_constrained(generation))
    throw outputs->invalid("must have json, json_object, choice, regex or grammar");
}

}  // namespace reprise
