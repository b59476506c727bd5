#pragma once

#include <gmock/gmock.h>

#include "actors/text/grammar/pattern.hpp"
#include "actors/text/grammar/text_grammar.hpp"
#include "actors/worker/grammar/automaton.hpp"

/// Grammars of one string.
namespace reprise::grammar {

inline constexpr Quoting unquoted{"", ""};
inline constexpr Quoting xml_quoting{"", "\n</parameter>"};
inline constexpr Quoting token_quoting{"<|\"|>", "<|\"|>"};

using Texts = std::vector<std::string>;

class Strings {
 public:
  /// `make_rule` takes `StringRules`.
  Strings(Quoting quoting, const auto& make_rule) {
    GrammarBuilder builder;
    StringRules rules(builder, quoting);
    if (std::optional<Grammar> grammar = builder.finish(make_rule(rules)))
      automaton_.emplace(std::make_shared<const Grammar>(*std::move(grammar)));
  }

  static Strings in(TextGrammar::Syntax syntax, const std::string& definition, Quoting quoting = unquoted) {
    return {quoting, [&](StringRules& rules) { return string_in({syntax, definition}, rules); }};
  }

  static Strings matching(std::string_view pattern, CountRange length = {}, Quoting quoting = unquoted) {
    return {quoting, [&](StringRules& rules) { return string_matching(pattern, length, rules).value(); }};
  }

  /// Whether a reply could be `text`, without being cut on the way.
  bool has(std::string_view text) {
    if (!automaton_) return false;
    Automaton::State state = automaton_->start();
    for (const char byte : text) {
      if (automaton_->is_past_limits(state)) return false;
      state = automaton_->next(state, static_cast<uint8_t>(byte));
    }
    return automaton_->distance(state) == 0;
  }

  bool is_plain_after(std::string_view text) {
    return automaton_->takes_plain_text(automaton_->next(automaton_->start(), text));
  }

  void expect(const Texts& members, const Texts& others) {
    for (const std::string& text : members) EXPECT_TRUE(has(text)) << text.substr(0, 200);
    for (const std::string& text : others) EXPECT_FALSE(has(text)) << text.substr(0, 200);
  }

 private:
  std::optional<Automaton> automaton_;
};

inline std::string times(size_t count, std::string_view text) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

}  // namespace reprise::grammar
