#pragma once

#include "actors/text/jinja/parser/syntax.hpp"

namespace reprise::jinja {

/// The variables of one render. A pass of a loop, a macro call and a block each have a scope; `if` has none.
class Scopes {
 public:
  /// `globals` has a value for each symbol.
  Scopes(Arena& arena, std::vector<Value> globals) : arena_(arena), globals_(std::move(globals)) {}

  const Value& find(Symbol name) const;
  void set(Symbol name, const Value& value);

  /// Never used again for another scope of this render.
  size_t current_id() const { return frames_.back().id; }

  /// A scope that is open for as long as this lives.
  class Inner {
   public:
    /// It sees the variables of the scope `outer_id`. Throws if that has closed.
    Inner(Scopes& scopes, size_t outer_id);
    explicit Inner(Scopes& scopes) : Inner(scopes, scopes.current_id()) {}
    Inner(const Inner&) = delete;
    Inner& operator=(const Inner&) = delete;
    ~Inner();

   private:
    Scopes& scopes_;
  };

 private:
  struct Binding {
    Symbol name = 0;
    Value value;
  };

  struct Frame {
    size_t id = 0;
    /// An index into `frames_`.
    size_t outer = 0;
    /// Its part of `bindings_`.
    size_t begin = 0;
    size_t end = 0;
  };

  /// The frame's `end` if the name is not bound in it.
  size_t position_in(const Frame& frame, Symbol name) const;

  Arena& arena_;
  std::vector<Value> globals_;
  std::vector<Binding> bindings_;
  /// The first stands for the globals.
  std::vector<Frame> frames_{Frame{}};
  size_t last_id_ = 0;
};

}  // namespace reprise::jinja
