#pragma once

#include "actors/text/jinja/parser/syntax.hpp"

namespace reprise::jinja {

/// The stack of variable scopes in one render. A loop iteration, a macro call and a block each have a scope;
/// `if` has none.
class Scopes {
 public:
  /// `globals` has a value for each symbol.
  Scopes(Arena& arena, std::vector<Value> globals) : arena_(arena), globals_(std::move(globals)) {}

  const Value& find(SymbolId name) const;
  void set(SymbolId name, const Value& value);

  /// The innermost scope's id, which is unique within the render.
  size_t current_id() const { return frames_.back().id; }

  /// An RAII guard that opens a scope.
  class Guard {
   public:
    /// It sees the variables of the scope `outer_id`. Throws if that has closed.
    Guard(Scopes& scopes, size_t outer_id);
    explicit Guard(Scopes& scopes) : Guard(scopes, scopes.current_id()) {}
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

   private:
    Scopes& scopes_;
  };

 private:
  struct Binding {
    SymbolId name = 0;
    Value value;
  };

  struct ScopeFrame {
    size_t id = 0;
    /// An index into `frames_`.
    size_t outer = 0;
    /// Its part of `bindings_`.
    size_t begin = 0;
    size_t end = 0;
  };

  /// The frame's `end` if the name is not bound in it.
  size_t position_in(const ScopeFrame& frame, SymbolId name) const;

  Arena& arena_;
  std::vector<Value> globals_;
  std::vector<Binding> bindings_;
  /// The first stands for the globals.
  std::vector<ScopeFrame> frames_{ScopeFrame{}};
  size_t last_id_ = 0;
};

}  // namespace reprise::jinja
