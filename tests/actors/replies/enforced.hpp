#pragma once

#include "actors/worker/grammar/automaton.hpp"
#include "schema/tuning.hpp"
#include "tests/actors/replies/families.hpp"

/// Calls whose replies have a grammar.
namespace reprise::enforced {

inline const Chat question{.messages = {{.content = "Hi."}}};

inline Chat offering(const std::string& parameters, bool is_strict = false) {
  return {.messages = question.messages,
          .tools = fmt::format(R"([{{"function": {{"name": "f", "strict": {}, "parameters": {}}}}},
                                   {{"function": {{"name": "g", "parameters": {{"properties": {{}}}}}}}}])",
                               is_strict, parameters)};
}

inline bool matches(toy::ToyCall toy_call, std::string_view text) {
  Automaton automaton(toy_call.job().grammar);
  return automaton.distance(automaton.next(automaton.start(), text)) == 0;
}

inline toy::ToyCall answering(const std::string& schema, uint32_t max_tokens = 1000) {
  return {"llama", question, {.max_tokens = max_tokens, .response_schema = schema}};
}

}  // namespace reprise::enforced
