#pragma once

#include <algorithm>
#include <ranges>
#include <string_view>

#include "schema/call.hpp"

namespace reprise {

/// vLLM takes GBNF and Lark in one field, and reads it as GBNF if it has `::=` outside a comment.
inline TextGrammar::Syntax syntax_of_grammar(std::string_view definition) {
  const auto defines_gbnf_rule = [](const auto& range) {
    const std::string_view line(range);
    return line.substr(0, std::min(line.find('#'), line.find("//"))).contains("::=");
  };
  return std::ranges::any_of(std::views::split(definition, '\n'), defines_gbnf_rule)
             ? TextGrammar::Syntax::gbnf
             : TextGrammar::Syntax::lark;
}

}  // namespace reprise
