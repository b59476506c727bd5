#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "actors/text/jinja/text.hpp"
#include "schema/error.hpp"

namespace reprise::jinja {

class Dict;
class Value;
struct Builtin;
struct Loop;
struct Macro;

/// The value of a missing variable, attribute or item. It prints as nothing, is false and is empty.
struct Undefined {
  std::string_view name;
};

struct None {};

struct Real {
  double number = 0;
  /// The spelling of a whole number from JSON that is too large for `int64_t`; else empty.
  std::string_view digits;
};

struct List {
  /// A generator is what `map`, `select` and the like give: it is true even when it is empty.
  enum class Kind : uint8_t { list, tuple, generator };

  std::span<const Value> items;
  /// The arena's vector that holds the items.
  std::vector<Value>* storage = nullptr;
  Kind kind = Kind::list;
};

/// Jinja's `namespace()`, the only mutable value.
struct Namespace {
  Dict* attributes = nullptr;
};

/// A macro or a global function. With neither, it is a method that is named but not called.
struct Function {
  const Builtin* builtin = nullptr;
  const Macro* macro = nullptr;
  /// Identifies the scope in which the macro was defined.
  size_t scope_id = 0;
};

/// A Python value in a template. It owns nothing: see `Arena`.
class Value {
  using Content = std::variant<Undefined, None, bool, int64_t, Real, Text, List, const Dict*, Namespace,
                               const Loop*, Function>;

 public:
  Value() = default;
  template <class Alternative>
    requires std::is_constructible_v<Content, Alternative>
  Value(Alternative content, TextOrigin origin = TextOrigin::model) : content_(content), origin_(origin) {}

  template <class Alternative>
  bool is() const {
    return std::holds_alternative<Alternative>(content_);
  }
  template <class Alternative>
  const Alternative* get_if() const {
    return std::get_if<Alternative>(&content_);
  }
  const Dict* dict() const { return is<const Dict*>() ? std::get<const Dict*>(content_) : nullptr; }

  /// As in Python, a boolean is an integer.
  bool is_integer() const { return is<int64_t>() || is<bool>(); }
  bool is_number() const { return is_integer() || is<Real>(); }
  bool is_true() const;

  /// Each of these throws `wrong_type` for a value of another type.
  int64_t as_integer() const;
  double as_number() const;
  const Text& as_text() const;
  const Dict& as_dict() const;

  /// For a list or a dict, the origin of its punctuation: each item has its own.
  TextOrigin origin() const { return is<Text>() ? as_text().origin() : origin_; }

  /// Such as `a string`.
  std::string_view type_name() const;
  /// The error `expected <wanted>, not <its type>`, or one that names the undefined variable.
  Error wrong_type(std::string_view wanted) const;

 private:
  Content content_;
  TextOrigin origin_ = TextOrigin::model;
};

/// The `loop` variable.
struct Loop {
  std::span<const Value> items;
  size_t index = 0;
};

/// A Python dict, which keeps insertion order.
class Dict {
 public:
  struct Member {
    Value key;
    Value value;
  };

  std::span<const Member> members() const { return members_; }
  const Value* find(std::string_view key) const;
  const Value* find(Arena& arena, const Value& key) const;

  void reserve(size_t count) { members_.reserve(count); }
  void set(Arena& arena, const Value& key, const Value& value);
  void set(Arena& arena, std::string_view key, const Value& value) { set(arena, Text(key), value); }

 private:
  std::vector<Member> members_;
  /// The position of each string key. Only a large dict has an index.
  std::unique_ptr<std::unordered_map<std::string_view, size_t>> index_;
};

}  // namespace reprise::jinja
