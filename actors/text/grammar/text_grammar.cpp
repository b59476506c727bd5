#include "actors/text/grammar/text_grammar.hpp"

#include "actors/text/grammar/syntax/emitter.hpp"
#include "actors/text/grammar/syntax/gbnf_parser.hpp"
#include "actors/text/grammar/syntax/lark_parser.hpp"
#include "actors/text/grammar/syntax/regex_parser.hpp"
#include "actors/text/tokenizer/utf8.hpp"
#include "schema/util/json.hpp"

namespace reprise::grammar {
namespace {

ExpressionId parse_choices(std::string_view definition, Expressions& expressions) {
  const JsonDocument choices(definition);
  std::vector<ExpressionId> options;
  for (const Json& choice : choices.root().items())
    options.push_back(expressions.text(code_points_of(choice.as_string())));
  return expressions.choice(std::move(options));
}

ExpressionId parse_definition(const TextGrammar& grammar, Expressions& expressions) {
  using Syntax = TextGrammar::Syntax;
  if (grammar.syntax == Syntax::choice) return parse_choices(grammar.definition, expressions);
  if (grammar.syntax == Syntax::regex)
    return parse_regex(grammar.definition, RegexUse::whole_text, expressions);
  Scanner scanner(grammar.definition);
  try {
    return grammar.syntax == Syntax::gbnf ? parse_gbnf(scanner, expressions)
                                          : parse_lark(scanner, expressions);
  } catch (const Error& error) {
    throw error.within(fmt::format("line {}", scanner.line()));
  }
}

}  // namespace

NodeId string_in(const TextGrammar& grammar, StringRules& strings) {
  if (grammar.definition.size() > limits::text_grammar_bytes)
    throw Error::invalid(fmt::format("it has more than {} bytes", limits::text_grammar_bytes));
  if (tokenizing::valid_utf8_bytes(grammar.definition) < grammar.definition.size())
    throw Error::invalid("it is not valid UTF-8");
  // Many states only jump on, and become no node.
  const GraphLimits bounds{2 * limits::grammar_nodes, strings.builder().text_budget()};
  Expressions expressions(bounds.budget);
  const ExpressionId root = parse_definition(grammar, expressions);
  const CharacterGraph graph = graph_of(expressions, root, bounds);
  if (graph.matches_nothing()) throw Error::invalid("no text matches it");
  return strings.string_of(graph, bounds);
}

}  // namespace reprise::grammar
