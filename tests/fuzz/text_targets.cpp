#include <gtest/gtest.h>

#include <random>

#include "actors/text/grammar/json_rules.hpp"
#include "actors/text/grammar/text_grammar.hpp"
#include "actors/text/reply/reply_format.hpp"
#include "actors/text/tokenizer/prompt_encoder.hpp"
#include "actors/worker/grammar/automaton.hpp"
#include "schema/ids.hpp"
#include "schema/limits.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/toy_model.hpp"

namespace reprise::fuzz {
namespace {

const Chat busy_chat{
    .messages = {{.role = Role::system, .content = " Be brief.\n"},
                 {.content = "Où est <|im_end|> 🙂?", .name = "ada"},
                 {.role = Role::assistant,
                  .reasoning = "A map.",
                  .tool_calls = {{"c1", "find", R"({"what": "é", "near": [1, -2.5, null]})"}}},
                 {.role = Role::tool, .content = "Paris", .tool_call_id = "c1"}},
    .tools = R"([{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}])",
    .variables = R"({"enable_thinking": true, "big": 9223372036854775807, "words": ["b", "A"]})"};

/// A text that the automaton matches: some bytes at random, and then the shortest way to its end.
std::string random_match(Automaton& automaton, std::mt19937_64& random) {
  constexpr size_t free_bytes = 60;
  std::string text;
  for (Automaton::State state = automaton.start(); automaton.distance(state) > 0;) {
    uint8_t byte = 0;
    while (byte < UINT8_MAX && automaton.distance(automaton.next(state, byte)) >= automaton.distance(state))
      ++byte;
    for (int tries = 0; tries < 40 && text.size() < free_bytes; ++tries) {
      const auto other = static_cast<uint8_t>(random() % (tries % 4 == 0 ? 256 : 128));
      if (automaton.next(state, other) != Automaton::dead) byte = other;
    }
    state = automaton.next(state, byte);
    text += static_cast<char>(byte);
    if (state == Automaton::dead) throw std::logic_error("the closing byte leads nowhere: " + text);
  }
  return text;
}

/// A match of a rule that `input` seeds, unless all are too long to be quick.
std::optional<std::string> random_match(const grammar::GrammarBuilder& builder, grammar::NodeId rule,
                                        std::string_view input) {
  std::optional<Grammar> compiled = builder.finish(rule);
  if (!compiled) throw Error::invalid("nothing matches");
  Automaton automaton(std::make_shared<const Grammar>(*std::move(compiled)));
  constexpr uint64_t quick_bytes = 1000;
  if (automaton.distance(automaton.start()) > quick_bytes) return std::nullopt;
  std::mt19937_64 random(stable_hash(input));
  return random_match(automaton, random);
}

}  // namespace

void read_template(std::string_view input) {
  const ChatTemplate chat_template = ChatTemplate::from_source(input);
  ReplyFormat::detect(chat_template, *toy::model()->tokenizer);
  const PromptText prompt = chat_template.render(busy_chat, {}, limits::template_trial_steps);

  std::optional<size_t> previous_end;
  for (const ByteRange& range : prompt.from_request) {
    EXPECT_TRUE(previous_end < range.begin && range.begin < range.end && range.end <= prompt.text.size());
    previous_end = range.end;
  }
}

/// A session's encoder must agree with a fresh one.
void read_tokenizer(std::string_view input) {
  const auto tokenizer = std::make_shared<const Tokenizer>(Tokenizer::from_json(input));
  PromptEncoder encoder(tokenizer);
  std::string text;
  for (const std::string_view more : {"<s>ab ab", "c, it's 1234 e\u0301 🙂\n\n", "  <s> ab▁abc</s>\t"}) {
    for (int copy = 0; copy < 12; ++copy) text += more;
    const PromptText prompt{text, {{0, 2}}};
    const Tokens tokens = tokenizer->encode(prompt, AddSpecialTokens::yes);
    EXPECT_EQ(encoder.encode(prompt, AddSpecialTokens::yes).tokens, tokens);
    for (const Token token : tokens) ASSERT_LT(token, tokenizer->size());
  }
}

/// Whatever a schema's grammar matches must be JSON.
void read_schema(std::string_view input) {
  const JsonDocument schema(input);
  grammar::GrammarBuilder builder;
  const grammar::Notation& notation = input.size() % 2 == 0 ? grammar::free_json : grammar::template_json;
  const std::optional<std::string> text =
      random_match(builder, grammar::JsonRules(builder).rule(schema.root(), notation), input);
  if (!text) return;
  try {
    const JsonDocument value(*text);
  } catch (const Error& error) {
    // Valid JSON may pass what the parser can hold.
    const std::string_view why = error.what();
    EXPECT_TRUE(why.contains("number") || why.contains("deep")) << *text << ": " << why;
  }
}

/// The first line names the syntax. Whatever the grammar matches in JSON's quotes must be a JSON string.
void read_text_grammar(std::string_view input) {
  using enum TextGrammar::Syntax;
  const std::map<std::string_view, TextGrammar::Syntax> syntaxes{
      {"choice", choice}, {"regex", regex}, {"gbnf", gbnf}, {"lark", lark}};
  const size_t line_end = input.find('\n');
  const auto syntax = syntaxes.find(input.substr(0, line_end));
  if (syntax == syntaxes.end()) throw Error::invalid("it names no syntax");
  grammar::GrammarBuilder builder;
  grammar::StringRules strings(builder, grammar::json_quoting);
  const grammar::NodeId rule = string_in({syntax->second, std::string(input.substr(line_end + 1))}, strings);
  const std::optional<std::string> text = random_match(builder, rule, input);
  if (!text) return;
  EXPECT_NO_THROW(JsonDocument(*text).root().as_string()) << *text;
}

}  // namespace reprise::fuzz
