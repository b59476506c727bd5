#pragma once

#include <unordered_map>
#include <unordered_set>

#include "actors/text/jinja/parser/syntax.hpp"

namespace reprise::jinja {

/// Numbers the variables of a template as it is parsed, and finds calls to functions that do not exist.
class SymbolTable {
 public:
  explicit SymbolTable(std::vector<std::string_view>& names) : names_(names) {
    for (SymbolId symbol = 0; symbol < names.size(); ++symbol) symbols_.emplace(names[symbol], symbol);
  }

  SymbolId symbol_of(std::string_view name) {
    const auto [entry, is_new] = symbols_.emplace(name, names_.size());
    if (is_new) names_.push_back(name);
    return entry->second;
  }

  /// The template gives this variable a value somewhere.
  void record_binding(SymbolId symbol) { bound_.insert(symbol); }
  void record_call(const Expression& call, size_t line) {
    const size_t positional_count = call.operands.size() - 1 - call.keywords.size();
    calls_.push_back({call.operands.front().symbol, positional_count, call.keywords, line});
  }

  /// A macro may be called above its definition, so this waits for the end of the template.
  void check_calls() const {
    for (const RecordedCall& call : calls_) {
      if (bound_.contains(call.function)) continue;
      try {
        const Builtin* builtin = find_builtin(global_functions(), names_[call.function]);
        if (builtin == nullptr) throw unsupported("function", names_[call.function]);
        builtin->check(call.positional_count, call.keywords);
      } catch (const Error& error) {
        throw at_line(call.line, error);
      }
    }
  }

 private:
  struct RecordedCall {
    SymbolId function = 0;
    size_t positional_count = 0;
    std::vector<std::string_view> keywords;
    size_t line = 0;
  };

  std::vector<std::string_view>& names_;
  std::unordered_map<std::string_view, SymbolId> symbols_;
  std::unordered_set<SymbolId> bound_;
  std::vector<RecordedCall> calls_;
};

}  // namespace reprise::jinja
